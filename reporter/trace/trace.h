/* A trace: what the tracer recorded in the processes of one run. */
#pragma once

#include "base/error.h"
#include "reporter/trace/process_trace.h"

/* Starts zeroed. */
typedef struct {
    rs_process_trace *processes;
    size_t n_processes;
} rs_trace;

/* Adds a process from the text of its files, of which `older` may be NULL. It overwrites both. */
rs_status rs_trace_add_process(rs_trace *trace, char *older, char *newer, rs_error *err);
void rs_trace_free(rs_trace *trace);

bool rs_trace_uses_cuda(const rs_trace *trace);

/* The index of the first op that was launched at or after a time. */
size_t rs_trace_op_at(const rs_process_trace *process, int64_t time_ns);
