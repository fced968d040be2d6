/* The state from which every run of a check starts. */
#pragma once

#include "model/upload.h"

/* A well-conditioned state in which no two channels are alike, so that mixing them up shows. Destroy `*out`. */
rs_status rn_check_start_create(rn_state **out, const rn_net *net, int classes, uint64_t seed, rs_error *err);

/* Multiplies each value of each filter by a random factor within `amount` of 1. */
void rn_check_start_disturb(rn_state *state, double amount);

/* Clears the arena, so that no result of an earlier run can pass for a new one. Then writes the state, and momenta,
 * images and labels drawn from `seed`. */
rs_status rn_check_start_write(rn_plan *plan, const rn_state *state, uint64_t seed, rs_error *err);
