/* One pair's runs. In a long suite, the two runs of a case would lie minutes apart, and the machine may have changed
 * in between. So the sides take turns on batches of a few cases, if their runners honour RELSPEED_CASES. */
#pragma once

#include "reporter/measure/session.h"

typedef struct {
    rs_role order[RS_N_ROLES];
    size_t n_sides;
    rs_outcome outcomes[RS_N_ROLES]; /* in that order, each with the cases of all its batches */
} rs_round;

/* Runs one side once, for the cases that the head calls `wanted`; for all if there are none. */
rs_status rs_round_run_side(rs_outcome *out, rs_session *session, rs_role role, rs_run_purpose purpose,
                            rs_text_list wanted, rs_error *err);

/* Finds how many of `cases` a batch should hold, once the sides have run them all in `run_s` seconds each. Gives 0 if
 * they should run whole. A long suite costs one more untimed run a side, of a single case. */
rs_status rs_round_plan_batches(size_t *batch_size, rs_session *session, rs_text_list cases, double run_s,
                                rs_error *err);

/* Fills in the outcomes. Free them whatever the status. */
rs_status rs_round_run(rs_round *round, rs_session *session, rs_text_list wanted, rs_error *err);
/* The same in batches. It stops, and `*complete` is false, once a runner leaves out a case that it was asked for. */
rs_status rs_round_run_batches(rs_round *round, bool *complete, rs_session *session, rs_text_list cases,
                               size_t batch_size, rs_error *err);
void rs_round_free_outcomes(rs_round *round);
