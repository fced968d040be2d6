#include "ddp/trial.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"

/* Values and their sums stay below VALUES, where every type is exact. POISON reads as none of them in any type. */
enum { VALUES = 255, POISON = 0xff, GUARD_BYTES = 256 };

static const double BARRIER_WATCH_S = 0.02;

typedef struct {
    rn_job *job;
    rn_call calls[RN_TRIAL_MAX_CALLS];
    int n_calls;
    unsigned char *host; /* as large as any buffer with its guard */
} run;

static size_t blocks(bool one_for_each, int ranks) { return one_for_each ? ranks : 1; }

static size_t most_blocks(rn_call_kind kind, int ranks) {
    return blocks(rn_call_shape_of(kind)->sends_to_each || rn_call_shape_of(kind)->receives_from_each, ranks);
}

rn_call rn_trial_call(rn_call_kind kind, rn_dtype dtype, size_t bytes, int ranks) {
    size_t count = bytes / rn_dtype_bytes(dtype) / most_blocks(kind, ranks);
    return (rn_call){kind, .count = kind == RN_CALL_BARRIER ? 0 : count ? count : 1, .dtype = dtype, .root = ranks - 1};
}

size_t rn_trial_bytes(const rn_call *call, int ranks) {
    return call->count * rn_dtype_bytes(call->dtype) * most_blocks(call->kind, ranks);
}

/* Element `index` of what `rank` sends. With more ranks than values, they take turns to add to a sum. */
static int sent_value(const rn_call *call, int rank, int ranks, size_t index) {
    uint64_t bits = rs_random_bits(&(rs_random){index * RN_MAX_RANKS + rank});
    if (!rn_call_shape_of(call->kind)->reduces || call->reduction != RN_SUM) return (int)(bits % VALUES);
    if (ranks < VALUES) return (int)(bits % ((VALUES - 1) / ranks + 1));
    return (index + rank) % ranks < VALUES - 1 && bits % 2;
}

static int reduced_value(const rn_call *call, int ranks, size_t index) {
    int result = 0;
    for (int rank = 0; rank < ranks; rank++) {
        int value = sent_value(call, rank, ranks, index);
        result = call->reduction == RN_SUM ? result + value : value > result ? value : result;
    }
    return result;
}

static int expected_value(const rn_call *call, int rank, int ranks, size_t index) {
    const rn_call_shape *shape = rn_call_shape_of(call->kind);
    size_t source_index = index % call->count + (shape->sends_to_each ? rank * call->count : 0);
    if (shape->reduces) return reduced_value(call, ranks, source_index);
    int source = shape->receives_from_each            ? (int)(index / call->count)
                 : call->kind == RN_CALL_SEND_RECEIVE ? (rank + ranks - 1) % ranks
                                                      : call->root;
    return sent_value(call, source, ranks, source_index);
}

typedef struct {
    unsigned char bytes[VALUES][sizeof(float)];
} encoding;

static encoding encode_values(rn_dtype dtype) {
    encoding table = {0};
    for (int32_t value = 0; value < VALUES; value++) {
        float number = (float)value, narrow = 0;
        if (rn_dtype_is_float(dtype)) rn_from_float(&narrow, dtype, &number, 1);
        memcpy(table.bytes[value], dtype == RN_I32 ? (void *)&value : &narrow, sizeof narrow);
        if (dtype == RN_U8) table.bytes[value][0] = (unsigned char)value;
    }
    return table;
}

static size_t received_count(const rn_call *call, int ranks) {
    return call->count * blocks(rn_call_shape_of(call->kind)->receives_from_each, ranks);
}

static rs_status create_buffers(run *r, rn_call *call, rs_error *err) {
    rn_comm *comm = r->job->comm;
    size_t width = rn_dtype_bytes(call->dtype);
    size_t count = call->count * blocks(rn_call_shape_of(call->kind)->sends_to_each, comm->size);
    encoding table = encode_values(call->dtype);
    for (size_t i = 0; i < count; i++)
        memcpy(r->host + i * width, table.bytes[sent_value(call, comm->rank, comm->size, i)], width);
    void *send;
    RS_TRY(comm->engine->allocate(&send, count * width + GUARD_BYTES, err));
    call->send = send;
    RS_TRY(comm->engine->copy(comm, send, r->host, count * width, err));
    size_t bytes = received_count(call, comm->size) * width + GUARD_BYTES;
    RS_TRY(comm->engine->allocate(&call->receive, bytes, err));
    return comm->engine->copy(comm, call->receive, memset(r->host, POISON, bytes), bytes, err);
}

