/* Times one candidate the way a step runs it: inside a graph, behind another kernel. */
#pragma once

#include "model/cuda/kernel.h"
#include "model/cuda/status.h"

enum { RN_STOPWATCH_REPLAYS = 2 };

/* Starts zeroed, and sets itself up when first used. */
typedef struct {
    cudaStream_t stream;
    cudaEvent_t marks[RN_STOPWATCH_REPLAYS + 1];
    void *workspace;
    size_t workspace_bytes;
} rn_stopwatch;

/* Overwrites the task's outputs. `*time_us` is INFINITY for a candidate that turns out not to run. */
rs_status rn_stopwatch_time(double *time_us, rn_stopwatch *watch, const rn_candidate *candidate, const rn_task *task,
                            rs_error *err);
void rn_stopwatch_close(rn_stopwatch *watch);
