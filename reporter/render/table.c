/* The report for a terminal, in 100 columns. */
#include <math.h>
#include <string.h>

#include "reporter/render/columns.h"
#include "reporter/render/findings.h"
#include "reporter/render/formats.h"
#include "reporter/render/summary.h"

enum { WIDTH = 100, GAP = 2, MIN_PLOT = 13, MAX_PLOT = 31, MIN_NAME = 20, MAX_LISTED = 12 };

static const char bold[] = "1", dim[] = "2", plain[] = "";

typedef struct {
    rs_text *out;
    const rs_report *report;
    size_t widths[RS_N_COLUMNS]; /* 0: not shown */
    size_t plot_width;
    rs_axis axis;
    size_t owed; /* spaces that are written only if more follows on the line */
} screen;

static size_t width_of(const char *text) { return rs_text_width(text, strlen(text)); }

static const char *verdict_style(rs_verdict verdict) {
    static const char *const styles[] = {"32", "33", "1;31", "1;35"};
    return styles[verdict];
}

static void put(screen *s, const char *style, const char *text) {
    if (!*text) return;
    rs_text_addf(s->out, "%*s", (int)s->owed, "");
    s->owed = 0;
    if (*style && s->report->options->color)
        rs_text_addf(s->out, "\033[%sm%s\033[0m", style, text);
    else
        rs_text_add(s->out, text);
}

static void end_line(screen *s) {
    s->owed = 0;
    rs_text_add_char(s->out, '\n');
}

static void start_paragraph(screen *s) {
    if (s->out->size && !rs_ends_with(rs_text_view(s->out), "\n\n")) end_line(s);
}

/* Fills lines with words, from the column `at` on the first and from `indent` on the rest. */
static void put_wrapped(screen *s, const char *style, size_t at, size_t indent, const char *text) {
    while (*text) {
        size_t size = strcspn(text, " ");
        for (size_t more; text[size]; size = more) {
            more = size + 1 + strcspn(text + size + 1, " ");
            if (at + rs_text_width(text, more) > WIDTH) break;
        }
        put(s, style, rs_pool_format(s->report->pool, "%.*s", (int)size, text));
        end_line(s);
        text += size + strspn(text + size, " ");
        if (*text) s->owed = at = indent;
    }
}

static void put_item(screen *s, const char *style, const char *lead, const char *text) {
    put(s, style, lead);
    put_wrapped(s, plain, width_of(lead), width_of(lead), text);
}

static size_t total_width(const screen *s) {
    size_t total = 0;
    for (rs_column column = 0; column < RS_N_COLUMNS; column++)
        total += s->widths[column] ? s->widths[column] + GAP : 0;
    return total - GAP;
}

static const char *title_of(const screen *s, rs_column column) {
    const char *title = s->report->titles[column];
    return column == RS_COLUMN_SPEED && s->widths[column] < width_of(title) ? "Speed" : title;
}

static size_t widest_cell(const rs_report *report, rs_column column, size_t least) {
    for (size_t i = 0; i < report->n_rows; i++)
        if (width_of(report->rows[i].cells[column]) > least) least = width_of(report->rows[i].cells[column]);
    return least;
}

/* What does not fit goes in this order: the plot, the pairs, the long title, the reference's time. Then long names take
 * a line of their own. */
static void lay_out(screen *s) {
    const rs_report *report = s->report;
    size_t *widths = s->widths;
    for (rs_column column = 0; column < RS_N_COLUMNS; column++)
        if (report->titles[column]) widths[column] = widest_cell(report, column, width_of(report->titles[column]));
    if (total_width(s) > WIDTH) widths[RS_COLUMN_PAIRS] = 0;
    if (total_width(s) > WIDTH && widths[RS_COLUMN_SPEED])
        widths[RS_COLUMN_SPEED] = widest_cell(report, RS_COLUMN_SPEED, strlen("Speed"));
    if (total_width(s) > WIDTH) widths[RS_COLUMN_REFERENCE] = 0;
    while (total_width(s) > WIDTH && widths[RS_COLUMN_CASE] > MIN_NAME) widths[RS_COLUMN_CASE]--;
    if (widths[RS_COLUMN_SPEED] && total_width(s) + GAP + MIN_PLOT <= WIDTH)
        s->plot_width = (size_t)fmin(MAX_PLOT, (double)(WIDTH - GAP - total_width(s)));
    s->axis = rs_report_axis(report);
}

