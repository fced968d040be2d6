/* What the tuner picks among. */
#pragma once

#include "model/cuda/kernel.h"
#include "model/cuda/tune/race.h"

/* The candidates for a node and for the one that it feeds, if any. */
typedef struct {
    rn_candidate candidates[2];
    double cost_us; /* NAN if it had no rival, and so was not timed */
} rn_choice;

/* The cheapest first. */
typedef struct {
    int count;
    rn_choice items[RN_MAX_ENTRANTS];
} rn_shortlist;
