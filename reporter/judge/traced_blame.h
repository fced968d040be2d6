/* Blame from traces: the kernels, copies and synchronisations that explain a loss, or else the host. */
#pragma once

#include "reporter/judge/judgement.h"

/* Fills in the blame for a loss in `test`, or why there is none, if the case was traced. `blame.side` must be set. */
void rs_find_traced_blame(rs_judgement *judgement, rs_judged_case *judged, const rs_test *test);
