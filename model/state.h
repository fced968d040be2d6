/* The host's copy of ResNet50's state dict, under torchvision's names and in the graph's layout. */
#pragma once

#include <stdint.h>

#include "model/backend.h"

/* With each block's last batch-norm scale at this value, rounding errors stay small through the whole network. */
#define RN_CONDITIONED_SCALE 0.1f

typedef struct {
    char name[RN_NAME_BYTES];
    rn_storage storage; /* RN_PARAMETER or RN_BUFFER */
    rn_shape shape;     /* a filter is (out, rows, columns, in), not torchvision's (out, in, rows, columns) */
    float *values;
    int64_t batches; /* of a running_var: its batch norm's num_batches_tracked */
} rn_state_entry;

typedef struct {
    int count;
    rn_state_entry entries[]; /* in the order of torchvision's state dict */
} rn_state;

/* All zeros. The caller destroys `*out`. */
rs_status rn_state_create(rn_state **out, rs_error *err);
/* Accepts NULL. */
void rn_state_destroy(rn_state *state);

/* torchvision's initialisation, drawn as model/seeded.h says. Each block's last batch-norm scale becomes
 * `last_scale`: 1 in torchvision, or RN_CONDITIONED_SCALE. */
void rn_state_initialise(rn_state *state, uint64_t seed, float last_scale);

/* NULL if there is no such entry. */
const rn_state_entry *rn_state_find(const rn_state *state, const char *name);

/* Writes every entry to a plan of ResNet50 and runs its setup. Momenta are left as they are. */
rs_status rn_state_upload(rn_plan *plan, const rn_state *state, rs_error *err);
/* Reads every entry back. `steps` training steps were run since the upload, which the batch norms count. */
rs_status rn_state_download(rn_state *state, rn_plan *plan, int steps, rs_error *err);
