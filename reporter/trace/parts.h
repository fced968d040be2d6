/* A case's steps, boiled down to what is stored and judged: the GPU's busy time in each, and its parts.
 *
 * The case's samples are busy times in ms, added over all GPUs. Its metrics are "gpus", and "step_ms", which is how
 * long a traced step took. A part is a kernel, a direction of copy, the memsets or a kind of synchronisation, in the
 * order of their first launch. Its time and its metrics "launches" and "bytes" are those of one step. Its other
 * metrics describe one launch. A synchronisation's time is how long the GPU stood idle from then until the next. */
#pragma once

#include "base/result.h"
#include "reporter/trace/steps.h"

#define RS_KIND_KERNEL "kernel"
#define RS_KIND_COPY "copy"
#define RS_KIND_MEMSET "memset"
#define RS_KIND_WAIT "synchronisation"

/* Fills an empty case from the steps of each process that took part. The first of them sets the pace. */
rs_status rs_trace_parts(rs_case *out, rs_pool *pool, const rs_steps *processes, size_t n_processes, rs_error *err);

/* The name of the part that an op belongs to. */
const char *rs_part_name(rs_pool *pool, const rs_process_trace *process, const rs_trace_op *op);
