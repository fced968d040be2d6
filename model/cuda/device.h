/* Finding a GPU, and saying what it is. */
#pragma once

#include "model/backend.h"
#include "model/cuda/kernel.h"

/* Makes `device` the current one, or says why it cannot run `precision`. */
rs_status rn_gpu_open(rn_gpu *gpu, int device, rn_precision precision, rs_error *err);

/* The back end's `describe`. */
rs_status rn_gpu_describe(rn_device_info *info, json_t *environment, int device, rs_error *err);
