/* Where this process stands in a job of several ranks, as its launcher's variables tell. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum { RN_MAX_RANKS = 4096 };

typedef struct {
    const char *launcher; /* "torchrun", "mpirun", ...; "rn50" also for a process on its own */
    bool starts_mpi;      /* MPI can run under that launcher */
    int rank, size;
    int local_rank; /* among the ranks of this node */
    bool one_node;
    char job[256];  /* the same in all ranks of a job, and in no other job that runs at the time */
    char host[256]; /* where rank 0 listens, if `port` is set */
    int port;       /* 0: on a Unix socket named after `job` */
} rn_place;

/* Whether a launcher started this process, if only as a job of one rank. */
bool rn_place_has_launcher(void);

/* The launcher of a single rank is passed over. `rendezvous` is "HOST:PORT", or NULL to go by the variables. */
rs_status rn_place_find(rn_place *place, const char *rendezvous, rs_error *err);
