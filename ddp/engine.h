/* What carries collectives: NCCL between GPUs, MPI between CPUs. An engine knows no deadlines; the job adds them. */
#pragma once

#include "ddp/call.h"
#include "ddp/place.h"

typedef struct rn_engine rn_engine;

/* Each engine's own communicator starts with this. All of it is asked for once, by `open`. */
typedef struct {
    const rn_engine *engine;
    int rank, size;
    int device;        /* -1 on the CPU */
    char version[64];  /* of the library really loaded */
    char features[64]; /* what else it reports, or "" */
    void *stream;      /* a GPU communicator's own cudaStream_t; NULL on the CPU */
} rn_comm;

typedef struct {
    const rn_place *place;
    int device;
    bool shared_gpu;
    char id[128]; /* the same in all ranks */
} rn_comm_spec;

struct rn_engine {
    const char *name;
    /* Called first, in each rank. Rank 0's fills `spec->id`. May be NULL. */
    rs_status (*load)(rn_comm_spec *spec, rs_error *err);
    /* Blocks until all ranks have called it. */
    rs_status (*open)(rn_comm **out, const rn_comm_spec *spec, rs_error *err);
    /* Starts calls as one group, on `stream` if this is a GPU. The first of a kind may block to connect. */
    rs_status (*start)(rn_comm *comm, const rn_call *calls, int count, void *stream, rs_error *err);
    /* Whether the oldest group not yet reported has ended. A GPU reports only when its own stream is idle. */
    rs_status (*test)(bool *ended, rn_comm *comm, rs_error *err);
    /* Moves transfers on, and reports one that has failed. */
    rs_status (*progress)(rn_comm *comm, rs_error *err);
    /* Gives up all calls, without blocking. After this only `release` and `close` are left. */
    void (*abort)(rn_comm *comm);
    /* Blocks until no CUDA graph refers to the communicator, and possibly until all ranks have called it. */
    void (*close)(rn_comm *comm);

    /* Memory that calls can use. `copy` goes either way between it and the host, and blocks. */
    rs_status (*allocate)(void **out, size_t bytes, rs_error *err);
    rs_status (*copy)(rn_comm *comm, void *to, const void *from, size_t bytes, rs_error *err);
    void (*release)(void *memory);
};

/* Both fail with advice where the library, or this build's support for it, is missing. */
rs_status rn_nccl_engine(const rn_engine **out, rs_error *err);
rs_status rn_mpi_engine(const rn_engine **out, rs_error *err);
