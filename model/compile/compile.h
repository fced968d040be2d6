/* The compiler: turns any network's forward pass into a whole step for one target. */
#pragma once

#include "model/graph/graph.h"

/* What a kind of device wants of a graph beyond the ops that every back end runs. */
typedef struct {
    /* Merges nodes and forms groups that the target has kernels for. It runs after the backward pass has been added,
     * and may add as many tensors as the step has nodes. */
    void (*lower)(rn_graph *graph);
    /* Its forward kernels read the images as they are: see pack.c. */
    bool reads_plain_images;
} rn_target;

/* How ranks share a training step. All zeros is one rank. */
typedef struct {
    int world;
    bool even_alone;      /* one rank takes the data-parallel step too, collectives and all */
    size_t bucket_bytes;  /* a bucket closes once its filters reach this size as float32; 0: the default */
    bool bf16_gradients;  /* filters' gradients travel as bf16 rather than float32 */
    bool local_buffers;   /* running statistics are not broadcast before each forward pass */
    bool blocking_reduce; /* all-reduces run in the main stream */
    bool blocking_broadcast;
} rn_sharing;

/* The size of the step's communicator; 0 for a plain step, which has none. */
static inline int rn_sharing_ranks(const rn_sharing *sharing) {
    return sharing->world > 1 ? sharing->world : sharing->even_alone;
}

typedef struct {
    const rn_target *target; /* NULL: the graph runs on every back end */
    bool no_fusion;          /* every op stays a node of its own, whatever the target */
    bool train;              /* adds the loss, the backward pass and SGD */
    float lr, momentum;
    rn_sharing sharing;
} rn_compile_options;

/* Rewrites `graph`, and gives each tensor its offset and each node its waits. */
rs_status rn_compile(rn_graph *graph, const rn_compile_options *options, rs_error *err);
