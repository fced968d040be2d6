#include "reporter/render/charts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/render/culprits.h"
#include "reporter/render/findings.h"

enum { RUNS_HEIGHT = 120, RUNS_MARGIN = 10, MAX_DOTS = 400, OPEN_PARTS = 8, MAX_PARTS = 1000 };

static void put_upright(rs_text *out, const char *css_class, double x) {
    rs_text_addf(out, "<line class=\"%s\" x1=\"%.1f%%\" x2=\"%.1f%%\" y1=\"0\" y2=\"100%%\"/>", css_class, x, x);
}

void rs_chart_interval(rs_text *out, const rs_test *test, rs_axis axis) {
    rs_text_add(out, "<svg height=\"34\" aria-hidden=\"true\">");
    put_upright(out, "even", 100 * rs_axis_position(axis, 1));
    if (test->gated) put_upright(out, "limit", 100 * rs_axis_position(axis, test->limit));
    if (!isnan(test->low))
        rs_text_addf(out, "<line class=\"span\" x1=\"%.1f%%\" x2=\"%.1f%%\" y1=\"17\" y2=\"17\"/>",
                     100 * rs_axis_position(axis, test->low), 100 * rs_axis_position(axis, test->high));
    if (test->measured)
        rs_text_addf(out, "<circle cx=\"%.1f%%\" cy=\"17\" r=\"4.5\"/>", 100 * rs_axis_position(axis, test->value));
    rs_text_add(out, "</svg>");
}

static double height_of(rs_axis axis, double value) {
    return RUNS_MARGIN + (1 - rs_axis_position(axis, value)) * (RUNS_HEIGHT - 2 * RUNS_MARGIN);
}

static void put_side_name(rs_text *out, const rs_report *report, rs_role role, const char *more) {
    rs_text_addf(out, "<span><span class=\"%s\">●</span> ", rs_role_name(role));
    rs_escape_markup(out, rs_pool_format(report->pool, "%s%s", report->labels[role], more));
    rs_text_add(out, "</span> ");
}

static void put_dots(rs_text *out, const rs_report *report, const rs_judged_case *judged, rs_role role, rs_axis axis,
                     size_t n_places) {
    rs_text_addf(out, "<g class=\"%s\">", rs_role_name(role));
    for (size_t i = 0; i < judged->n_runs[role] && i < n_places; i++) {
        double value = judged->runs[role][i];
        rs_text_addf(out, "<circle cx=\"%.1f%%\" cy=\"%.1f\" r=\"3.5\"><title>",
                     100 * ((double)i + 0.5) / (double)n_places, height_of(axis, value));
        rs_escape_markup(out, rs_word_figure(report, value, judged->unit, value));
        rs_text_add(out, "</title></circle>");
    }
    rs_text_add(out, "</g>");
}

void rs_chart_runs(rs_text *out, const rs_report *report, const rs_judged_case *judged) {
    /* A reference beside a base is often far off, and would flatten the two that the verdict is about. */
    bool shown[RS_N_ROLES] = {true, true, !judged->n_runs[RS_BASE], true};
    rs_axis axis = {.least = INFINITY, .most = 0};
    size_t n_places = 0;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        shown[role] &= judged->n_runs[role] > 0;
        for (size_t i = 0; shown[role] && i < judged->n_runs[role] && i < MAX_DOTS; i++) {
            axis = (rs_axis){fmin(axis.least, judged->runs[role][i] / 1.001),
                             fmax(axis.most, judged->runs[role][i] * 1.001)};
            if (i == n_places) n_places++;
        }
    }
    if (!n_places) return;
    rs_text_addf(out,
                 "<h3>Each process, in the order measured</h3><div class=\"runs\"><svg height=\"%d\" role=\"img\" "
                 "aria-label=\"The figure of each process\">",
                 RUNS_HEIGHT);
    const double ticks[] = {axis.least, sqrt(axis.least) * sqrt(axis.most), axis.most};
    for (size_t i = 0; i < RS_COUNT(ticks); i++) {
        double y = height_of(axis, ticks[i]);
        rs_text_addf(out,
                     "<line class=\"rule\" x1=\"0\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>"
                     "<text x=\"-6\" y=\"%.1f\" text-anchor=\"end\">",
                     y, y, y + 4);
        rs_escape_markup(out, rs_word_figure(report, ticks[i], judged->unit, axis.most));
        rs_text_add(out, "</text>");
    }
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        if (shown[role]) put_dots(out, report, judged, role, axis, n_places);
    rs_text_add(out, "</svg><div class=\"key muted\">");
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        if (shown[role])
            put_side_name(out, report, role,
                          rs_pool_format(report->pool, " %s",
                                         rs_word_figure(report, judged->values[role], judged->unit, axis.most)));
    rs_text_add(out, "</div></div>\n");
}

