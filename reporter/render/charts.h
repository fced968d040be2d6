/* The charts of the HTML report. They are SVG with positions in percent, so they follow the page's width. */
#pragma once

#include "reporter/render/columns.h"

/* A speed and its interval against its minimum. */
void rs_chart_interval(rs_text *out, const rs_test *test, rs_axis axis);

/* The figure of every process of every side, in the order measured. */
void rs_chart_runs(rs_text *out, const rs_report *report, const rs_judged_case *judged);

/* The time of each part on both sides, if there are parts. */
void rs_chart_parts(rs_text *out, const rs_report *report, const rs_blame *blame);
