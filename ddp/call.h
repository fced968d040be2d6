/* One collective call as data, and what follows from it alone: its buffers, its traffic, what may share its group. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "model/graph/dtype.h"

typedef enum {
    RN_CALL_ALL_REDUCE,
    RN_CALL_ALL_GATHER,
    RN_CALL_REDUCE_SCATTER,
    RN_CALL_BROADCAST,
    RN_CALL_REDUCE,
    RN_CALL_GATHER,
    RN_CALL_SCATTER,
    RN_CALL_ALL_TO_ALL,
    RN_CALL_SEND_RECEIVE, /* each rank sends to the next, and the last to rank 0 */
    RN_CALL_BARRIER,
    RN_CALL_KINDS,
} rn_call_kind;

typedef enum { RN_SUM, RN_MAXIMUM } rn_reduction;

/* A buffer is one block of `count` elements, or one block for each rank: see rn_call_shape. An all-reduce or a
 * broadcast may give one buffer as both. */
typedef struct {
    rn_call_kind kind;
    const void *send;
    void *receive;
    size_t count;
    rn_dtype dtype;
    rn_reduction reduction;
    int root;
} rn_call;

typedef struct {
    const char *name; /* "all-reduce" */
    bool sends_to_each, receives_from_each;
    bool reduces;
    bool only_root_receives;
} rn_call_shape;

const rn_call_shape *rn_call_shape_of(rn_call_kind kind);

/* Bus bandwidth over algorithm bandwidth, as nccl-tests defines them. */
double rn_bus_factor(rn_call_kind kind, int ranks);

/* How many of the first `count` calls may share one group on the NCCL of that version code: at least one. */
int rn_group_length(const rn_call *calls, int count, int nccl_version);

/* A set of kinds, with bit `kind` for each. */
typedef unsigned rn_call_set;

typedef struct {
    char text[96];
} rn_call_set_text;

static inline bool rn_call_set_has(rn_call_set set, rn_call_kind kind) { return set >> kind & 1; }

/* Reads XLA's names, with commas between and in any letter case. NULL and "" are the empty set. */
rs_status rn_call_set_parse(rn_call_set *out, const char *list, rs_error *err);
/* The one spelling of a set that was parsed: "ALLREDUCE,ALLGATHER", "ALLCOLLECTIVES" or "". */
rn_call_set_text rn_call_set_describe(rn_call_set set);
