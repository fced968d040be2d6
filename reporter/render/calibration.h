/* Prints what a build measured against itself says of a machine: each case's noise, and thresholds to paste. */
#pragma once

#include <stdio.h>

#include "reporter/judge/judge.h"

/* As text or as JSON. Refuses a judgement in which no case has two pairs. */
rs_status rs_render_calibration(FILE *out, const rs_judgement *judgement, bool as_json, rs_error *err);
