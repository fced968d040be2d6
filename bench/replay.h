/* Looks for races: one step, run again and again from one state, must always give the same bits. */
#pragma once

#include "model/backend.h"

typedef struct {
    int differing;           /* replays that differ from the first run */
    const rn_tensor *tensor; /* where the first of them does */
} rn_replay_outcome;

/* Runs the step once and then `replays` times more, and leaves the plan in the state that it had before. */
rs_status rn_replay(rn_replay_outcome *outcome, rn_plan *plan, int replays, rs_error *err);
