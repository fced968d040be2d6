/* The report as a pull-request comment: the verdict in one line, one table, and the rest folded. No line starts with
 * users' text, and whatever in that text a forge could act on stands in a code span. */
#include <stdint.h>
#include <string.h>

#include "reporter/render/findings.h"
#include "reporter/render/formats.h"
#include "reporter/render/short_names.h"

enum { OPEN_ROWS = 30, OPEN_FINDINGS = 5, MAX_COMMAND_BYTES = 4000 };

/* In columns of text. A comment is some 780 px wide in a window of 1280, and further sides need their share of that. */
enum { NAME_WIDTH = 40, NAME_WIDTH_AMONG_MORE_SIDES = 20, LONGEST_PLAIN_LABEL = 10, LABEL_WIDTH = 8 };

typedef struct {
    rs_text *out;
    const rs_report *report;
    size_t name_width, shared_start; /* of the cases' names in the table; the start is left out there */
    size_t max_rows;                 /* of the table */
    size_t max_items;                /* of each list; 0 also leaves out the folds */
} comment;

static size_t at_most(size_t count, size_t limit) { return count < limit ? count : limit; }

static const char *icon_of(rs_verdict verdict) {
    static const char *const icons[] = {"✅", "⚠️", "❌", "⛔"};
    return icons[verdict];
}

/* Prose is escaped word by word, which would split a name with spaces. So one that opens the sentence is set whole. */
static void put_sentence(const comment *c, const rs_row *subject, const char *sentence) {
    const char *name = subject ? subject->cells[RS_COLUMN_CASE] : "";
    const char *rest = strchr(name, ' ') ? rs_after(sentence, name) : NULL;
    if (rest && (*rest == ' ' || *rest == ':')) {
        rs_escape_code_span(c->out, name);
        rs_text_add(c->out, *rest == ':' ? ": " : " ");
        sentence = rest + 1;
    }
    rs_escape_prose(c->out, sentence);
}

/* Where nothing is gated, the headline itself gives this. */
static void put_overall(const comment *c) {
    const rs_report *report = c->report;
    if (!report->overall.count || rs_report_broken(report) || rs_report_ungated(report)) return;
    if (report->overall.count == 1 && report->judgement->verdict != RS_VERDICT_PASS) return;
    rs_text_addf(c->out, report->overall.speed < 0.1 ? "**%.2g×** the speed of " : "**%.2f×** the speed of ",
                 report->overall.speed);
    rs_escape_name(c->out, report->labels[rs_test_side(report->judgement->against)]);
    if (report->overall.count > 1) rs_text_addf(c->out, " (geometric mean of %zu cases)", report->overall.count);
    rs_text_add(c->out, "; ");
}

static void put_praise(const comment *c) {
    if (!c->report->praise || !c->max_items) return;
    rs_text_add(c->out, "\n🚀 ");
    put_sentence(c, c->report->best, c->report->praise);
    rs_text_add(c->out, ".\n");
}

static void put_headline(const comment *c, size_t max_bytes) {
    const rs_report *report = c->report;
    rs_verdict verdict = report->judgement->verdict;
    const char *accepted = report->options->accepted_label;
    const char *icon = accepted ? "☑️" : rs_report_ungated(report) ? "ℹ️" : icon_of(verdict);
    const char *suite = report->judgement->comparison->suite; /* a pull request may hold a comment for each */
    rs_text_addf(c->out, "%s **Speed", icon);
    if (suite) {
        rs_text_add(c->out, " of ");
        rs_escape_code_span(c->out, rs_report_clean(report, suite, at_most(max_bytes, 100)));
    }
    rs_text_addf(c->out, ": %s%s** — ", report->outcome, accepted ? ", accepted" : "");
    if (max_bytes == SIZE_MAX) put_overall(c);
    const rs_row *worst = report->n_rows ? rs_report_worst(report, 0) : NULL;
    put_sentence(c, worst, rs_report_clean(report, report->headline, max_bytes));
    if (accepted) {
        rs_text_add(c->out, "; accepted by the label ");
        rs_escape_code_span(c->out, rs_report_clean(report, accepted, 100));
    }
    if (verdict == RS_VERDICT_INCONCLUSIVE && !rs_judgement_exit_code(report->judgement, report->options->strict))
        rs_text_add(c->out, ". This does not block the merge");
    rs_text_add(c->out, ".\n");
}

