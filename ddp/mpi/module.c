/* Collectives between CPU ranks, on MPI's non-blocking calls. */
#include "ddp/engine.h"

#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MPI_TRY(name, ...) RS_TRY(check(name(__VA_ARGS__), #name, err))

enum { MAX_REQUESTS = 512, CHUNK = 1024 };

extern const rn_engine rn_mpi_module;

typedef struct {
    rn_comm base;
    bool aborted;
    MPI_Op narrow_ops[2];               /* by rn_reduction */
    MPI_Request requests[MAX_REQUESTS]; /* oldest first */
    bool ends_group[MAX_REQUESTS];
    int n_requests;
} mpi_comm;

/* MPI has no 16-bit floats. An operation of our own gets no context, so the type that it is given tells them apart. */
static MPI_Datatype mpi_type(rn_dtype dtype) {
    switch (dtype) {
    case RN_F32: return MPI_FLOAT;
    case RN_BF16: return MPI_UINT16_T;
    case RN_F16: return MPI_INT16_T;
    case RN_I32: return MPI_INT32_T;
    default: return MPI_UINT8_T;
    }
}

static void reduce_narrow(const char *in, char *in_out, int count, MPI_Datatype type, rn_reduction reduction) {
    rn_dtype dtype = type == mpi_type(RN_BF16) ? RN_BF16 : RN_F16;
    float a[CHUNK], b[CHUNK];
    for (size_t done = 0; done < (size_t)count; done += CHUNK) {
        size_t n = count - done < CHUNK ? count - done : CHUNK, offset = done * rn_dtype_bytes(dtype);
        rn_to_float(a, in + offset, dtype, n);
        rn_to_float(b, in_out + offset, dtype, n);
        for (size_t i = 0; i < n; i++) b[i] = reduction == RN_SUM ? a[i] + b[i] : fmaxf(a[i], b[i]);
        rn_from_float(in_out + offset, dtype, b, n);
    }
}

static void sum_narrow(void *in, void *in_out, int *count, MPI_Datatype *type) {
    reduce_narrow(in, in_out, *count, *type, RN_SUM);
}

static void max_narrow(void *in, void *in_out, int *count, MPI_Datatype *type) {
    reduce_narrow(in, in_out, *count, *type, RN_MAXIMUM);
}

static rs_status check(int result, const char *what, rs_error *err) {
    if (result == MPI_SUCCESS) return RS_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(result, text, &(int){0});
    return rs_fail(err, RS_IO, "%s failed: %s", what, text);
}

/* Slurm offers no process manager by default. Open MPI then aborts as it starts, with advice to rebuild itself. */
static bool lacks_process_manager(const rn_place *place) {
#ifdef OPEN_MPI
    return !strcmp(place->launcher, "srun") && !getenv("PMIX_RANK") && !getenv("PMI_FD");
#else
    (void)place;
    return false;
#endif
}

