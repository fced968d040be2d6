/* One job to a GPU: picking idle GPUs, and locking them by UUID against every other relspeed on the machine. */
#pragma once

#include "base/error.h"
#include "base/gpu.h"

typedef struct {
    rs_gpu gpus[RS_MAX_GPUS]; /* once taken, the first `count`; before, those to choose from */
    size_t n_candidates, n_wanted, count;
    int locks[RS_MAX_GPUS];
} rs_gpu_lease;

/* Reads a --gpus that asks for GPUs, and refuses what this machine does not have. */
rs_status rs_gpu_lease_plan(rs_gpu_lease *lease, const char *request, rs_error *err);

/* Wants one more GPU. Those that were held are let go, until the next rs_gpu_lease_take. */
void rs_gpu_lease_extend(rs_gpu_lease *lease, const rs_gpu *gpu);

/* Takes all the GPUs at once, so that two jobs cannot each hold half. With `must_be_idle` it also waits for other
 * processes to stop working on them, even if they are held already. The wait is taken off `*wait_s`; once that is used
 * up, the error names who has them. */
rs_status rs_gpu_lease_take(rs_gpu_lease *lease, double *wait_s, bool must_be_idle, rs_error *err);

/* Harmless on a zeroed lease. A lock also ends with its process. */
void rs_gpu_lease_release(rs_gpu_lease *lease);

/* A process that only sits on a GPU may take this much of its time. */
enum { RS_IDLE_PROCESS_PERCENT = 5 };

/* Whether nothing works on the GPU. Idle processes, and the little that a display takes, do not count. */
bool rs_gpu_is_idle(const rs_gpu_status *status);
