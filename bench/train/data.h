/* The batches of `train`: those of a tensor file in turn, or one seeded batch again and again. */
#pragma once

#include "bench/session.h"
#include "model/io/inputs.h"

/* Starts zeroed. */
typedef struct {
    rn_inputs inputs;     /* of all ranks; its `path` is NULL for seeded data */
    uint64_t fingerprint; /* of those images and labels */
    rn_shape batch;       /* one rank's */
    float *images;        /* private, as is the rest */
    bool is_written;
    size_t written_first;
} rn_training_data;

/* Reads all of the file once, so that a bad value does not end the training halfway. `batch` is 0 for steps that take
 * the whole file. Close `data` whether or not this succeeds. */
rs_status rn_training_data_open(rn_training_data *data, const char *path, int batch, int classes,
                                const rn_session *session, rs_error *err);
void rn_training_data_close(rn_training_data *data);

/* The image of the file at which rank 0 starts the step that follows `steps_taken` others. */
size_t rn_training_data_place(const rn_training_data *data, const rn_session *session, int steps_taken);
/* Gives the session's plan this rank's share of that step. */
rs_status rn_training_data_write(rn_training_data *data, const rn_session *session, int steps_taken, rs_error *err);