/* The verdict has no column of its own: beside a reference, the table would be too wide for a forge's page. */
static void put_case(const comment *c, const rs_row *row) {
    bool has_verdict = rs_case_has_verdict(row->judged);
    if (has_verdict)
        rs_text_addf(c->out, "%s&nbsp;", rs_case_gains(c->report, row->judged) ? "🚀" : icon_of(row->judged->verdict));
    rs_add_folded_name(c->out, row->cells[RS_COLUMN_CASE] + c->shared_start, c->name_width);
    if (!has_verdict && c->report->titles[RS_COLUMN_VERDICT])
        rs_text_addf(c->out, " *%s*", row->cells[RS_COLUMN_VERDICT]);
}

static void put_cell(const comment *c, const rs_row *row, rs_column column) {
    const char *text = row->cells[column];
    bool alarming = row->judged->verdict >= RS_VERDICT_FAIL && *text;
    if (column == RS_COLUMN_CASE) {
        put_case(c, row);
    } else if (column == RS_COLUMN_OTHER || column == RS_COLUMN_HEAD || column == RS_COLUMN_REFERENCE) {
        rs_escape_prose(c->out, text); /* the unit is the user's */
    } else {
        rs_text_addf(c->out, alarming && column == RS_COLUMN_SPEED ? "**%s**" : "%s", text);
    }
    if (column == RS_COLUMN_SPEED && *row->cells[RS_COLUMN_INTERVAL])
        rs_text_addf(c->out, " <sub>(%s)</sub>", row->cells[RS_COLUMN_INTERVAL]);
}

static bool is_shown(const comment *c, rs_column column) {
    return c->report->titles[column] && column != RS_COLUMN_INTERVAL && column != RS_COLUMN_PAIRS &&
           column != RS_COLUMN_VERDICT;
}

static size_t longest_word(const char *text) {
    size_t longest = 0;
    for (size_t size; *text; text += size + strspn(text + size, " ")) {
        size = strcspn(text, " ");
        if (size > longest) longest = size;
    }
    return longest;
}

/* A side's label may be a long name, such as a branch's. */
static void put_title(const comment *c, const char *title) {
    if (longest_word(title) > LONGEST_PLAIN_LABEL)
        rs_add_folded_name(c->out, title, LABEL_WIDTH);
    else
        rs_escape_name(c->out, title);
}

static void put_table(const comment *c, size_t first, size_t end) {
    rs_text_add(c->out, "\n|");
    for (rs_column column = 0; column < RS_N_COLUMNS; column++) {
        if (!is_shown(c, column)) continue;
        rs_text_add_char(c->out, ' ');
        put_title(c, c->report->titles[column]);
        rs_text_add(c->out, " |");
    }
    rs_text_add(c->out, "\n|");
    for (rs_column column = 0; column < RS_N_COLUMNS; column++)
        if (is_shown(c, column)) rs_text_add(c->out, column == RS_COLUMN_CASE ? ":--|" : "--:|");
    for (size_t rank = first; rank < end; rank++) {
        rs_text_add(c->out, "\n|");
        for (rs_column column = 0; column < RS_N_COLUMNS; column++) {
            if (!is_shown(c, column)) continue;
            rs_text_add_char(c->out, ' ');
            put_cell(c, rs_report_worst(c->report, rank), column);
            rs_text_add(c->out, " |");
        }
    }
    rs_text_add_char(c->out, '\n');
}

static void open_fold(const comment *c, const char *title) {
    rs_text_addf(c->out, "\n<details>\n<summary>%s</summary>\n", title);
}

static void close_fold(const comment *c) { rs_text_add(c->out, "\n</details>\n"); }

static void put_left_out(const comment *c, size_t count, size_t shown, const char *what) {
    if (count > shown) rs_text_addf(c->out, "\n*%zu more %s are left out for room.*\n", count - shown, what);
}

