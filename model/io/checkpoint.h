/* A training run that can go on: a file of weights that also has each parameter's momentum, and in its metadata the
 * step and the settings of the run. */
#pragma once

#include "model/io/weights.h"

/* Starts zeroed. */
typedef struct {
    rn_weights weights; /* with momenta */
    int step;           /* how many have been taken */
    json_t *settings;   /* an object of strings */
} rn_checkpoint;

void rn_checkpoint_free(rn_checkpoint *checkpoint);

/* Whether the file says that it is one; it may still be damaged. */
bool rn_checkpoint_is_one(const char *path);

/* Free `checkpoint` whether or not this succeeds. */
rs_status rn_checkpoint_load(rn_checkpoint *checkpoint, const char *path, rs_error *err);
/* Replaces `path` atomically. */
rs_status rn_checkpoint_save(const char *path, const rn_checkpoint *checkpoint, rs_error *err);
