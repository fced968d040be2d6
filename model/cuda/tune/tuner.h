/* Ranks a node's kernels by the times in the cache, measuring only those that are missing. */
#pragma once

#include "model/backend.h"
#include "model/cuda/tune/choice.h"
#include "model/cuda/tune/stopwatch.h"

enum { RN_PROBLEM_BYTES = 160 };

/* Names all that a kernel's choice may depend on, in a form that can be a file's name. */
void rn_problem_name(char out[RN_PROBLEM_BYTES], const rn_task *task);

typedef struct {
    const rn_plan_options *options;
    rn_stopwatch watch; /* the caller closes it */
    bool measured;      /* anything, so far */
    bool reached;       /* some node had as many candidates as options->candidate asks for */
} rn_tuner;

/* Leaves at least one choice, and may overwrite the task's outputs. A node that feeds another is ranked with it. It
 * may take a batch norm's sums, or do a convolution whole, and must when a test asks for candidates by their place. */
rs_status rn_tuner_list(rn_shortlist *list, rn_tuner *tuner, const rn_task *task, rs_error *err);
