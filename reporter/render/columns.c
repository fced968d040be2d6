#include "reporter/render/columns.h"

#include <math.h>
#include <string.h>

#include "reporter/render/culprits.h"
#include "reporter/render/findings.h"

enum { MAX_NAME_BYTES = 240 };

/* The case's verdict if it has one, else why not: "new", "report only", "shared GPU", "cannot run" or "not gated". */
static const char *word_outcome(const rs_judged_case *judged) {
    static const char *const standings[] = {
        [RS_CASE_NO_LIMIT] = "not gated",        [RS_CASE_NEW] = "new",
        [RS_CASE_REPORT_ONLY] = "report only",   [RS_CASE_SHARED_GPU] = "shared GPU",
        [RS_CASE_UNLIKE_HARDWARE] = "not gated", [RS_CASE_CANNOT_RUN] = "cannot run"};
    return rs_case_has_verdict(judged) ? rs_verdict_name(judged->verdict) : standings[judged->standing];
}

static const char *speed_text(rs_pool *pool, double speed) {
    return rs_pool_format(pool, speed < 0.01 || speed >= 100 ? "%.4g" : "%.3f", speed);
}

static const char *limit_text(rs_pool *pool, double limit) {
    return rs_pool_format(pool, fabs(limit * 100 - round(limit * 100)) < 1e-9 ? "%.2f" : "%g", limit);
}

/* A further side has one cell for its speed and its minimum. */
static const char *further_speed(rs_pool *pool, const rs_test *test) {
    if (!test->measured) return "";
    const char *speed = speed_text(pool, test->value);
    return test->gated ? rs_pool_format(pool, "%s (min %s)", speed, limit_text(pool, test->limit)) : speed;
}

static void fill_row(const rs_report *report, rs_row *row) {
    const rs_judged_case *judged = row->judged;
    rs_test_kind against = report->judgement->against;
    const rs_test *test = &judged->tests[against];
    rs_pool *pool = report->pool;
    const char **cells = row->cells;
    for (rs_column column = 0; column < RS_N_COLUMNS; column++) cells[column] = "";
    double head = test->measured ? test->head : judged->values[RS_HEAD];
    double other = test->measured ? test->other : judged->values[rs_test_side(against)];
    cells[RS_COLUMN_CASE] = rs_report_clean(report, judged->name, MAX_NAME_BYTES);
    cells[RS_COLUMN_OTHER] = rs_word_figure(report, other, judged->unit, head);
    cells[RS_COLUMN_HEAD] = rs_word_figure(report, head, judged->unit, head);
    cells[RS_COLUMN_VERDICT] = word_outcome(judged);
    if (test->measured) cells[RS_COLUMN_SPEED] = speed_text(pool, test->value);
    if (!isnan(test->low))
        cells[RS_COLUMN_INTERVAL] =
            rs_pool_format(pool, "%s–%s", speed_text(pool, test->low), speed_text(pool, test->high));
    if (test->gated) cells[RS_COLUMN_MINIMUM] = limit_text(pool, test->limit);
    if (test->measured && test->method == RS_PAIRED) cells[RS_COLUMN_PAIRS] = rs_pool_format(pool, "%d", test->n);
    if (against != RS_VS_ANCHOR) cells[RS_COLUMN_VS_ANCHOR] = further_speed(pool, &judged->tests[RS_VS_ANCHOR]);
    if (against == RS_VS_REFERENCE) return;
    cells[RS_COLUMN_REFERENCE] = rs_word_figure(report, judged->values[RS_REFERENCE], judged->unit, head);
    cells[RS_COLUMN_VS_REFERENCE] = further_speed(pool, &judged->tests[RS_VS_REFERENCE]);
}

/* A column is left out where every cell is empty or repeats what the report says elsewhere. */
static bool says_something(const rs_report *report, rs_column column) {
    const char *known = column == RS_COLUMN_VERDICT ? "not gated"
                        : column == RS_COLUMN_PAIRS ? rs_pool_format(report->pool, "%d", report->judgement->pairs)
                                                    : "";
    for (size_t i = 0; i < report->n_rows; i++)
        if (*report->rows[i].cells[column] && strcmp(report->rows[i].cells[column], known) != 0) return true;
    return false;
}

void rs_report_build_table(rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    report->rows = rs_pool_array(report->pool, judgement->n_cases, sizeof *report->rows);
    if (!report->rows) return;
    report->n_rows = judgement->n_cases;
    for (size_t i = 0; i < report->n_rows; i++) {
        report->rows[i].judged = &judgement->cases[i];
        fill_row(report, &report->rows[i]);
        rs_word_findings(report, &report->rows[i]);
        rs_word_blame(report, &report->rows[i]);
    }
    const char *const titles[RS_N_COLUMNS] = {
        [RS_COLUMN_CASE] = "Case",
        [RS_COLUMN_OTHER] = report->labels[rs_test_side(judgement->against)],
        [RS_COLUMN_HEAD] = report->labels[RS_HEAD],
        [RS_COLUMN_SPEED] = "Relative speed",
        [RS_COLUMN_INTERVAL] = judgement->gated ? "Interval" : "95% interval",
        [RS_COLUMN_MINIMUM] = "Min",
        [RS_COLUMN_PAIRS] = "Pairs",
        [RS_COLUMN_VS_ANCHOR] = rs_pool_format(report->pool, "vs %s", report->labels[RS_ANCHOR]),
        [RS_COLUMN_REFERENCE] = report->labels[RS_REFERENCE],
        [RS_COLUMN_VS_REFERENCE] = rs_pool_format(report->pool, "vs %s", report->labels[RS_REFERENCE]),
        [RS_COLUMN_VERDICT] = "Verdict",
    };
    for (rs_column column = 0; column < RS_N_COLUMNS; column++)
        if (says_something(report, column)) report->titles[column] = titles[column];
}

rs_axis rs_report_axis(const rs_report *report) {
    rs_axis axis = {.least = 0.99, .most = 1.01};
    for (size_t i = 0; i < report->n_rows; i++) {
        const rs_test *test = &report->rows[i].judged->tests[report->judgement->against];
        if (!test->measured) continue;
        /* One wide interval, of two or three runs, must not squeeze all the others. */
        double limit = test->gated ? test->limit : 1;
        axis.least = fmin(axis.least, fmin(limit, fmax(test->value / 1.2, fmin(test->value, test->low))));
        axis.most = fmax(axis.most, fmax(limit, fmin(test->value * 1.2, fmax(test->value, test->high))));
    }
    return (rs_axis){.least = fmax(0.01, floor(axis.least * 100) / 100), .most = fmin(99, ceil(axis.most * 100) / 100)};
}

double rs_axis_position(rs_axis axis, double speed) {
    return fmax(0, fmin(1, log(speed / axis.least) / log(axis.most / axis.least)));
}
