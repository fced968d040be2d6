/* Loops: the stretches of a process that might be a benchmark's timing loop, each cut into its turns. */
#pragma once

#include "reporter/trace/steps.h"

/* In falling order of trust. */
typedef enum {
    RS_LOOP_RANGES,  /* from one NVTX range to the next of that name */
    RS_LOOP_EXACT,   /* the same launches, grids and waits come again */
    RS_LOOP_KERNELS, /* the same kernels come again, whatever their grids and whatever else happens */
} rs_loop_kind;

typedef struct {
    rs_loop_kind kind;
    rs_steps turns;
    rs_span within; /* where it was looked for */
} rs_loop;

/* Starts zeroed. */
typedef struct {
    rs_loop *items;
    size_t count;
} rs_loops;

/* Adds the loops among what the process launched in `within`. */
void rs_find_loops(rs_loops *loops, rs_pool *pool, const rs_process_trace *process, rs_span within);
