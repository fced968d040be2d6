/* The host's copy of a network's state dict, under torchvision's names and in the graph's layout. */
#pragma once

#include <stdint.h>

#include "model/nets/resnet.h"

/* With each block's last batch-norm scale at this value, rounding errors stay small through the whole network. */
#define RN_CONDITIONED_SCALE 0.1f

typedef enum {
    RN_FILTER,      /* of a convolution */
    RN_HEAD_WEIGHT, /* of the linear layer: a filter of 1x1 here, and a matrix in torchvision */
    RN_HEAD_BIAS,
    RN_NORM_SCALE,
    RN_LAST_SCALE, /* of a block's last batch norm */
    RN_NORM_SHIFT,
    RN_RUNNING_MEAN,
    RN_RUNNING_VARIANCE,
} rn_state_kind;

typedef struct {
    char name[RN_NAME_BYTES];
    rn_state_kind kind;
    rn_storage storage; /* RN_PARAMETER or RN_BUFFER */
    rn_shape shape;     /* a filter is (out, rows, columns, in), not torchvision's (out, in, rows, columns) */
    float *values;
    int64_t batches; /* of a running variance: its batch norm's num_batches_tracked */
} rn_state_entry;

static inline bool rn_state_is_vector(const rn_state_entry *entry) {
    return entry->kind != RN_FILTER && entry->kind != RN_HEAD_WEIGHT;
}

typedef struct {
    const rn_net *net;
    int classes;
    int count;
    rn_state_entry entries[]; /* in the order of torchvision's state dict */
} rn_state;

/* All zeros, which take no memory until they are written. The caller destroys `*out`. */
rs_status rn_state_create(rn_state **out, const rn_net *net, int classes, rs_error *err);
/* Accepts NULL. */
void rn_state_destroy(rn_state *state);

/* torchvision's initialisation, drawn as model/seeded.h says. Each block's last batch-norm scale becomes
 * `last_scale`: 1 in torchvision, or RN_CONDITIONED_SCALE. */
void rn_state_initialise(rn_state *state, uint64_t seed, float last_scale);

/* NULL if there is no such entry. */
const rn_state_entry *rn_state_find(const rn_state *state, const char *name);
