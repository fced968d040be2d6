/* A baseline cannot tell a small loss from a slower day. Live pairs against the commit that it was recorded at can. */
#pragma once

#include "reporter/measure/compare_flags.h"

/* The flags for those pairs, with the strings that they point to. */
typedef struct {
    bool possible;
    rs_compare_flags flags;
    char *commits[RS_N_ROLES];
} rs_settlement;

/* Plans them for a comparison, measured with `flags`, that leans to a loss within a slack which nobody chose. Where
 * they cannot stand in for the baseline, a note in the comparison says why. Free the plan whatever the outcome. */
rs_status rs_settlement_plan(rs_settlement *plan, rs_comparison *comparison, const rs_compare_flags *flags,
                             rs_error *err);
void rs_settlement_free(rs_settlement *plan);
