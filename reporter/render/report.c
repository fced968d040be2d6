#include "reporter/render/report.h"

const char *rs_report_clean(const rs_report *report, const char *text, size_t max_bytes) {
    rs_text line = {0};
    rs_escape_line(&line, text, max_bytes);
    const char *copy = rs_pool_format(report->pool, "%s", rs_text_view(&line));
    rs_text_free(&line);
    return copy;
}

void rs_report_add(const rs_report *report, rs_lines *lines, const char *line) {
    const char **items = rs_pool_grow(report->pool, lines->items, lines->count, sizeof *items);
    if (!items) return;
    lines->items = items;
    items[lines->count++] = rs_report_clean(report, line, RS_MAX_LINE_BYTES);
}

const rs_row *rs_report_worst(const rs_report *report, size_t rank) {
    return &report->rows[report->judgement->worst_first[rank] - report->judgement->cases];
}

rs_difference_group rs_report_differences(const rs_report *report, size_t group) {
    const rs_judgement *judgement = report->judgement;
    const rs_difference_group groups[] = {
        {"Environment", &judgement->environment}, {"Settings", &judgement->settings}, {"Kernels", &judgement->kernels}};
    return groups[group];
}

bool rs_report_broken(const rs_report *report) {
    return report->judgement->n_problems || report->judgement->comparison->n_failures;
}

bool rs_report_ungated(const rs_report *report) {
    return report->judgement->verdict == RS_VERDICT_PASS && !report->judgement->gated;
}
