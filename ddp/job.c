#include "ddp/job.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "ddp/launch.h"

enum { MAX_BUCKET_BUFFERS = 2 };

static const double TUNING_S = 1800;

/* An engine's error is most often the echo of a lost rank, which the control channel names within this time. */
static const double ECHO_S = 0.5;

#define SHARE_ADVICE "start fewer ranks, or pass --share-gpu, which tests correctness but not speed"

static bool on_gpu(const rn_backend *backend) { return backend == &rn_cuda_backend; }

/* Whatever the cause of a failure, the device is freed from waiting for the other ranks. */
static rs_status settle(rn_job *job, rs_status status, rs_error *err) {
    if (status == RS_OK) return RS_OK;
    status = rn_control_fail(job->control, status, ECHO_S, err);
    if (job->comm) job->comm->engine->abort(job->comm);
    return status;
}

static rs_status start_on(rn_job *job, const rn_call *calls, int count, void *stream, rs_error *err) {
    rs_status status = rn_control_check(job->control, false, err);
    rn_control_block(job->control, job->deadlines.rank_s);
    if (status == RS_OK) status = job->comm->engine->start(job->comm, calls, count, stream, err);
    rn_control_unblock(job->control);
    return settle(job, status, err);
}

static rs_status peers_poll(void *context, double waited_s, rs_error *err) {
    rn_job *job = context;
    rs_status status = rn_control_check(job->control, waited_s > job->deadlines.rank_s, err);
    if (status == RS_OK) status = job->comm->engine->progress(job->comm, err);
    return settle(job, status, err);
}

static rn_call in_place(rn_call_kind kind, rn_buffer buffer) {
    return (rn_call){kind, .send = buffer.data, .receive = buffer.data, .count = buffer.count, .dtype = buffer.dtype};
}

static rs_status peers_all_reduce(void *job, const rn_buffer *buffers, int count, void *stream, rs_error *err) {
    rn_call calls[MAX_BUCKET_BUFFERS];
    RS_ASSERT(count <= MAX_BUCKET_BUFFERS);
    for (int i = 0; i < count; i++) calls[i] = in_place(RN_CALL_ALL_REDUCE, buffers[i]);
    return start_on(job, calls, count, stream, err);
}

static rs_status peers_broadcast(void *job, rn_buffer buffer, void *stream, rs_error *err) {
    rn_call call = in_place(RN_CALL_BROADCAST, buffer);
    return start_on(job, &call, 1, stream, err);
}

static rs_status peers_finish(void *job, rs_error *err) { return rn_job_finish(job, err); }

static rs_status peers_share(void *context, void *bytes, size_t size, rs_error *err) {
    rn_job *job = context;
    return settle(job, rn_control_share(job->control, bytes, size, TUNING_S + job->deadlines.rank_s, err), err);
}

rs_status rn_job_start(rn_job *job, const rn_call *calls, int count, rs_error *err) {
    return start_on(job, calls, count, job->comm->stream, err);
}

rs_status rn_job_finish(rn_job *job, rs_error *err) {
    for (double began = rs_now_s();; sched_yield()) {
        bool ended;
        RS_TRY(peers_poll(job, rs_now_s() - began, err));
        RS_TRY(settle(job, job->comm->engine->test(&ended, job->comm, err), err));
        if (ended) return RS_OK;
    }
}

rs_status rn_job_share(rn_job *job, void *bytes, size_t size, rs_error *err) {
    return settle(job, rn_control_share(job->control, bytes, size, job->deadlines.rank_s, err), err);
}

rs_status rn_job_gather(rn_job *job, void *all, size_t size, rs_error *err) {
    return settle(job, rn_control_gather(job->control, all, size, job->deadlines.rank_s, err), err);
}

rs_status rn_job_barrier(rn_job *job, rs_error *err) {
    char all[RN_MAX_RANKS] = {0};
    return rn_job_gather(job, all, 1, err);
}

rs_status rn_job_await_rank_zero(rn_job *job, rs_error *err) { return peers_share(job, &(char){0}, 1, err); }

rs_status rn_job_maximum(rn_job *job, double *values, size_t count, rs_error *err) {
    double *all = calloc(job->size * count, sizeof *all);
    if (!all) return rs_fail_memory(err);
    memcpy(all + job->rank * count, values, count * sizeof *all);
    rs_status status = rn_job_gather(job, all, count * sizeof *all, err);
    for (size_t i = 0; i < job->size * count; i++)
        if (all[i] > values[i % count]) values[i % count] = all[i];
    free(all);
    return status;
}

rs_status rn_job_describe(const rn_job *job, json_t **environment, rs_error *err) {
    const rn_comm *comm = job->comm;
    RS_TRY(rs_json_put(environment, comm->engine->name, rs_json_string(comm->version), err));
    return *comm->features ? rs_json_put(environment, "nccl_features", rs_json_string(comm->features), err) : RS_OK;
}

static rs_status find_engine(const rn_engine **out, const rn_backend *backend, rs_error *err) {
    return on_gpu(backend) ? rn_nccl_engine(out, err) : rn_mpi_engine(out, err);
}