static rs_status count_wrong(double *wrong, run *r, const rn_call *call, rs_error *err) {
    rn_comm *comm = r->job->comm;
    size_t width = rn_dtype_bytes(call->dtype), count = received_count(call, comm->size);
    RS_TRY(comm->engine->copy(comm, r->host, call->receive, count * width + GUARD_BYTES, err));
    for (size_t i = 0; i < GUARD_BYTES; i++) *wrong += r->host[count * width + i] != POISON;
    if (rn_call_shape_of(call->kind)->only_root_receives && comm->rank != call->root) return RS_OK;
    encoding table = encode_values(call->dtype);
    for (size_t i = 0; i < count; i++)
        *wrong += memcmp(r->host + i * width, table.bytes[expected_value(call, comm->rank, comm->size, i)], width) != 0;
    return RS_OK;
}

/* A stream keeps groups in order, so they can queue up; MPI lets only one at a time use a buffer. */
static rs_status repeat(run *r, int count, rs_error *err) {
    for (int i = 0; i < count; i++) {
        RS_TRY(rn_job_start(r->job, r->calls, r->n_calls, err));
        if (!r->job->comm->stream || i == count - 1) RS_TRY(rn_job_finish(r->job, err));
    }
    return RS_OK;
}

/* The root stays away until all others have seen that the barrier holds them. */
static rs_status check_barrier(double *wrong, run *r, rs_error *err) {
    rn_job *job = r->job;
    bool late = job->rank == r->calls[0].root, ended = false;
    if (!late) RS_TRY(rn_job_start(job, r->calls, 1, err));
    for (double until = rs_now_s() + BARRIER_WATCH_S; !late && !ended && rs_now_s() < until;)
        RS_TRY(job->comm->engine->test(&ended, job->comm, err));
    *wrong += ended;
    RS_TRY(rn_job_barrier(job, err));
    if (late) RS_TRY(rn_job_start(job, r->calls, 1, err));
    return ended ? RS_OK : rn_job_finish(job, err);
}

static rs_status check(double *wrong, run *r, rs_error *err) {
    *wrong = 0;
    for (int i = 0; i < r->n_calls; i++) RS_TRY(create_buffers(r, &r->calls[i], err));
    RS_TRY(repeat(r, 1, err));
    for (int i = 0; i < r->n_calls; i++) RS_TRY(count_wrong(wrong, r, &r->calls[i], err));
    if (r->calls[0].kind == RN_CALL_BARRIER) RS_TRY(check_barrier(wrong, r, err));
    return rn_job_maximum(r->job, wrong, 1, err);
}

static rs_status measure(double *us, run *r, const rn_trial *trial, rs_error *err) {
    RS_TRY(repeat(r, trial->warmup, err));
    const rn_call barrier = {.kind = RN_CALL_BARRIER};
    for (int i = 0; i < trial->samples; i++) {
        RS_TRY(rn_job_start(r->job, &barrier, 1, err));
        RS_TRY(rn_job_finish(r->job, err));
        double began = rs_now_s();
        RS_TRY(repeat(r, trial->repeats, err));
        us[i] = 1e6 * (rs_now_s() - began) / trial->repeats;
    }
    return rn_job_maximum(r->job, us, trial->samples, err);
}

rs_status rn_trial_run(double *us, double *wrong, rn_job *job, const rn_trial *trial, rs_error *err) {
    run r = {.job = job, .n_calls = trial->n_calls};
    size_t largest = 0;
    for (int i = 0; i < r.n_calls; i++) {
        r.calls[i] = trial->calls[i];
        size_t bytes = rn_trial_bytes(&r.calls[i], job->size);
        if (bytes > largest) largest = bytes;
    }
    r.host = malloc(largest + GUARD_BYTES);
    rs_status status = r.host ? check(wrong, &r, err) : rs_fail_memory(err);
    if (status == RS_OK) status = measure(us, &r, trial, err);
    for (int i = 0; i < r.n_calls; i++) {
        job->comm->engine->release((void *)r.calls[i].send);
        job->comm->engine->release(r.calls[i].receive);
    }
    free(r.host);
    return status;
}
