/* A ResNet's state dict as a safetensors file, in PyTorch's layouts. */
#pragma once

#include "model/io/safetensors.h"
#include "model/nets/names.h"
#include "model/nets/state.h"

/* Starts zeroed. */
typedef struct {
    rn_state *state;
    rn_naming naming;  /* as they were loaded, so that their own library can read what is saved */
    rn_state *momenta; /* a checkpoint's, else NULL. Only the parameters' entries are used */
} rn_weights;

void rn_weights_free(rn_weights *weights);

/* Tells the network, its number of classes and the naming from the tensors. The file must hold all of that network's
 * and no others, but the batch counters may be absent, and a checkpoint's momenta are passed over. All names may carry
 * one prefix, such as DistributedDataParallel's "module.". Free `weights` whether or not this succeeds. */
rs_status rn_weights_load(rn_weights *weights, const char *path, rs_error *err);
/* The same from an open file, whose header it uses up. The caller names the path in an error. */
rs_status rn_weights_take(rn_weights *weights, rn_safetensors *file, bool with_momenta, rs_error *err);

/* Fails, naming a tensor, if the values are such that loading would refuse them. */
rs_status rn_weights_check(const rn_weights *weights, rs_error *err);

/* As F32, with the momenta if there are any, replacing `path` atomically. `metadata` may be NULL. */
rs_status rn_weights_save(const char *path, const rn_weights *weights, json_t *metadata, rs_error *err);
