/* Looks for the fastest mix of choices for one pass of the step, by timing it over and over. */
#pragma once

#include "model/cuda/tune/shortlist.h"

typedef struct {
    int first, end;     /* the nodes that a trial runs */
    const bool *open;   /* by shortlist: it is to be searched */
    double done, share; /* of the tuning's progress: at the start, and for this pass */
} rn_pass_search;

/* Replaces the `cost_us` of the open shortlists. It gives up once the tuner is no longer searching. */
rs_status rn_descend(rn_shortlists *lists, rn_tuner *tuner, const rn_pass_search *pass, rs_error *err);
