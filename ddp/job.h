/* One rank's part in a job: its device, its communicator, and a deadline on every wait. Once any rank has failed, every
 * call in every rank returns that failure. All ranks must make the same calls in the same order. */
#pragma once

#include "ddp/control.h"
#include "ddp/engine.h"
#include "model/backend.h"

typedef struct {
    rn_deadlines deadlines;
    bool share_gpu; /* ranks may outnumber the GPUs */
} rn_job_options;

/* Read-only outside job.c. */
typedef struct {
    int rank, size;
    int device;      /* the back end's index of this rank's device */
    bool shared_gpu; /* some two ranks of the job use one GPU */
    rn_comm *comm;
    rn_peers peers; /* for this rank's plans */
    rn_control *control;
    rn_deadlines deadlines;
} rn_job;

/* Fails as rn_job_join would if `world` ranks were started on this node: call it before starting them. */
rs_status rn_job_check_node(const rn_backend *backend, int world, const rn_job_options *options, rs_error *err);

/* Meets the other ranks, which must give equal `settings`, takes a device and opens the communicator. */
rs_status rn_job_join(rn_job **out, const rn_place *place, const rn_backend *backend, const json_t *settings,
                      const rn_job_options *options, rs_error *err);

/* Ends this rank's part with the `status` of its work, and returns the job's. After success it waits for the other
 * ranks; a failure ends them too. Destroy all plans first. Accepts NULL. */
rs_status rn_job_leave(rn_job *job, rs_status status, rs_error *err);

/* Starts a group of calls on the communicator's own stream; waits for the oldest such group. */
rs_status rn_job_start(rn_job *job, const rn_call *calls, int count, rs_error *err);
rs_status rn_job_finish(rn_job *job, rs_error *err);

/* These go through the control channel, so they hold whatever a collective did. */
rs_status rn_job_barrier(rn_job *job, rs_error *err);
/* Waits for work that rank 0 does alone, which may take minutes as long as it shows signs of life. */
rs_status rn_job_await_rank_zero(rn_job *job, rs_error *err);
/* Gives every rank the bytes of rank 0. */
rs_status rn_job_share(rn_job *job, void *bytes, size_t size, rs_error *err);
/* `all` has `size` bytes for each rank, of which the caller has filled its own. */
rs_status rn_job_gather(rn_job *job, void *all, size_t size, rs_error *err);
/* Replaces each value by the largest that any rank has there. */
rs_status rn_job_maximum(rn_job *job, double *values, size_t count, rs_error *err);

/* Adds the library's version and features to a result's environment. */
rs_status rn_job_describe(const rn_job *job, json_t **environment, rs_error *err);
