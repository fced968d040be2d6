/* Watching the leased GPUs through one run, for throttling and for other processes. */
#pragma once

#include <jansson.h>

#include "reporter/measure/gpu_lease.h"

typedef struct {
    const rs_gpu_lease *lease;
    double next_look_s;
    int looks;
    struct {
        int busy_looks, throttled_looks;
        size_t strangers;
        rs_gpu_status busy, throttled; /* at the last look of each kind */
    } seen[RS_MAX_GPUS];
} rs_gpu_watch;

/* Call the first and the last while no runner lives: whatever is on a GPU then is a stranger, in any pid namespace. */
void rs_gpu_watch_begin(rs_gpu_watch *watch, const rs_gpu_lease *lease);
void rs_gpu_watch_tick(rs_gpu_watch *watch);
void rs_gpu_watch_end(rs_gpu_watch *watch);

/* A new case `health` (see base/host.h) for the GPU that fared worst, with its index as "gpu"; NULL without GPUs. */
json_t *rs_gpu_watch_health(const rs_gpu_watch *watch);
