/* The report as CSV (RFC 4180), one row a case. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "reporter/render/findings.h"
#include "reporter/render/formats.h"

/* A spreadsheet takes a cell that starts with one of "=+-@" for a formula, unless an apostrophe comes first. */
static void put_text(rs_text *out, const rs_report *report, const char *raw) {
    const char *text = rs_report_clean(report, raw ? raw : "", SIZE_MAX), *first = text + strspn(text, " ");
    bool quoted = strpbrk(text, "\",;") != NULL;
    if (quoted) rs_text_add_char(out, '"');
    if (*first && strchr("=+-@", *first)) rs_text_add_char(out, '\'');
    for (const char *c = text; *c; c++) rs_text_add_bytes(out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    if (quoted) rs_text_add_char(out, '"');
}

static void put_case(rs_text *out, const rs_report *report, const rs_row *row) {
    const rs_judged_case *judged = row->judged;
    const rs_test *test = &judged->tests[report->judgement->against];
    const double numbers[] = {judged->values[RS_BASE],
                              judged->values[RS_HEAD],
                              test->value,
                              test->low,
                              test->high,
                              test->gated ? test->limit : NAN,
                              test->method == RS_PAIRED ? (double)test->n : NAN,
                              judged->values[RS_REFERENCE],
                              judged->tests[RS_VS_REFERENCE].value,
                              judged->values[RS_ANCHOR],
                              judged->tests[RS_VS_ANCHOR].value};
    put_text(out, report, judged->name);
    rs_text_addf(out, ",%s,", row->cells[RS_COLUMN_VERDICT]);
    put_text(out, report, judged->unit);
    for (size_t i = 0; i < RS_COUNT(numbers); i++) rs_text_addf(out, isfinite(numbers[i]) ? ",%.9g" : ",", numbers[i]);
    rs_text_add_char(out, ',');
    put_text(out, report, rs_word_reason(row));
    rs_text_add_char(out, '\n');
}

void rs_write_csv(rs_text *out, const rs_report *report) {
    rs_text_add(out, "name,verdict,unit,base,head,speed,low,high,min_speed,pairs,reference,vs_reference,anchor,"
                     "vs_anchor,reason\n");
    for (size_t i = 0; i < report->n_rows; i++) put_case(out, report, &report->rows[i]);
    if (!rs_report_broken(report)) return;
    rs_text_add(out, ",invalid,,,,,,,,,,,,,");
    put_text(out, report, report->headline);
    rs_text_add_char(out, '\n');
}
