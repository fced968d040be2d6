/* What a report says of the comparison as a whole. */
#pragma once

#include "reporter/render/report.h"

/* Fills in all of a report that has its judgement, options and pool. Leaves a lack of memory to the pool. */
void rs_report_build(rs_report *report);

/* The hardware and the context in one line. */
const char *rs_word_context(const rs_report *report);
