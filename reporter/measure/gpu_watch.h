/* Watching one GPU through one run: whether the runner used it, who else did, and how its clock held up.
 *
 * In a container NVML may give the host's process ids, so little relies on them. A resident is a process that is on the
 * GPU before the run, and a visitor is one that arrives during it. */
#pragma once

#include <jansson.h>

#include "base/gpu.h"

typedef struct {
    const rs_gpu *gpu;
    double start_s;
    rs_gpu_status before;
    rs_gpu_status busy, throttled; /* at the last look of each kind */
    int looks, busy_looks, throttled_looks;
    int lowest_mhz, highest_mhz; /* while busy */
    uint64_t most_memory_bytes;
    size_t most_visitors;
    bool has_our_id;                     /* a visitor had the id of one of the runner's processes */
    int cuda_pids[RS_MAX_GPU_PROCESSES]; /* without that: the runner's processes that had CUDA open */
    size_t n_cuda_pids;
    size_t strangers;
    bool visitors_left, memory_returned; /* each came with the run, and went with it */
} rs_gpu_watch;

/* Call the first and the last while no runner lives. With `settle`, the last waits until the driver has forgotten the
 * runner, to see whether anyone else keeps the GPU busy. */
void rs_gpu_watch_begin(rs_gpu_watch *watch, const rs_gpu *gpu);
void rs_gpu_watch_look(rs_gpu_watch *watch);
void rs_gpu_watch_end(rs_gpu_watch *watch, bool settle);

/* Why the hardware held the GPU back for a good part of the run, or NULL. */
const char *rs_gpu_watch_throttle(const rs_gpu_watch *watch);

/* A new case `health` (see base/host.h), with the GPU's index as "gpu". */
json_t *rs_gpu_watch_health(const rs_gpu_watch *watch);
