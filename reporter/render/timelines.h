/* A traced step of each side in the HTML report: two timelines, one above the other, and links to each as a trace. */
#pragma once

#include "reporter/render/report.h"

/* A large step takes megabytes, so only the worst cases are drawn. */
enum { RS_MAX_TIMELINE_CASES = 5 };

/* Adds nothing unless both sides have a timeline. */
void rs_chart_timelines(rs_text *out, const rs_report *report, const rs_judged_case *judged);
