/* The lines of a process's files, as tracer/format.h describes them, in the order that they were written.
 * Private to this folder: rs_trace_add_process puts them together. */
#pragma once

#include "base/json.h"
#include "reporter/trace/process_trace.h"

typedef struct {
    uint32_t call;
    bool launches; /* a kernel or a graph */
    bool has_work;
    int64_t start_ns;
} rs_trace_call;

/* Starts zeroed, but for `process`. */
typedef struct {
    rs_process_trace *process; /* gets the names, ops, ranges and problem */
    rs_trace_call *calls;
    size_t n_calls;
    rs_trace_range *timed; /* from one CUDA event to another */
    size_t n_timed;
    int64_t flushed_ns;
    bool exited, lost_beginning;
    /* Private: */
    size_t n_files;
    json_t *names;      /* text to its index in the process */
    json_t *file_names; /* those indices, by the present file's numbers */
    json_t *events;     /* handle to the time of its last recording */
} rs_recording;

/* Reads the next file, and overwrites its text. A last line without its end is left out. */
rs_status rs_recording_read(rs_recording *recording, char *text, rs_error *err);
void rs_recording_free(rs_recording *recording);
