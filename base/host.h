/* What can be said of this machine for a result's `environment`. Each function adds strings to a JSON object, leaves
 * keys that it has alone, and leaves out what it cannot find. */
#pragma once

#include <jansson.h>

#include "base/gpu.h"

/* cpu, cpu_cores (those that we may use), cpu_governor, os, kernel, and "env.NAME" for each variable that affects speed
 * (CUDA_*, CUDNN_*, NCCL_*, OMP_*, ...) and cannot hold a secret. */
void rs_host_describe(json_t *environment);

/* gpu, gpu_count, gpu_memory, power_limit and driver, for the GPUs in use. */
void rs_host_describe_gpus(json_t *environment, const rs_gpu *gpus, size_t count);

/* A case's `health`, or NULL if memory ran out: sm_mhz, nominal_sm_mhz, memory_mhz, temperature_c and power_w; and only
 * where they apply, "throttled" (the reason) and "other_processes" (how many). relspeed drops a pair that has one of
 * these two. */
json_t *rs_host_health(const rs_gpu *gpu, const rs_gpu_status *status, size_t other_processes);