rs_status rn_job_check_node(const rn_backend *backend, int world, const rn_job_options *options, rs_error *err) {
    rn_device_info info;
    RS_TRY(backend->describe(&info, NULL, 0, err));
    if (on_gpu(backend) && world > info.count && !options->share_gpu)
        return rs_fail(err, RS_INVALID, "%d ranks need %d GPUs, but %d %s visible; " SHARE_ADVICE, world, world,
                       info.count, info.count == 1 ? "is" : "are");
    const rn_engine *engine;
    return find_engine(&engine, backend, err);
}

static rs_status find_shared_gpu(rn_job *job, const rn_device_info *all, bool allowed, rs_error *err) {
    for (int a = 0; a < job->size; a++) {
        for (int b = 0; b < a; b++) {
            if (strcmp(all[a].uuid, all[b].uuid) != 0) continue;
            job->shared_gpu = true;
            if (allowed) return RS_OK;
            return rs_fail(err, RS_INVALID,
                           "ranks %d and %d would both use %s, as they outnumber the GPUs; " SHARE_ADVICE, b, a,
                           all[a].uuid);
        }
    }
    return RS_OK;
}

/* Some launchers show each rank all of the node's GPUs and some only its own, so identities are compared, not counts.
 */
static rs_status take_gpu(rn_job *job, const rn_place *place, const rn_backend *backend, bool may_share,
                          rs_error *err) {
    rn_device_info *all = calloc(job->size, sizeof *all);
    if (!all) return rs_fail_memory(err);
    rs_status status;
    rn_device_info *own = &all[job->rank];
    RS_CHECK(backend->describe(own, NULL, 0, err));
    job->device = place->local_rank % own->count;
    RS_CHECK(backend->describe(own, NULL, job->device, err));
    RS_CHECK(rn_control_gather(job->control, all, sizeof *all, job->deadlines.join_s, err));
    status = find_shared_gpu(job, all, may_share, err);
done:
    free(all);
    return status;
}

static rs_status open_comm(rn_job *job, const rn_place *place, const rn_backend *backend, rs_error *err) {
    const rn_engine *engine;
    RS_TRY(find_engine(&engine, backend, err));
    rn_comm_spec spec = {.place = place, .device = job->device, .shared_gpu = job->shared_gpu};
    if (engine->load) RS_TRY(engine->load(&spec, err));
    RS_TRY(rn_control_share(job->control, spec.id, sizeof spec.id, job->deadlines.join_s, err));
    rn_control_block(job->control, job->deadlines.join_s);
    rs_status status = engine->open(&job->comm, &spec, err);
    rn_control_unblock(job->control);
    return settle(job, status, err);
}

static rs_status meet(rn_job *job, const rn_place *place, const rn_backend *backend, const json_t *settings,
                      const rn_job_options *options, rs_error *err) {
    json_t *all = json_pack("{s:s, s:s, s:b}", "version", RELSPEED_VERSION, "device", backend->name, "share-gpu",
                            options->share_gpu);
    rs_status status = json_object_update_missing(all, (json_t *)settings)
                           ? rs_fail_memory(err)
                           : rn_control_open(&job->control, place, all, options->deadlines, err);
    json_decref(all);
    return status;
}

rs_status rn_job_join(rn_job **out, const rn_place *place, const rn_backend *backend, const json_t *settings,
                      const rn_job_options *options, rs_error *err) {
    if (!on_gpu(backend) && !place->starts_mpi)
        return rs_fail(
            err, RS_UNSUPPORTED,
            "ranks on CPUs talk through MPI, which cannot start from %s; run rn50 by itself with --world %d, "
            "or under mpirun -n %d",
            place->launcher, place->size, place->size);
    rn_launch_check_in();
    rn_job *job = malloc(sizeof *job);
    if (!job) return rs_fail_memory(err);
    *job = (rn_job){.rank = place->rank, .size = place->size, .deadlines = options->deadlines};
    job->peers = (rn_peers){.context = job,
                            .rank = job->rank,
                            .all_reduce = peers_all_reduce,
                            .broadcast = peers_broadcast,
                            .finish = peers_finish,
                            .poll = peers_poll,
                            .share = peers_share};
    rs_status status = meet(job, place, backend, settings, options, err);
    if (status == RS_OK && on_gpu(backend)) status = take_gpu(job, place, backend, options->share_gpu, err);
    if (status == RS_OK) status = open_comm(job, place, backend, err);
    if (status != RS_OK) return rn_job_leave(job, status, err);
    *out = job;
    return RS_OK;
}

rs_status rn_job_leave(rn_job *job, rs_status status, rs_error *err) {
    if (!job) return status;
    if (job->control)
        status = status == RS_OK ? rn_job_barrier(job, err) : rn_control_fail(job->control, status, 0, err);
    if (job->comm) {
        if (status != RS_OK) job->comm->engine->abort(job->comm);
        rn_control_block(job->control, job->deadlines.rank_s);
        job->comm->engine->close(job->comm);
    }
    rn_control_close(job->control);
    free(job);
    return status;
}
