/* One job to a GPU: picking idle GPUs, and locking them by UUID against every other relspeed on the machine. */
#pragma once

#include "base/error.h"
#include "base/gpu.h"

typedef struct {
    rs_gpu gpus[RS_MAX_GPUS]; /* once taken, the first `count`; before, those to choose from */
    size_t n_candidates, n_wanted, count;
    int locks[RS_MAX_GPUS];
} rs_gpu_lease;

/* Reads --gpus, and refuses what this machine does not have. With "none" there is nothing to take. */
rs_status rs_gpu_lease_plan(rs_gpu_lease *lease, const char *request, rs_error *err);

/* Takes all the GPUs at once, so that two jobs cannot each hold half. After `wait_s` the error names who has them. */
rs_status rs_gpu_lease_take(rs_gpu_lease *lease, double wait_s, bool must_be_idle, rs_error *err);

/* Harmless on a zeroed lease. A lock also ends with its process. */
void rs_gpu_lease_release(rs_gpu_lease *lease);
