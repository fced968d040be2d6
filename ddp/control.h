/* The control channel: a link from each rank to rank 0, apart from the collectives' own transport, and a thread in each
 * rank that watches it. NCCL and MPI only wait when a rank is missing; this finds out which one, and tells all.
 *
 * The first fault stands for good, and every later call returns it. A main thread that is stuck in a library cannot
 * return it: so if the channel is still open three seconds after a fault, the watching thread reports the fault itself
 * and ends the process with status 2. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "ddp/place.h"

typedef struct rn_control rn_control;

typedef struct {
    double join_s; /* for all ranks to arrive */
    double rank_s; /* for a rank that has fallen silent, or keeps the others waiting */
} rn_deadlines;

/* Meets the other ranks (see rn_rendezvous) and starts watching them. */
rs_status rn_control_open(rn_control **out, const rn_place *place, json_t *settings, rn_deadlines deadlines,
                          rs_error *err);
/* Parts from the other ranks, who take a process that ends without this for lost. Accepts NULL. */
void rn_control_close(rn_control *control);

/* Call it throughout a wait for other ranks; it takes no lock. `overdue` starts the search for the rank to blame. */
rs_status rn_control_check(rn_control *control, bool overdue, rs_error *err);
/* Bracket a library call that may block on other ranks. */
void rn_control_block(rn_control *control, double limit_s);
void rn_control_unblock(rn_control *control);

/* Ends the job because of the failure in `err`, which is replaced by the job's fault. Where the failure may only be the
 * echo of another rank's, `patience_s` gives that news time to arrive first. */
rs_status rn_control_fail(rn_control *control, rs_status status, double patience_s, rs_error *err);

/* Small exchanges of host memory, which every rank must make in the same order. Both block. */
rs_status rn_control_share(rn_control *control, void *bytes, size_t size, double limit_s, rs_error *err);
/* `all` has `size` bytes for each rank, of which the caller has filled its own. */
rs_status rn_control_gather(rn_control *control, void *all, size_t size, double limit_s, rs_error *err);
