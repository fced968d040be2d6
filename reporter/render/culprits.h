/* The lines of blame, from traces or from a runner's own parts. */
#pragma once

#include "reporter/render/report.h"

/* Adds them to the row, or the one line that says why there are none. */
void rs_word_blame(const rs_report *report, rs_row *row);

/* "layer3.0.conv2 wgrad", and ", engine 47 became engine 12" or nothing. */
const char *rs_word_part(const rs_report *report, const rs_culprit *part);
const char *rs_word_kernel_change(const rs_report *report, const rs_culprit *part);

/* What the JSON calls a change; NULL for a runner's own part. */
const char *rs_change_name(rs_part_change change);
