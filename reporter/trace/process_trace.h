/* What the tracer recorded in one process. All times are nanoseconds on one clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { RS_OP_KERNEL, RS_OP_COPY, RS_OP_MEMSET, RS_OP_WAIT } rs_op_kind;

/* Work of the GPU, or a wait of the host for it. */
typedef struct {
    int64_t launch_ns; /* when the host asked for it */
    int64_t start_ns, end_ns;
    int64_t busy_ns; /* its time, less what overlaps earlier work of its GPU; so these add up to the GPU's busy time */
    int64_t own_ns;  /* the same within its stream, where a kernel that starts early only waits for the one before */
    uint64_t bytes;  /* of a copy or a memset */
    uint32_t name;   /* an index into the process's names */
    uint32_t call;   /* the nodes of a graph share theirs */
    uint32_t device, stream;
    uint32_t registers, local_bytes, shared_bytes, grid[3], block[3];
    uint8_t kind;
    bool timed; /* it lies between two CUDA events whose distance the program asked for */
} rs_trace_op;

typedef enum { RS_RANGE_MARK, RS_RANGE_NVTX, RS_RANGE_LIBRARY } rs_range_kind;

typedef struct {
    rs_range_kind kind;
    uint32_t name;
    int64_t start_ns, end_ns;
    size_t n_steps; /* of a mark */
} rs_trace_range;

typedef struct {
    char **names;
    size_t n_names;
    rs_trace_op *ops; /* in the order of their launches */
    size_t n_ops;
    rs_trace_range *ranges; /* by their start */
    size_t n_ranges;
    char *problem; /* why the tracer could not do its work, or NULL */
    bool uses_cuda;
    bool cut_short;            /* it used CUDA, and ended without finishing its trace */
    int64_t from_ns, until_ns; /* all that it launched between these is in `ops` */
    int64_t last_seen_ns;
} rs_process_trace;
