/* The report as one self-contained page. */
#include <string.h>

#include "reporter/render/charts.h"
#include "reporter/render/findings.h"
#include "reporter/render/formats.h"
#include "reporter/render/page.h"
#include "reporter/render/summary.h"
#include "reporter/render/timelines.h"

static const char style[] = {
#include "reporter/render/html.css.bytes"
};

static void put_element(rs_text *out, const char *tag, const char *css_class, const char *text) {
    rs_text_addf(out, *css_class ? "<%s class=\"%s\">" : "<%s>", tag, css_class);
    rs_escape_markup(out, text);
    rs_text_addf(out, "</%s>", tag);
}

static void put_list(rs_text *out, const char *css_class, const rs_lines *lines) {
    if (!lines->count) return;
    rs_text_add(out, "<ul>");
    for (size_t i = 0; i < lines->count; i++) put_element(out, "li", css_class, lines->items[i]);
    rs_text_add(out, "</ul>\n");
}

static void put_lines(rs_text *out, const rs_report *report, const char *lines) {
    rs_text_add(out, "<pre>");
    for (size_t size; *lines; lines += size + (lines[size] == '\n')) {
        size = strcspn(lines, "\n");
        rs_escape_markup(out, rs_pool_format(report->pool, "%.*s", (int)size, lines));
        rs_text_add(out, "&#10;");
    }
    rs_text_add(out, "</pre>\n");
}

static const char *color_of(const rs_judged_case *judged) {
    return rs_case_has_verdict(judged) ? rs_verdict_name(judged->verdict) : "head";
}

static void put_heading(rs_text *out, const rs_report *report) {
    const rs_comparison *comparison = report->judgement->comparison;
    rs_text_add(out, "<h1>");
    put_element(out, "span", rs_report_ungated(report) ? "muted" : report->outcome,
                rs_pool_format(report->pool, "%s: ", report->outcome));
    rs_escape_markup(out, report->headline);
    rs_text_add(out, "</h1>\n");
    const char *context = rs_word_context(report), *date = comparison->created ? comparison->created : "";
    put_element(out, "p", "muted",
                rs_pool_format(report->pool, "%s%s%.10s", context, *context && *date ? " · " : "", date));
    if (report->praise) put_element(out, "p", "pass", report->praise);
    put_list(out, "invalid", &report->problems);
    for (size_t i = 0; i < comparison->n_failures; i++)
        if (comparison->failures[i].output)
            put_lines(out, report, rs_word_output(report, comparison->failures[i].output));
}

/* A narrow screen keeps the case, its speed, the plot and the verdict. */
static const char *column_class(rs_column column) {
    return column == RS_COLUMN_CASE || column == RS_COLUMN_VERDICT ? ""
           : column == RS_COLUMN_SPEED                             ? "number"
                                                                   : "number minor";
}

static void put_row(rs_text *out, const rs_report *report, const rs_row *row, rs_axis axis) {
    rs_text_addf(out, "<tr><td><a href=\"#case-%td\">", row - report->rows);
    rs_escape_markup(out, row->judged->name);
    rs_text_add(out, "</a></td>");
    for (rs_column column = RS_COLUMN_OTHER; column < RS_N_COLUMNS; column++) {
        if (!report->titles[column]) continue;
        bool colored = column == RS_COLUMN_VERDICT && rs_case_has_verdict(row->judged);
        put_element(out, "td", colored ? color_of(row->judged) : column_class(column), row->cells[column]);
        if (column != RS_COLUMN_SPEED) continue;
        rs_text_addf(out, "<td class=\"plot %s\">", color_of(row->judged));
        rs_chart_interval(out, &row->judged->tests[report->judgement->against], axis);
        rs_text_add(out, "</td>");
    }
    rs_text_add(out, "</tr>\n");
}

