/* Steps: the spans of a trace that one figure of a case stands for. docs/blame.md explains how they are found. */
#pragma once

#include "reporter/judge/pool.h"
#include "reporter/trace/trace.h"

/* More than this many steps of a case tell nothing new. */
enum { RS_MAX_STEPS = 500 };

/* It holds the ops that were launched from its start until its end, whenever they ran. */
typedef struct {
    int64_t start_ns, end_ns;
    size_t n_steps; /* above 1 where a mark covers several */
} rs_span;

typedef struct {
    const rs_process_trace *process;
    rs_span *spans; /* in order of time */
    size_t count;
    bool timed_only; /* the runner times with CUDA events, and what lies outside them does not count */
} rs_steps;

/* Appends a span. */
void rs_steps_add(rs_steps *steps, rs_pool *pool, rs_span span);

/* The ops of one span, for a loop of the form `for (op = ops.first; op < ops.end; op++)`. */
typedef struct {
    const rs_trace_op *first, *end;
} rs_span_ops;

rs_span_ops rs_steps_ops(const rs_steps *steps, size_t index);

static inline bool rs_steps_count_op(const rs_steps *steps, const rs_trace_op *op) {
    return op->timed || !steps->timed_only;
}

/* What the GPUs did for one span. */
typedef struct {
    size_t n_ops, n_timed, n_devices;
    double busy_ms;
    int64_t start_ns, end_ns; /* of the first and the last work */
} rs_span_work;

rs_span_work rs_steps_work(const rs_steps *steps, size_t index);

/* From the first work of one span to that of the next; NAN unless the next one follows at once. */
double rs_steps_period_ms(const rs_steps *steps, size_t index);

/* Drops all but the last `count` spans. */
void rs_steps_keep_last(rs_steps *steps, size_t count);

/* The process's marks, or else its NVTX ranges, that bear a case's name. */
rs_steps rs_steps_named(rs_pool *pool, const rs_process_trace *process, const char *name, bool marks);
