/* Chooses a node's kernel from the times in the cache, measuring only those that are missing. */
#pragma once

#include "model/backend.h"
#include "model/cuda/tuning/stopwatch.h"

enum { RN_PROBLEM_BYTES = 160 };

/* Names all that a kernel's choice may depend on, in a form that can be a file's name. */
void rn_problem_name(char out[RN_PROBLEM_BYTES], const rn_task *task);

typedef struct {
    const rn_plan_options *options;
    rn_stopwatch watch; /* the caller closes it */
    bool measured;      /* anything, so far */
    bool reached;       /* some node had as many candidates as options->candidate asks for */
} rn_tuner;

/* May overwrite the task's outputs. */
rs_status rn_tuner_choose(rn_candidate *chosen, rn_tuner *tuner, const rn_task *task, rs_error *err);

/* For a node and the one that it feeds. The first takes a batch norm's sums, or does a convolution whole, if the two
 * are then faster, and always when a test asks for candidates by their place. */
rs_status rn_tuner_choose_pair(rn_candidate *feeder, rn_candidate *fed, rn_tuner *tuner, const rn_task *task,
                               rs_error *err);