static int by_change(const void *left, const void *right) {
    const rs_culprit *a = left, *b = right;
    double x = a->head_ms - a->base_ms, y = b->head_ms - b->base_ms;
    return x != y ? (x < y) - (x > y) : strcmp(a->name, b->name);
}

static void put_parts(rs_text *out, const rs_report *report, rs_role side, const rs_culprit *parts, size_t count,
                      double longest) {
    rs_text_add(out, "<div class=\"scroll\"><table class=\"parts\"><tr><th>Part</th><th class=\"key\">");
    put_side_name(out, report, side, "");
    put_side_name(out, report, RS_HEAD, "");
    rs_text_add(out, "</th><th class=\"number minor\">Before</th><th class=\"number minor\">After</th>"
                     "<th class=\"number\">Change</th></tr>\n");
    for (const rs_culprit *part = parts; part < parts + count; part++) {
        double change = part->head_ms - part->base_ms;
        rs_text_add(out, "<tr><td>");
        rs_escape_markup(out, rs_word_part(report, part));
        rs_text_add(out, "<span class=\"muted\">");
        rs_escape_markup(out, rs_word_kernel_change(report, part));
        rs_text_addf(out,
                     "</span></td><td class=\"bars\"><svg height=\"14\" aria-hidden=\"true\">"
                     "<rect class=\"base\" height=\"6\" width=\"%.1f%%\"/>"
                     "<rect class=\"head\" y=\"8\" height=\"6\" width=\"%.1f%%\"/></svg></td>",
                     100 * fmax(0, part->base_ms / longest), 100 * fmax(0, part->head_ms / longest));
        rs_text_addf(
            out,
            "<td class=\"number minor\">%s</td><td class=\"number minor\">%s</td><td class=\"number\">%s%s</td></tr>\n",
            rs_word_span(report, part->base_ms), rs_word_span(report, part->head_ms), change > 0 ? "+" : "",
            rs_word_span(report, change));
    }
    rs_text_add(out, "</table></div>\n");
}

void rs_chart_parts(rs_text *out, const rs_report *report, const rs_blame *blame) {
    rs_culprit *sorted = blame->n_parts ? rs_pool_array(report->pool, blame->n_parts, sizeof *sorted) : NULL;
    if (!sorted) return;
    memcpy(sorted, blame->parts, blame->n_parts * sizeof *sorted);
    qsort(sorted, blame->n_parts, sizeof *sorted, by_change);
    double longest = 1e-9;
    for (size_t i = 0; i < blame->n_parts; i++) longest = fmax(longest, fmax(sorted[i].base_ms, sorted[i].head_ms));
    rs_text_addf(out, "<h3>Time by %s, the largest losses first</h3>", blame->traced ? "kernel" : "layer");
    put_parts(out, report, blame->side, sorted, blame->n_parts < OPEN_PARTS ? blame->n_parts : OPEN_PARTS, longest);
    if (blame->n_parts <= OPEN_PARTS) return;
    size_t count = blame->n_parts < MAX_PARTS ? blame->n_parts : MAX_PARTS;
    rs_text_addf(out, "<details><summary>%s %zu parts, in the order that they run</summary>",
                 count < blame->n_parts ? "The first" : "All", count);
    put_parts(out, report, blame->side, blame->parts, count, longest);
    rs_text_add(out, "</details>\n");
}
