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

/* Fills `gpus` with all of the machine's, in nvidia-smi's order, and returns their number. */
size_t rs_gpu_list_all(rs_gpu gpus[RS_MAX_GPUS]);

/* The same for those that a CUDA program sees, in CUDA's order. For a process that does not use CUDA itself. */
size_t rs_gpu_list(rs_gpu gpus[RS_MAX_GPUS]);

/* The GPU that the first `length` bytes of `word` name, as an index or the start of a UUID; or NULL. */
const rs_gpu *rs_gpu_named(const rs_gpu *gpus, size_t count, const char *word, size_t length);

/* "580.65.06", or NULL without a driver. */
const char *rs_gpu_driver_version(void);

typedef struct {
    int sm_mhz, memory_mhz, temperature_c, utilisation_percent;
    double power_w;
    uint64_t used_memory_bytes;
    uint64_t clock_reasons; /* NVML's bits */
    /* Compute processes. In a container these ids may be the host's, so they tell whose a process is only if one of
     * them proves to be ours. */
    int pids[RS_MAX_GPU_PROCESSES];
    size_t n_processes;
} rs_gpu_status;

void rs_gpu_read(rs_gpu_status *status, const rs_gpu *gpu);

/* The largest share of the GPU's time, in percent, that the process `pid` of its list took in any of the driver's
 * samples from the last `seconds`. 0 where the driver does not tell. */
int rs_gpu_process_load(const rs_gpu *gpu, int pid, double seconds);

/* Why the hardware holds the GPU back ("thermal slowdown", ...), or NULL. Locked clocks and a power limit are settings
 * of the machine, which hold for every side alike. */
const char *rs_gpu_throttle(const rs_gpu_status *status);

/* How many of the processes are certainly neither this one nor its descendants, while one of those uses the GPU. */
size_t rs_gpu_count_strangers(const rs_gpu_status *status);
