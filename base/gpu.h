/* GPU status through NVML, which is loaded at run time: without a driver there are no GPUs. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RS_MAX_GPUS = 64, RS_MAX_GPU_PROCESSES = 64 };

/* What NVML does not tell is 0 or empty. */
typedef struct {
    void *handle;
    int index;     /* as nvidia-smi counts */
    char uuid[96]; /* "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx" */
    char name[96];
    uint64_t memory_bytes;
    double power_limit_w;
    int nominal_sm_mhz; /* the default application clock, else the highest clock */
} rs_gpu;

/* Fills `gpus` with those that CUDA_VISIBLE_DEVICES leaves, in its order, and returns their number. */
size_t rs_gpu_list(rs_gpu gpus[RS_MAX_GPUS]);

/* The GPU that the first `length` bytes of `word` name, as an index or the start of a UUID; or NULL. */
const rs_gpu *rs_gpu_named(const rs_gpu *gpus, size_t count, const char *word, size_t length);

/* "580.65.06", or NULL without a driver. */
const char *rs_gpu_driver_version(void);

typedef struct {
    int sm_mhz, memory_mhz, temperature_c, utilisation_percent;
    double power_w;
    uint64_t clock_reasons; /* NVML's bits */
    /* Compute processes. In a container these ids may be the host's, so they tell whose a process is only if one of
     * them proves to be ours. */
    int pids[RS_MAX_GPU_PROCESSES];
    size_t n_processes;
} rs_gpu_status;

void rs_gpu_read(rs_gpu_status *status, const rs_gpu *gpu);

/* Why the GPU runs slower than it should ("thermal slowdown", "power cap", ...), or NULL. An idle GPU, clocks that the
 * user set, and a power cap that leaves 75% of the nominal clock are all healthy. */
const char *rs_gpu_throttle(const rs_gpu *gpu, const rs_gpu_status *status);

/* How many of the processes are certainly neither this one nor its descendants, while one of those uses the GPU. */
size_t rs_gpu_count_strangers(const rs_gpu_status *status);
