/* Keeps a large comparison small, in memory and in its file. A side's first runs stay whole. Once they add up to much,
 * a further run keeps of each case only its figures, unless it says something that the first run does not. */
#pragma once

#include "reporter/judge/comparison.h"

/* Call it after adding a run to the side. */
rs_status rs_condense_last_run(rs_side *side, rs_error *err);
