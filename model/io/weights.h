/* A state dict as a safetensors file, with torchvision's names and layouts. */
#pragma once

#include "model/nets/state.h"

/* The file must hold ResNet50's tensors and no others; the batch counters may be absent. All names may carry one
 * prefix, such as DistributedDataParallel's "module.". */
rs_status rn_weights_load(rn_state *state, const char *path, rs_error *err);

/* Fails, naming a tensor, if the values are such that rn_weights_load would refuse them. */
rs_status rn_weights_check(const rn_state *state, rs_error *err);

/* As F32, replacing `path` atomically. */
rs_status rn_weights_save(const char *path, const rn_state *state, rs_error *err);
