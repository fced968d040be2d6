/* The lines of blame that come from traces. */
#pragma once

#include "reporter/render/report.h"

/* Adds them to the row, or the one line that says why there are none. */
void rs_word_traced_blame(const rs_report *report, rs_row *row);

/* What the JSON calls a change; NULL for a runner's own part. */
const char *rs_change_name(rs_part_change change);
