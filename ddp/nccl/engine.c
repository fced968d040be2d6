/* The communicator is a blocking one. That works on every NCCL, keeps a helper thread out of each call and out of
 * stream capture, and loses nothing: the control channel bounds the calls that can block. */
#include "ddp/engine.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ddp/nccl/library.h"

#define NCCL_TRY(name, ...) RS_TRY(rn_nccl_check(rn_nccl.name(__VA_ARGS__), "nccl" #name, err))
#define CUDA_TRY(name, ...) RS_TRY(check_cuda(name(__VA_ARGS__), #name, err))

typedef struct {
    rn_comm base;
    ncclComm_t handle;
    void *token; /* what a barrier reduces */
    bool aborted, has_aborter;
    pthread_t aborter;
} nccl_comm;

static const rn_engine engine;

/* By number, as older headers name the first only for C++, and lack the second. */
#define NCCL_BFLOAT16 ((ncclDataType_t)9)
#define NCCL_IN_PROGRESS ((ncclResult_t)7)

static const ncclDataType_t types[] = {[RN_F32] = ncclFloat32,
                                       [RN_BF16] = NCCL_BFLOAT16,
                                       [RN_F16] = ncclFloat16,
                                       [RN_I32] = ncclInt32,
                                       [RN_U8] = ncclUint8};

static rs_status check_cuda(cudaError_t result, const char *what, rs_error *err) {
    return result == cudaSuccess ? RS_OK : rs_fail(err, RS_DEVICE, "%s failed: %s", what, cudaGetErrorString(result));
}

static void set_variables(const rn_comm_spec *spec) {
    unsetenv("NCCL_COMM_BLOCKING"); /* it would override our choice */
    if (spec->place->one_node) setenv("NCCL_SOCKET_IFNAME", "lo", false);
    if (!spec->shared_gpu) return;
    /* NCCL refuses two ranks on one GPU of one host, so each claims a host of its own. */
    char host[32];
    snprintf(host, sizeof host, "rn50-rank-%d", spec->place->rank);
    setenv("NCCL_HOSTID", host, true);
    setenv("NCCL_IB_DISABLE", "1", false);
    setenv("NCCL_RAS_ENABLE", "0", false);
}

static rs_status load(rn_comm_spec *spec, rs_error *err) {
    set_variables(spec);
    RS_TRY(rn_nccl_load(err));
    CUDA_TRY(cudaSetDevice, spec->device);
    if (spec->place->rank != 0) return RS_OK;
    ncclUniqueId id;
    _Static_assert(sizeof id == sizeof spec->id, "the id must fit");
    NCCL_TRY(GetUniqueId, &id);
    memcpy(spec->id, &id, sizeof id);
    return RS_OK;
}