static size_t plot_place(const screen *s, double speed) {
    return (size_t)lround(rs_axis_position(s->axis, speed) * (double)(s->plot_width - 1));
}

/* Where nothing is gated there is no minimum to be near, and the size of the gap is what a reader wants to see. */
static void put_bar(screen *s, const rs_test *test) {
    size_t even = plot_place(s, 1), end = test->measured ? plot_place(s, test->value) : even;
    for (size_t x = 0; x < s->plot_width; x++) {
        if (x == even)
            put(s, dim, "┊");
        else if (x > even ? x <= end : x >= end)
            put(s, x > even ? "32" : "31", "■");
        else
            s->owed++;
    }
}

static void put_interval(screen *s, const rs_test *test, const char *style) {
    for (size_t x = 0; x < s->plot_width; x++) {
        bool spanned = !isnan(test->low) && x >= plot_place(s, test->low) && x <= plot_place(s, test->high);
        bool on_limit = test->gated && x == plot_place(s, test->limit);
        if (test->measured && x == plot_place(s, test->value))
            put(s, style, "●");
        else if (spanned)
            put(s, style, on_limit || x == plot_place(s, 1) ? "┼" : "─");
        else if (on_limit || x == plot_place(s, 1))
            put(s, dim, on_limit ? "│" : "┊");
        else
            s->owed++;
    }
}

static void put_axis(screen *s) {
    const char *least = rs_pool_format(s->report->pool, "%.2f", s->axis.least);
    const char *most = rs_pool_format(s->report->pool, "%.2f", s->axis.most);
    put(s, dim, least);
    s->owed += s->plot_width - strlen(least) - strlen(most);
    put(s, dim, most);
}

static void put_cell(screen *s, rs_column column, const char *style, const char *text) {
    size_t width = width_of(text), room = s->widths[column];
    bool left = column == RS_COLUMN_CASE || column == RS_COLUMN_VERDICT;
    if (!left) s->owed += room - width;
    put(s, style, text);
    if (width > room) end_line(s);
    if (left) s->owed += width > room ? room : room - width;
    s->owed += GAP;
}

/* A NULL row stands for the titles. */
static void put_row(screen *s, const rs_row *row) {
    const rs_judged_case *judged = row ? row->judged : NULL;
    const char *color = judged && rs_case_has_verdict(judged) ? verdict_style(judged->verdict) : plain;
    for (rs_column column = 0; column < RS_N_COLUMNS; column++) {
        if (column == RS_COLUMN_VERDICT && s->plot_width) {
            if (!row)
                put_axis(s);
            else if (s->report->judgement->gated)
                put_interval(s, &judged->tests[s->report->judgement->against], color);
            else
                put_bar(s, &judged->tests[s->report->judgement->against]);
            s->owed += GAP;
        }
        if (!s->widths[column]) continue;
        const char *style = !row || column == RS_COLUMN_SPEED ? bold : column == RS_COLUMN_VERDICT ? color : plain;
        put_cell(s, column, style, row ? row->cells[column] : title_of(s, column));
    }
    end_line(s);
}

static void put_context(screen *s) {
    put_wrapped(s, plain, 0, 0, rs_word_context(s->report));
    start_paragraph(s);
}