static void put_table(rs_text *out, const rs_report *report) {
    rs_axis axis = rs_report_axis(report);
    rs_text_add(out, "<div class=\"scroll\"><table class=\"cases\">\n<tr>");
    for (rs_column column = 0; column < RS_N_COLUMNS; column++) {
        if (!report->titles[column]) continue;
        put_element(out, "th", column_class(column), report->titles[column]);
        if (column == RS_COLUMN_SPEED)
            rs_text_addf(out, "<th class=\"plot\"><div class=\"ends\"><span>%.2f</span><span>%.2f</span></div></th>",
                         axis.least, axis.most);
    }
    rs_text_add(out, "</tr>\n");
    for (size_t rank = 0; rank < report->n_rows; rank++) put_row(out, report, rs_report_worst(report, rank), axis);
    rs_text_add(out, "</table></div>\n");
    if (report->legend)
        put_element(out, "p", "muted",
                    rs_pool_format(report->pool, "%s The dotted line is 1%s.", report->legend,
                                   report->titles[RS_COLUMN_MINIMUM] ? ", and the solid one the minimum" : ""));
}

static void put_case(rs_text *out, const rs_report *report, const rs_row *row, size_t rank) {
    bool open = rank == 0 || (rank < 3 && row->judged->verdict != RS_VERDICT_PASS);
    rs_text_addf(out, "<details%s><summary>", open ? " open" : "");
    put_element(out, "b", "", row->judged->name);
    put_element(out, "span", rs_case_has_verdict(row->judged) ? color_of(row->judged) : "muted",
                row->cells[RS_COLUMN_VERDICT]);
    rs_text_addf(out, "</summary>\n<div id=\"case-%td\">", row - report->rows);
    for (size_t i = 0; i < row->findings.count; i++) put_element(out, "p", "", row->findings.items[i]);
    if (row->blame.count) put_element(out, "h3", "", "Where the time went");
    put_list(out, "", &row->blame);
    if (rank < RS_MAX_TIMELINE_CASES) rs_chart_timelines(out, report, row->judged);
    rs_chart_runs(out, report, row->judged);
    rs_chart_parts(out, report, &row->judged->blame);
    rs_text_add(out, "</div></details>\n");
}

static void put_differences(rs_text *out, const rs_report *report, rs_difference_group group) {
    rs_text_add(out, "<div class=\"scroll\"><table class=\"differences\">\n");
    for (size_t i = 0; i <= group.list->count; i++) {
        const rs_difference *difference = i ? &group.list->items[i - 1] : NULL;
        rs_text_add(out, "<tr>");
        put_element(out, i ? "td" : "th", "", i ? rs_word_place(report, difference) : group.title);
        for (rs_role role = 0; role < RS_N_ROLES; role++) {
            const char *text = i ? difference->values[role] : report->labels[role];
            if (rs_comparison_has(report->judgement->comparison, role))
                put_element(out, i ? "td" : "th", "", text ? text : "");
        }
        rs_text_add(out, "</tr>\n");
    }
    rs_text_add(out, "</table></div>\n");
}

void rs_write_html(rs_text *out, const rs_report *report) {
    rs_page_open(out, rs_pool_format(report->pool, "relspeed: %s", report->outcome), style);
    put_heading(out, report);
    if (report->n_rows) put_table(out, report);
    put_list(out, "", &report->remarks);
    if (report->n_rows) put_element(out, "h2", "", "Cases");
    for (size_t rank = 0; rank < report->n_rows; rank++) {
        const rs_row *row = rs_report_worst(report, rank);
        put_case(out, report, row, rank);
    }
    for (size_t g = 0, n_shown = 0; g < RS_N_DIFFERENCE_GROUPS; g++) {
        rs_difference_group group = rs_report_differences(report, g);
        if (!group.list->count) continue;
        if (!n_shown++) put_element(out, "h2", "", "What differs between the sides");
        put_differences(out, report, group);
    }
    const char *repeat = report->judgement->comparison->repeat;
    if (repeat) {
        put_element(out, "h2", "", "Repeat this run");
        put_lines(out, report, repeat);
    }
    rs_page_close(out);
}