static void put_cases(const comment *c) {
    size_t n_rows = at_most(c->report->n_rows, c->max_rows);
    if (n_rows) put_table(c, 0, at_most(n_rows, OPEN_ROWS));
    if (n_rows && c->shared_start) {
        rs_text_add(c->out, "\n<sub>Each name begins with ");
        rs_escape_code_span(c->out, rs_pool_format(c->report->pool, "%.*s", (int)c->shared_start,
                                                   c->report->rows->cells[RS_COLUMN_CASE]));
        rs_text_add(c->out, "</sub>\n");
    }
    if (n_rows > OPEN_ROWS) {
        open_fold(c, rs_pool_format(c->report->pool, "%zu more cases, none of them worse", n_rows - OPEN_ROWS));
        put_table(c, OPEN_ROWS, n_rows);
        close_fold(c);
    }
    put_left_out(c, c->report->n_rows, n_rows, "cases, none of them worse,");
}

static void put_list(const comment *c, const char *bullet, const rs_row *subject, const rs_lines *lines) {
    for (size_t i = 0; i < at_most(lines->count, c->max_items); i++) {
        rs_text_add(c->out, bullet);
        put_sentence(c, subject, lines->items[i]);
        rs_text_add_char(c->out, '\n');
    }
}

static void put_findings(const comment *c) {
    const rs_report *report = c->report;
    size_t start = c->out->size;
    rs_text_add_char(c->out, '\n');
    put_list(c, "- ⛔ ", NULL, &report->problems);
    for (size_t rank = 0; rank < at_most(report->n_rows, at_most(c->max_items, OPEN_FINDINGS)); rank++) {
        const rs_row *row = rs_report_worst(report, rank);
        /* Once the verdict is certain, nobody needs to hear what would decide the other cases. */
        if (report->judgement->verdict == RS_VERDICT_FAIL && row->judged->verdict != RS_VERDICT_FAIL &&
            !row->judged->leans)
            break;
        put_list(c, "- ", row, &row->findings);
    }
    put_list(c, "- Note: ", NULL, &report->remarks);
    if (c->out->size == start + 1) c->out->data[--c->out->size] = '\0';
}

static void put_failures(const comment *c) {
    const rs_comparison *comparison = c->report->judgement->comparison;
    for (size_t i = 0; i < at_most(comparison->n_failures, c->max_items); i++) {
        if (!comparison->failures[i].output) continue;
        rs_text_add(c->out, "\nThe output ended with:\n\n");
        rs_escape_fenced(c->out, rs_word_output(c->report, comparison->failures[i].output));
    }
}

static void put_blame(const comment *c) {
    size_t n_listed = 0;
    for (size_t rank = 0; rank < c->report->n_rows && n_listed < c->max_items; rank++) {
        const rs_row *row = rs_report_worst(c->report, rank);
        if (!row->blame.count) continue;
        if (!n_listed++) {
            bool open = row->judged->blame.traced || row->judged->blame.problem;
            rs_text_addf(c->out, "\n<details%s>\n<summary>Where the time went</summary>\n\n", open ? " open" : "");
        }
        rs_text_add(c->out, "- ");
        rs_escape_code_span(c->out, row->cells[RS_COLUMN_CASE]);
        double loss_ms = row->judged->blame.loss_ms;
        rs_text_addf(c->out, "%s%s\n", loss_ms > 0 ? " lost " : "",
                     loss_ms > 0 ? rs_word_span(c->report, loss_ms) : "");
        put_list(c, "  - ", NULL, &row->blame);
    }
    if (n_listed) close_fold(c);
}

/* A NULL difference stands for the titles. */
static void put_difference(const comment *c, const char *title, const rs_difference *difference) {
    const rs_report *report = c->report;
    rs_text_add(c->out, "| ");
    rs_escape_prose(c->out, difference ? rs_word_place(report, difference) : title);
    const char *rule = "\n|:--|";
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        if (!rs_comparison_has(report->judgement->comparison, role)) continue;
        rs_text_add(c->out, " | ");
        const char *text = difference ? difference->values[role] : report->labels[role];
        if (text) rs_escape_name(c->out, rs_report_clean(report, text, 200));
        rule = rs_pool_format(report->pool, "%s:--|", rule);
    }
    rs_text_addf(c->out, " |%s\n", difference ? "" : rule);
}

