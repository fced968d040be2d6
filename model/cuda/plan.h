/* A graph made ready on one GPU. Shared by the files of the CUDA back end only. */
#pragma once

#include "model/backend.h"
#include "model/cuda/kernel.h"

typedef struct {
    rn_plan base;
    const rn_peers *peers;
    rn_gpu gpu;
    rn_handles handles;
    char *arena;
    cudaStream_t streams[RN_STREAM_COUNT];
    void *workspaces[RN_STREAM_COUNT];
    size_t workspace_bytes[RN_STREAM_COUNT];
    rn_kernel *kernels; /* one for each distinct problem */
    int n_kernels;
    const rn_kernel *setup_kernels[RN_MAX_NODES], *step_kernels[RN_MAX_NODES]; /* NULL for a collective */
    cudaGraphExec_t replay;
    bool without_collectives; /* while rank 0 times steps on its own */
} rn_cuda_plan;

static inline rn_task rn_cuda_task(rn_cuda_plan *plan, const rn_node *node) {
    return (rn_task){plan->base.graph, node, plan->arena, &plan->gpu, .handles = &plan->handles};
}

/* select.c: gives every node its kernel. Overwrites the arena, and may leave workspaces that are too large. */
rs_status rn_cuda_select_kernels(rn_cuda_plan *plan, const rn_plan_options *options, rs_error *err);

/* capture.c: enqueues a node of the setup or the step. */
rs_status rn_cuda_enqueue(rn_cuda_plan *plan, const rn_node *node, cudaStream_t stream, bool chained, rs_error *err);

/* Is shown the CUDA graph so far after each node of the step went into it. */
typedef rs_status (*rn_capture_observer)(void *context, cudaGraph_t so_far, int node, rs_error *err);

/* capture.c: records the step, with its streams, as one CUDA graph. `observer` may be NULL. */
rs_status rn_cuda_capture(cudaGraphExec_t *out, rn_cuda_plan *plan, rn_capture_observer observer, void *context,
                          rs_error *err);

/* plan.c: makes each stream's workspace large enough for its kernels. That may move it. */
rs_status rn_cuda_grow_workspaces(rn_cuda_plan *plan, rs_error *err);

/* plan.c: runs the step's collectives, or all its other nodes. Libraries load code and open connections at first use,
 * which a capture cannot hold. */
rs_status rn_cuda_run_once(rn_cuda_plan *plan, bool collectives, rs_error *err);

/* plan.c: blocks until the main stream is empty. */
rs_status rn_cuda_wait(rn_cuda_plan *plan, rs_error *err);

/* trace.c: the back end's `trace`. */
rs_status rn_cuda_trace(rn_span *spans, rn_plan *base, int steps, rs_error *err);
