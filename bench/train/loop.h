/* The steps of `train`, with the checkpoints between them. */
#pragma once

#include "bench/train/data.h"
#include "model/io/checkpoint.h"

typedef struct {
    int steps;              /* in all, counting those that a checkpoint has */
    const char *checkpoint; /* may be NULL */
    int checkpoint_every;   /* 0: by the clock */
} rn_loop_options;

/* Trains the session's plan, which holds `progress`, and prints each loss. On return `progress` has the step reached,
 * and in rank 0 that step's weights, which are fit to be saved. With a checkpoint, a request to stop is obeyed between
 * two steps, by all ranks together, and is no failure. */
rs_status rn_train_loop(rn_checkpoint *progress, rn_training_data *data, const rn_session *session,
                        const rn_loop_options *options, rs_error *err);
