/* The report as JUnit XML, for the test views of CI systems. */
#include "reporter/render/findings.h"
#include "reporter/render/formats.h"

typedef enum { PASSED, FAILURE, ERROR, SKIPPED, N_OUTCOMES } outcome;

static outcome outcome_of(const rs_report *report, const rs_judged_case *judged) {
    switch (judged->verdict) {
    case RS_VERDICT_INVALID: return ERROR;
    case RS_VERDICT_FAIL: return FAILURE;
    case RS_VERDICT_INCONCLUSIVE: return report->options->strict || judged->leans ? FAILURE : SKIPPED;
    default: return judged->standing == RS_CASE_GATED ? PASSED : SKIPPED;
    }
}

static void put_attribute(rs_text *out, const char *key, const char *value) {
    rs_text_addf(out, " %s=\"", key);
    rs_escape_markup(out, value);
    rs_text_add_char(out, '"');
}

static void open_test(rs_text *out, const char *suite, const char *name, outcome result, const char *message) {
    static const char *const elements[] = {[FAILURE] = "failure", [ERROR] = "error", [SKIPPED] = "skipped"};
    rs_text_add(out, "    <testcase");
    put_attribute(out, "classname", suite);
    put_attribute(out, "name", name);
    rs_text_add(out, ">\n");
    if (result == PASSED) return;
    rs_text_addf(out, "      <%s", elements[result]);
    put_attribute(out, "message", message);
    rs_text_add(out, "/>\n");
}

static void put_case(rs_text *out, const rs_report *report, const char *suite, const rs_row *row) {
    const char *reason = rs_word_reason(row);
    open_test(out, suite, row->judged->name, outcome_of(report, row->judged),
              reason ? reason : row->cells[RS_COLUMN_VERDICT]);
    rs_text_add(out, "      <system-out>");
    for (rs_column column = RS_COLUMN_OTHER; column < RS_N_COLUMNS; column++)
        if (report->titles[column] && *row->cells[column])
            rs_escape_markup(out, rs_pool_format(report->pool, "%s: %s. ", report->titles[column], row->cells[column]));
    for (size_t i = 0; i < row->blame.count; i++)
        rs_escape_markup(out, rs_pool_format(report->pool, "%s. ", row->blame.items[i]));
    rs_text_add(out, "</system-out>\n    </testcase>\n");
}

void rs_write_junit(rs_text *out, const rs_report *report) {
    const char *name = report->judgement->comparison->suite;
    const char *suite = name ? rs_pool_format(report->pool, "relspeed.%s", name) : "relspeed";
    bool broken = rs_report_broken(report);
    size_t counts[N_OUTCOMES] = {[ERROR] = broken};
    for (size_t i = 0; i < report->n_rows; i++) counts[outcome_of(report, report->rows[i].judged)]++;
    rs_text_add(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite");
    put_attribute(out, "name", suite);
    rs_text_addf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n", report->n_rows + broken,
                 counts[FAILURE], counts[ERROR], counts[SKIPPED]);
    if (broken) {
        open_test(out, suite, "comparison", ERROR, report->headline);
        rs_text_add(out, "    </testcase>\n");
    }
    for (size_t i = 0; i < report->n_rows; i++) put_case(out, report, suite, &report->rows[i]);
    rs_text_add(out, "  </testsuite>\n</testsuites>\n");
}
