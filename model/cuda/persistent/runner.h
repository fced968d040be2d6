/* The persistent kernel on one GPU: its memory, and launching it in place of a run of the step's nodes. */
#pragma once

#include "model/backend.h"
#include "model/cuda/kernel.h"
#include "model/cuda/persistent/layers.h"

/* Starts zeroed. */
typedef struct rn_persistent {
    const rn_site *site;
    rn_layers layers;
    char *mailboxes;  /* the start of its one allocation */
    uint64_t *stamps; /* what `arguments` takes to time the layers */
    size_t bytes;
    rn_launch_arguments arguments;
} rn_persistent;

/* RS_UNSUPPORTED if the kernel cannot run this step, or cannot have all its blocks resident on this GPU. Close it
 * whether or not this succeeds. */
rs_status rn_persistent_open(rn_persistent *persistent, const rn_site *site, rs_error *err);
void rn_persistent_close(rn_persistent *persistent);

/* Whether the kernel does that node's work. Accepts NULL. */
static inline bool rn_persistent_runs(const rn_persistent *persistent, int index) {
    return persistent && index >= persistent->layers.first &&
           index < persistent->layers.first + persistent->layers.count;
}

/* Enqueues the kernel for its first node, and nothing for the others. */
rs_status rn_persistent_enqueue(const rn_persistent *persistent, int index, const rn_queue *queue, rs_error *err);

/* Enqueues a copy of what the last launch computed for a node into the node's own tensor, which a step leaves alone. */
rs_status rn_persistent_reveal(const rn_persistent *persistent, int index, const rn_queue *queue, rs_error *err);

/* After a launch with stamps, divides its span among its nodes. `spans` has one for each node of the step. */
rs_status rn_persistent_divide(rn_span *spans, const rn_persistent *persistent, rs_error *err);
