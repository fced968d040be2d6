/* nvbench puts the GPU's index into each name, as in "scan/Device=3 T=F32". The same GPU has another index on another
 * day, or under CUDA_VISIBLE_DEVICES, so runs on equally many GPUs are matched by the order of those. */
#pragma once

#include <stdint.h>

#include "base/result.h"

typedef uint64_t rs_devices; /* a set of indices */

/* The set of one index; empty if `index` is none. */
rs_devices rs_device_set(double index);

/* Those that the names of nvbench's cases hold. */
rs_devices rs_devices_of(const rs_result *result);

/* Gives the owned string `*name` the index in `to` that corresponds to its own in `from`, if they are equally many. */
rs_status rs_renumber_device(char **name, rs_devices from, rs_devices to, rs_error *err);

/* Renames the cases of `result` so that they name the GPUs that `model` names. */
rs_status rs_match_devices(rs_result *result, const rs_result *model, rs_error *err);
