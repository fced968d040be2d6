/* Cases of several ranks in a run of `bench`: the process that the user started has ranks run them, and takes their
 * results into its own. */
#pragma once

#include "base/result.h"
#include "bench/cases.h"

/* What a run of `bench` gathers. */
typedef struct {
    rs_result result;
    rs_text text;   /* for stdout */
    json_t *events; /* for --trace */
} rn_findings;

/* Runs the suite's cases of `world` ranks, which `findings` already has, empty. If the ranks fail, these cases get
 * their error. */
rs_status rn_delegate(rn_findings *findings, const rn_session *session, const rn_suite *suite, int world,
                      rs_error *err);

/* The other end, in rank 0. */
rs_status rn_delegate_answer(const rn_findings *findings, rs_error *err);