static void put_differences(const comment *c) {
    const rs_judgement *judgement = c->report->judgement;
    size_t count = judgement->environment.count + judgement->settings.count + judgement->kernels.count;
    if (!count) return;
    open_fold(c, rs_pool_format(c->report->pool, "What differs between the sides (%zu)", count));
    for (size_t g = 0; g < RS_N_DIFFERENCE_GROUPS; g++) {
        rs_difference_group group = rs_report_differences(c->report, g);
        if (!group.list->count) continue;
        rs_text_add_char(c->out, '\n');
        put_difference(c, group.title, NULL);
        for (size_t i = 0; i < at_most(group.list->count, c->max_items); i++)
            put_difference(c, NULL, &group.list->items[i]);
        put_left_out(c, group.list->count, c->max_items, "differences");
    }
    close_fold(c);
}

static void put_block(const comment *c, const char *title, const char *lines) {
    open_fold(c, title);
    rs_text_add_char(c->out, '\n');
    rs_escape_fenced(c->out, lines);
    close_fold(c);
}

static void put_folds(const comment *c) {
    const rs_report *report = c->report;
    put_blame(c);
    put_differences(c);
    rs_text stats = {0};
    if (report->legend) rs_write_speed_stats_block(&stats, report, c->max_items);
    if (stats.size) put_block(c, "Speed stats:", rs_text_view(&stats));
    c->out->failed |= stats.failed;
    rs_text_free(&stats);
    const char *repeat = report->judgement->comparison->repeat;
    if (repeat && strlen(repeat) <= MAX_COMMAND_BYTES) put_block(c, "Repeat this run", repeat);
}

static void put_footer(const comment *c) {
    const rs_report *report = c->report;
    rs_text_add(c->out, "\n<sub>relspeed");
    if (report->hardware) {
        rs_text_add(c->out, " · ");
        rs_escape_name(c->out, report->hardware);
    }
    for (size_t i = 0; i <= report->context.count; i++) {
        const char *item = i < report->context.count ? report->context.items[i] : report->legend;
        if (!item) continue;
        rs_text_add(c->out, " · ");
        rs_escape_prose(c->out, item);
    }
    rs_text_add(c->out, "</sub>\n");
}

static void put_comment(const comment *c) {
    const rs_render_options *options = c->report->options;
    put_headline(c, SIZE_MAX);
    put_praise(c);
    put_cases(c);
    put_findings(c);
    put_failures(c);
    for (size_t i = 0; i < options->n_notes; i++) rs_text_addf(c->out, "%s> %s\n", i ? "" : "\n", options->notes[i]);
    if (c->max_items) put_folds(c);
    put_footer(c);
}

/* Keeps the draft if it fits. */
static bool keep(rs_text *out, rs_text *draft, size_t max_bytes) {
    rs_escape_log(out, rs_text_view(draft));
    out->failed |= draft->failed;
    rs_text_free(draft);
    if (!max_bytes || out->size <= max_bytes || out->failed) return true;
    rs_text_free(out);
    return false;
}

void rs_write_markdown(rs_text *out, const rs_report *report) {
    size_t max_bytes = report->options->max_bytes;
    rs_text draft = {0};
    comment c = {.out = &draft, .report = report, .max_rows = report->n_rows, .max_items = SIZE_MAX};
    bool more_sides = report->titles[RS_COLUMN_VS_ANCHOR] || report->titles[RS_COLUMN_REFERENCE];
    c.name_width = more_sides ? NAME_WIDTH_AMONG_MORE_SIDES : NAME_WIDTH;
    c.shared_start = rs_names_shared_start(report, c.name_width);
    /* The lists shrink first, then the table with them, and the worst rows go last. */
    for (bool least = false; !least;) {
        put_comment(&c);
        if (keep(out, &draft, max_bytes)) return;
        least = !c.max_rows && !c.max_items;
        if (c.max_items > OPEN_ROWS)
            c.max_items = OPEN_ROWS;
        else if (c.max_rows > c.max_items)
            c.max_rows = at_most(c.max_rows * 3 / 4, max_bytes / 40);
        else
            c.max_items /= 2;
    }
    for (size_t room = max_bytes; room; room /= 2) {
        put_headline(&c, room);
        if (keep(out, &draft, max_bytes)) return;
    }
    rs_escape_line(out, report->outcome, max_bytes);
}
