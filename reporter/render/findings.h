/* What a report says of one case or one difference. */
#pragma once

#include "reporter/render/report.h"

/* What one test, which did not pass, says of its case: in brief ("is 9.1% slower than base"), and in full. */
const char *rs_word_brief(const rs_report *report, const rs_judged_case *judged, rs_test_kind kind);
void rs_word_findings(const rs_report *report, rs_row *row);
/* Why the case did not pass, or NULL. */
const char *rs_word_reason(const rs_row *row);
/* "cudnn: 9.14.0 on base, 9.19.0 on head" */
const char *rs_word_difference(const rs_report *report, const rs_difference *difference);
/* "precision in train/b1 and 2 more" */
const char *rs_word_place(const rs_report *report, const rs_difference *difference);
/* The last lines of a failure's output, each cleaned and ended by a newline. */
const char *rs_word_output(const rs_report *report, const char *output);
bool rs_case_has_verdict(const rs_judged_case *judged);
/* Whether it passed, and is surely faster than the side that it is mainly compared with. */
bool rs_case_gains(const rs_report *report, const rs_judged_case *judged);

/* As rs_add_gap, against the side of that kind of test. */
const char *rs_word_gap(const rs_report *report, double speed, rs_test_kind kind);
/* As rs_add_figure; "" for NAN. */
const char *rs_word_figure(const rs_report *report, double value, const char *unit, double like);
/* A layer's time or a change of it, which is known less exactly: "41 us". */
const char *rs_word_span(const rs_report *report, double ms);
/* The decimals, from three up, that keep the ends of a speed's interval apart from its limit. */
int rs_speed_decimals(const rs_test *test);