static rs_status connect_ranks(mpi_comm *comm, const rn_place *place, rs_error *err) {
    rn_comm *base = &comm->base;
    if (lacks_process_manager(place))
        return rs_fail(err, RS_INVALID, "ranks on CPUs talk through Open MPI, which srun must start with --mpi=pmix");
    MPI_TRY(MPI_Init_thread, NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    MPI_TRY(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_TRY(MPI_Comm_rank, MPI_COMM_WORLD, &base->rank);
    MPI_TRY(MPI_Comm_size, MPI_COMM_WORLD, &base->size);
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_TRY(MPI_Get_library_version, version, &(int){0});
    snprintf(base->version, sizeof base->version, "%.*s", (int)strcspn(version, ",\n"), version);
    if (base->rank != place->rank || base->size != place->size)
        return rs_fail(err, RS_INVALID,
                       "%s says that there are %d ranks, but %s sees %d; use that MPI's own mpirun, or srun --mpi=pmix",
                       place->launcher, place->size, base->version, base->size);
    MPI_TRY(MPI_Op_create, sum_narrow, true, &comm->narrow_ops[RN_SUM]);
    MPI_TRY(MPI_Op_create, max_narrow, true, &comm->narrow_ops[RN_MAXIMUM]);
    return RS_OK;
}

static rs_status open_comm(rn_comm **out, const rn_comm_spec *spec, rs_error *err) {
    mpi_comm *comm = calloc(1, sizeof *comm);
    if (!comm) return rs_fail_memory(err);
    comm->base = (rn_comm){.engine = &rn_mpi_module, .device = -1};
    rs_status status = connect_ranks(comm, spec->place, err);
    if (status == RS_OK)
        *out = &comm->base;
    else
        free(comm);
    return status;
}

static MPI_Request *add_request(mpi_comm *comm) {
    comm->ends_group[comm->n_requests] = false;
    return &comm->requests[comm->n_requests++];
}

static MPI_Op mpi_op(const mpi_comm *comm, const rn_call *call) {
    if (call->dtype == RN_BF16 || call->dtype == RN_F16) return comm->narrow_ops[call->reduction];
    return call->reduction == RN_SUM ? MPI_SUM : MPI_MAX;
}

static int enqueue(mpi_comm *comm, const rn_call *call) {
    MPI_Comm all = MPI_COMM_WORLD;
    MPI_Datatype type = mpi_type(call->dtype);
    MPI_Op op = mpi_op(comm, call);
    MPI_Request *request = add_request(comm);
    int n = (int)call->count, root = call->root, rank = comm->base.rank, size = comm->base.size;
    const void *from = call->send;
    void *to = call->receive;
    switch (call->kind) {
    case RN_CALL_ALL_REDUCE: return MPI_Iallreduce(from == to ? MPI_IN_PLACE : from, to, n, type, op, all, request);
    case RN_CALL_ALL_GATHER: return MPI_Iallgather(from, n, type, to, n, type, all, request);
    case RN_CALL_REDUCE_SCATTER: return MPI_Ireduce_scatter_block(from, to, n, type, op, all, request);
    case RN_CALL_BROADCAST:
        if (rank == root && from != to) memcpy(to, from, call->count * rn_dtype_bytes(call->dtype));
        return MPI_Ibcast(to, n, type, root, all, request);
    case RN_CALL_REDUCE: return MPI_Ireduce(from, to, n, type, op, root, all, request);
    case RN_CALL_GATHER: return MPI_Igather(from, n, type, to, n, type, root, all, request);
    case RN_CALL_SCATTER: return MPI_Iscatter(from, n, type, to, n, type, root, all, request);
    case RN_CALL_ALL_TO_ALL: return MPI_Ialltoall(from, n, type, to, n, type, all, request);
    case RN_CALL_SEND_RECEIVE: {
        int result = MPI_Irecv(to, n, type, (rank + size - 1) % size, 0, all, request);
        return result != MPI_SUCCESS ? result : MPI_Isend(from, n, type, (rank + 1) % size, 0, all, add_request(comm));
    }
    default: return MPI_Ibarrier(all, request);
    }
}

static rs_status start(rn_comm *base, const rn_call *calls, int count, void *stream, rs_error *err) {
    (void)stream;
    mpi_comm *comm = (mpi_comm *)base;
    if (comm->n_requests + 2 * count > MAX_REQUESTS)
        return rs_fail(err, RS_UNSUPPORTED, "more than %d MPI calls are under way at once", MAX_REQUESTS);
    for (int i = 0; i < count; i++) {
        if (calls[i].count > INT_MAX)
            return rs_fail(err, RS_UNSUPPORTED, "MPI cannot send %zu elements", calls[i].count);
        RS_TRY(check(enqueue(comm, &calls[i]), rn_call_shape_of(calls[i].kind)->name, err));
    }
    comm->ends_group[comm->n_requests - 1] = true;
    return RS_OK;
}

static rs_status progress(rn_comm *base, rs_error *err) {
    mpi_comm *comm = (mpi_comm *)base;
    MPI_TRY(MPI_Testall, comm->n_requests, comm->requests, &(int){0}, MPI_STATUSES_IGNORE);
    return RS_OK;
}

static rs_status test(bool *ended, rn_comm *base, rs_error *err) {
    mpi_comm *comm = (mpi_comm *)base;
    int length = 0, all_ended;
    while (length < comm->n_requests && !comm->ends_group[length++]) continue;
    MPI_TRY(MPI_Testall, length, comm->requests, &all_ended, MPI_STATUSES_IGNORE);
    *ended = all_ended;
    if (!all_ended) return RS_OK;
    comm->n_requests -= length;
    memmove(comm->requests, comm->requests + length, comm->n_requests * sizeof(MPI_Request));
    memmove(comm->ends_group, comm->ends_group + length, comm->n_requests * sizeof(bool));
    return RS_OK;
}

/* MPI cannot cancel a collective, and MPI_Finalize would wait for the rank that is gone: so it is never called again.
 */
static void abort_comm(rn_comm *base) { ((mpi_comm *)base)->aborted = true; }

static void close_comm(rn_comm *base) {
    mpi_comm *comm = (mpi_comm *)base;
    if (!comm->aborted) {
        for (size_t i = 0; i < RS_COUNT(comm->narrow_ops); i++) MPI_Op_free(&comm->narrow_ops[i]);
        MPI_Finalize();
    }
    free(comm);
}

static rs_status allocate(void **out, size_t bytes, rs_error *err) {
    *out = malloc(bytes);
    return *out ? RS_OK : rs_fail_memory(err);
}

static rs_status copy(rn_comm *base, void *to, const void *from, size_t bytes, rs_error *err) {
    (void)base, (void)err;
    memcpy(to, from, bytes);
    return RS_OK;
}

const rn_engine rn_mpi_module = {
    .name = "mpi",
    .open = open_comm,
    .start = start,
    .test = test,
    .progress = progress,
    .abort = abort_comm,
    .close = close_comm,
    .allocate = allocate,
    .copy = copy,
    .release = free,
};