static rs_status query_properties(nccl_comm *comm, rs_error *err) {
    rn_comm *base = &comm->base;
    NCCL_TRY(CommUserRank, comm->handle, &base->rank);
    NCCL_TRY(CommCount, comm->handle, &base->size);
    NCCL_TRY(CommCuDevice, comm->handle, &base->device);
    int version = rn_nccl.version;
    snprintf(base->version, sizeof base->version, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    rn_nccl_properties more = {.size = sizeof more, .magic = 0xcafebeef, .version = NCCL_VERSION(2, 29, 2)};
    if (rn_nccl.CommQueryProperties && rn_nccl.CommQueryProperties(comm->handle, &more) == ncclSuccess)
        snprintf(base->features, sizeof base->features, "device API: %s, multimem: %s", more.device_api ? "yes" : "no",
                 more.multimem ? "yes" : "no");
    return RS_OK;
}

static rs_status connect_ranks(nccl_comm *comm, const rn_comm_spec *spec, rs_error *err) {
    CUDA_TRY(cudaStreamCreateWithFlags, (cudaStream_t *)&comm->base.stream, cudaStreamNonBlocking);
    CUDA_TRY(cudaMalloc, &comm->token, sizeof(int));
    CUDA_TRY(cudaMemsetAsync, comm->token, 0, sizeof(int), comm->base.stream);
    ncclUniqueId id;
    memcpy(&id, spec->id, sizeof id);
    ncclComm_t handle;
    NCCL_TRY(CommInitRank, &handle, spec->place->size, id, spec->place->rank);
    comm->handle = handle;
    return query_properties(comm, err);
}

static void close_comm(rn_comm *base) {
    nccl_comm *comm = (nccl_comm *)base;
    if (comm->has_aborter)
        pthread_join(comm->aborter, NULL);
    else if (comm->handle)
        (comm->aborted ? rn_nccl.CommAbort : rn_nccl.CommDestroy)(comm->handle);
    cudaFree(comm->token);
    if (base->stream) cudaStreamDestroy(base->stream);
    free(comm);
}

static rs_status open_comm(rn_comm **out, const rn_comm_spec *spec, rs_error *err) {
    nccl_comm *comm = calloc(1, sizeof *comm);
    if (!comm) return rs_fail_memory(err);
    comm->base.engine = &engine;
    rs_status status = connect_ranks(comm, spec, err);
    if (status == RS_OK) {
        *out = &comm->base;
    } else {
        comm->aborted = true;
        close_comm(&comm->base);
    }
    return status;
}

static bool flows(const rn_call *call, int from, int to, int size) {
    switch (call->kind) {
    case RN_CALL_GATHER: return to == call->root;
    case RN_CALL_SCATTER: return from == call->root;
    case RN_CALL_SEND_RECEIVE: return to == (from + 1) % size;
    default: return true;
    }
}

/* NCCL has its own gather, scatter and all-to-all only from 2.28 on. */
static rs_status exchange(nccl_comm *comm, const rn_call *call, cudaStream_t stream, rs_error *err) {
    const rn_call_shape *shape = rn_call_shape_of(call->kind);
    ncclDataType_t type = types[call->dtype];
    size_t block = call->count * rn_dtype_bytes(call->dtype);
    int rank = comm->base.rank, size = comm->base.size;
    for (int peer = 0; peer < size; peer++) {
        const char *from = (const char *)call->send + (shape->sends_to_each ? peer * block : 0);
        char *to = (char *)call->receive + (shape->receives_from_each ? peer * block : 0);
        if (flows(call, rank, peer, size)) NCCL_TRY(Send, from, call->count, type, peer, comm->handle, stream);
        if (flows(call, peer, rank, size)) NCCL_TRY(Recv, to, call->count, type, peer, comm->handle, stream);
    }
    return RS_OK;
}

static rs_status enqueue(nccl_comm *comm, const rn_call *call, cudaStream_t stream, rs_error *err) {
    ncclDataType_t type = types[call->dtype];
    ncclRedOp_t op = call->reduction == RN_SUM ? ncclSum : ncclMax;
    const void *from = call->send;
    void *to = call->receive;
    size_t count = call->count;
    switch (call->kind) {
    case RN_CALL_ALL_REDUCE: NCCL_TRY(AllReduce, from, to, count, type, op, comm->handle, stream); break;
    case RN_CALL_ALL_GATHER: NCCL_TRY(AllGather, from, to, count, type, comm->handle, stream); break;
    case RN_CALL_REDUCE_SCATTER: NCCL_TRY(ReduceScatter, from, to, count, type, op, comm->handle, stream); break;
    case RN_CALL_BROADCAST: NCCL_TRY(Broadcast, from, to, count, type, call->root, comm->handle, stream); break;
    case RN_CALL_REDUCE: NCCL_TRY(Reduce, from, to, count, type, op, call->root, comm->handle, stream); break;
    case RN_CALL_BARRIER:
        NCCL_TRY(AllReduce, comm->token, comm->token, 1, ncclInt32, ncclSum, comm->handle, stream);
        break;
    default: return exchange(comm, call, stream, err);
    }
    return RS_OK;
}

static rs_status start(rn_comm *base, const rn_call *calls, int count, void *stream, rs_error *err) {
    for (int first = 0, length; first < count; first += length) {
        length = rn_group_length(calls + first, count - first, rn_nccl.version);
        NCCL_TRY(GroupStart, );
        rs_status status = RS_OK;
        for (int i = first; status == RS_OK && i < first + length; i++)
            status = enqueue((nccl_comm *)base, &calls[i], stream, err);
        ncclResult_t ended = rn_nccl.GroupEnd();
        RS_TRY(status);
        RS_TRY(rn_nccl_check(ended, rn_call_shape_of(calls[first].kind)->name, err));
    }
    return RS_OK;
}

static rs_status progress(rn_comm *base, rs_error *err) {
    ncclResult_t state;
    NCCL_TRY(CommGetAsyncError, ((nccl_comm *)base)->handle, &state);
    return state == NCCL_IN_PROGRESS ? RS_OK : rn_nccl_check(state, "a transfer", err);
}

static rs_status test(bool *ended, rn_comm *base, rs_error *err) {
    cudaError_t state = cudaStreamQuery(base->stream);
    *ended = state == cudaSuccess;
    return state == cudaErrorNotReady ? RS_OK : check_cuda(state, "a collective's kernel", err);
}

static void *run_abort(void *handle) {
    rn_nccl.CommAbort(handle);
    return NULL;
}

/* ncclCommAbort stops the kernels at once, but returns only when every graph that captured a call is destroyed. That is
 * our caller's next step, so the abort runs beside it. */
static void abort_comm(rn_comm *base) {
    nccl_comm *comm = (nccl_comm *)base;
    if (comm->aborted) return;
    comm->aborted = true;
    comm->has_aborter = pthread_create(&comm->aborter, NULL, run_abort, comm->handle) == 0;
}

static rs_status allocate(void **out, size_t bytes, rs_error *err) {
    CUDA_TRY(cudaMalloc, out, bytes);
    return RS_OK;
}

static rs_status copy(rn_comm *base, void *to, const void *from, size_t bytes, rs_error *err) {
    CUDA_TRY(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, base->stream);
    CUDA_TRY(cudaStreamSynchronize, base->stream);
    return RS_OK;
}

static void release(void *memory) { cudaFree(memory); }

static const rn_engine engine = {
    .name = "nccl",
    .load = load,
    .open = open_comm,
    .start = start,
    .test = test,
    .progress = progress,
    .abort = abort_comm,
    .close = close_comm,
    .allocate = allocate,
    .copy = copy,
    .release = release,
};

rs_status rn_nccl_engine(const rn_engine **out, rs_error *err) {
    (void)err;
    *out = &engine;
    return RS_OK;
}
