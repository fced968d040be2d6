/* NCCL, loaded at run time: rn50 starts without it, and LD_LIBRARY_PATH chooses the version under test. */
#pragma once

#include <nccl.h>
#include <stdbool.h>

#include "base/error.h"

/* All exist from NCCL 2.10 on. */
#define RN_NCCL_FUNCTIONS(X)                                                                                           \
    X(GetVersion)                                                                                                      \
    X(GetUniqueId)                                                                                                     \
    X(GetErrorString)                                                                                                  \
    X(CommInitRank)                                                                                                    \
    X(CommDestroy)                                                                                                     \
    X(CommAbort)                                                                                                       \
    X(CommGetAsyncError)                                                                                               \
    X(CommCount)                                                                                                       \
    X(CommUserRank)                                                                                                    \
    X(CommCuDevice)                                                                                                    \
    X(GroupStart)                                                                                                      \
    X(GroupEnd)                                                                                                        \
    X(AllReduce)                                                                                                       \
    X(AllGather)                                                                                                       \
    X(ReduceScatter)                                                                                                   \
    X(Broadcast)                                                                                                       \
    X(Reduce)                                                                                                          \
    X(Send)                                                                                                            \
    X(Recv)

/* The start of ncclCommProperties_t, which later versions only add to. Its own header is C++, and older NCCLs lack it.
 */
typedef struct {
    size_t size;
    unsigned magic, version;
    int rank, ranks, device, nvml_device;
    bool device_api, multimem;
    char room[256];
} rn_nccl_properties;

typedef struct {
#define RN_NCCL_FIELD(name) __typeof__(nccl##name) *(name);
    RN_NCCL_FUNCTIONS(RN_NCCL_FIELD)
#undef RN_NCCL_FIELD
    const char *(*GetLastError)(ncclComm_t comm);                                         /* NULL before 2.13 */
    ncclResult_t (*CommQueryProperties)(ncclComm_t comm, rn_nccl_properties *properties); /* NULL before 2.29 */
    int version;
} rn_nccl_library;

extern rn_nccl_library rn_nccl;

rs_status rn_nccl_load(rs_error *err);
/* Words the `result` of `what`, unless it is success. */
rs_status rn_nccl_check(ncclResult_t result, const char *what, rs_error *err);
