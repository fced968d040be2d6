/* Runs a graph's nodes with given kernels: one at a time, or the whole step captured as a CUDA graph. A plan has one
 * launcher, and so has the timer that serves the tuner. */
#pragma once

#include "model/backend.h"
#include "model/cuda/kernel.h"
#include "model/cuda/status.h"

/* Starts zeroed. Nodes are numbered as the site numbers them. */
typedef struct {
    const rn_site *site;
    const rn_peers *peers;            /* NULL: collectives are left out */
    struct rn_persistent *persistent; /* unless NULL, it stands in for the kernels of the nodes that it runs */
    cudaStream_t streams[RN_STREAM_COUNT];
    void *workspaces[RN_STREAM_COUNT];
    size_t workspace_bytes[RN_STREAM_COUNT];
    struct rn_launch *launches;        /* by node */
    struct rn_built_kernel *built[64]; /* every kernel that was ever bound, in chains by its problem's hash */
    cudaEvent_t start, ends[RN_STREAM_COUNT];
} rn_launcher;

/* Close the launcher whether or not this succeeds. */
rs_status rn_launcher_open(rn_launcher *launcher, const rn_site *site, const rn_peers *peers, rs_error *err);
void rn_launcher_close(rn_launcher *launcher);

/* Gives each node its kernel from `choices`. A kernel that is new is enqueued once, which overwrites tensors: libraries
 * load code at first use, and a capture cannot hold that. Steps that were captured before must not be launched again.
 */
rs_status rn_launcher_bind(rn_launcher *launcher, const rn_candidate *choices, rs_error *err);

/* The kernel that a node is bound to; NULL for a collective. */
const rn_candidate *rn_launcher_choice(const rn_launcher *launcher, int index);

/* Runs one node in the main stream, and blocks. */
rs_status rn_launcher_run(rn_launcher *launcher, int index, rs_error *err);

/* Blocks until the main stream is empty. */
rs_status rn_launcher_wait(rn_launcher *launcher, rs_error *err);

/* Is shown the CUDA graph so far after each node of the step went into it. */
typedef rs_status (*rn_capture_observer)(void *context, cudaGraph_t so_far, int index, rs_error *err);

typedef struct {
    int first, end;               /* nodes of the step */
    rn_capture_observer observer; /* may be NULL */
    void *context;
} rn_capture;

/* Records the nodes, with their streams, as one CUDA graph, which the caller destroys. */
rs_status rn_launcher_capture(cudaGraphExec_t *out, rn_launcher *launcher, rn_capture capture, rs_error *err);

/* Runs a captured step, and blocks. */
rs_status rn_launcher_replay(rn_launcher *launcher, cudaGraphExec_t step, rs_error *err);