static void put_cases(screen *s) {
    const rs_report *report = s->report;
    if (!report->n_rows) return;
    lay_out(s);
    put_row(s, NULL);
    for (size_t i = 0; i < report->n_rows; i++) put_row(s, &report->rows[i]);
    end_line(s);
    if (!report->legend) return;
    const char *key = !s->plot_width ? "" : report->titles[RS_COLUMN_MINIMUM] ? " ┊ is 1, │ the minimum." : " ┊ is 1.";
    put_wrapped(s, dim, 0, 0, rs_pool_format(report->pool, "%s%s", report->legend, key));
}

static void put_differences(screen *s) {
    for (size_t g = 0; g < RS_N_DIFFERENCE_GROUPS; g++) {
        rs_difference_group group = rs_report_differences(s->report, g);
        if (!group.list->count) continue;
        start_paragraph(s);
        put(s, bold, rs_pool_format(s->report->pool, "%s that differ%s", group.title, g ? "" : "s"));
        end_line(s);
        for (size_t i = 0; i < group.list->count && i < MAX_LISTED; i++)
            put_item(s, plain, "  ", rs_word_difference(s->report, &group.list->items[i]));
        if (group.list->count > MAX_LISTED)
            put_item(s, plain, "  ",
                     rs_pool_format(s->report->pool, "and %zu more, which --format html or json lists",
                                    group.list->count - MAX_LISTED));
    }
}

static void put_findings(screen *s) {
    const rs_report *report = s->report;
    size_t n_listed = 0;
    for (size_t rank = 0; rank < report->n_rows; rank++) {
        const rs_row *row = rs_report_worst(report, rank);
        if (!(row->findings.count + row->blame.count) || n_listed++ >= MAX_LISTED) continue;
        if (n_listed == 1) start_paragraph(s);
        for (size_t i = 0; i < row->findings.count; i++)
            put_item(s, verdict_style(row->judged->verdict), "• ", row->findings.items[i]);
        if (!row->findings.count) put_item(s, plain, "• ", row->cells[RS_COLUMN_CASE]);
        for (size_t i = 0; i < row->blame.count; i++) put_item(s, plain, "    ", row->blame.items[i]);
    }
    if (report->praise && !n_listed) start_paragraph(s);
    if (n_listed > MAX_LISTED)
        put_item(
            s, plain, "• ",
            rs_pool_format(report->pool, "and %zu more, which --format html or json lists", n_listed - MAX_LISTED));
    if (report->praise) put_item(s, verdict_style(RS_VERDICT_PASS), "• ", report->praise);
}

static void put_failures(screen *s) {
    const rs_report *report = s->report;
    const rs_comparison *comparison = report->judgement->comparison;
    for (size_t i = 0; i < comparison->n_failures; i++) {
        if (!comparison->failures[i].output) continue;
        start_paragraph(s);
        put_wrapped(s, plain, 0, 0, "The output ended with:");
        for (const char *line = rs_word_output(report, comparison->failures[i].output); *line;) {
            size_t size = strcspn(line, "\n");
            put(s, dim, "  │ ");
            rs_text_add_bytes(s->out, line, size + 1);
            line += size + 1;
        }
    }
    for (size_t i = 0; i < report->problems.count; i++)
        put_item(s, verdict_style(RS_VERDICT_INVALID), "• ", report->problems.items[i]);
}

static void put_verdict(screen *s) {
    const rs_report *report = s->report;
    start_paragraph(s);
    put_item(s, rs_report_ungated(report) ? bold : verdict_style(report->judgement->verdict),
             rs_pool_format(report->pool, "%s: ", report->outcome), report->headline);
}

void rs_write_table(rs_text *out, const rs_report *report) {
    screen s = {.out = out, .report = report};
    put_context(&s);
    put_cases(&s);
    for (size_t i = 0; i < report->remarks.count; i++) put_item(&s, "33", "Note: ", report->remarks.items[i]);
    put_differences(&s);
    put_findings(&s);
    put_failures(&s);
    put_verdict(&s);
}
