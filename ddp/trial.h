/* Checks every element of a group of collectives, and times it. */
#pragma once

#include "ddp/job.h"

enum { RN_TRIAL_MAX_CALLS = 8 };

typedef struct {
    rn_call calls[RN_TRIAL_MAX_CALLS]; /* without buffers: the trial brings its own */
    int n_calls;
    int warmup, samples, repeats; /* a sample is the mean of `repeats` groups in a row */
} rn_trial;

/* The call whose largest buffer comes closest to `bytes` from below, which is how nccl-tests sizes one; but never
 * without elements. Its root is the last rank, so that a root that was taken for 0 shows. */
rn_call rn_trial_call(rn_call_kind kind, rn_dtype dtype, size_t bytes, int ranks);
/* The size of the largest buffer; 0 for a barrier. */
size_t rn_trial_bytes(const rn_call *call, int ranks);

/* `us` gets the slowest rank's time for each sample. `wrong` counts, on the worst rank, elements that are not exactly
 * right and bytes written past a buffer's end; or is 1 if a barrier let a rank through early. */
rs_status rn_trial_run(double *us, double *wrong, rn_job *job, const rn_trial *trial, rs_error *err);
