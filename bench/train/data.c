#include "bench/train/data.h"

#include <stdlib.h>
#include <string.h>

#include "model/io/fingerprint.h"
#include "model/upload.h"

/* Each rank reads its own node's copy. */
static rs_status compare_with_rank_zero(const rn_inputs *inputs, rn_job *job, rs_error *err) {
    rn_shape own = inputs->shape, first = own;
    RS_TRY(rn_job_share(job, &first, sizeof first, err));
    if (memcmp(&own, &first, sizeof own) == 0) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s has %d images of %dx%d, but rank 0's file has %d of %dx%d", inputs->path, own.n,
                   own.h, own.w, first.n, first.h, first.w);
}

static rs_status choose_batch(rn_training_data *data, int batch, int world, rs_error *err) {
    const char *path = data->inputs.path;
    int count = data->inputs.shape.n;
    if (count % world)
        return rs_fail(err, RS_INVALID, "%s: %d images cannot be split evenly over %d ranks", path, count, world);
    if (batch && count % (world * batch))
        return rs_fail(err, RS_INVALID, "%s: %d images make no whole number of steps of %d; change --batch", path,
                       count, world * batch);
    data->batch = data->inputs.shape;
    data->batch.n = batch ? batch : count / world;
    if (data->batch.n <= RN_MAX_BATCH) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s: %d images are too many for one step; choose a --batch of up to %d", path,
                   count, RN_MAX_BATCH);
}

static rs_status read_through(rn_training_data *data, rs_error *err) {
    size_t count = data->inputs.shape.n, image_bytes = rn_shape_count(data->batch) / data->batch.n * sizeof(float);
    data->fingerprint = rn_fingerprint(0, data->inputs.labels, count * sizeof *data->inputs.labels);
    for (size_t i = 0; i < count; i++) {
        RS_TRY(rn_inputs_read_images(data->images, &data->inputs, i, 1, err));
        data->fingerprint = rn_fingerprint(data->fingerprint, data->images, image_bytes);
    }
    return RS_OK;
}

rs_status rn_training_data_open(rn_training_data *data, const char *path, int batch, int classes,
                                const rn_session *session, rs_error *err) {
    RS_TRY(rn_inputs_open(&data->inputs, path, err));
    RS_TRY(rn_inputs_read_labels(&data->inputs, classes, err));
    RS_TRY(choose_batch(data, batch, rn_session_world(session), err));
    if (session->job) RS_TRY(compare_with_rank_zero(&data->inputs, session->job, err));
    data->images = calloc(rn_shape_count(data->batch), sizeof *data->images);
    return data->images ? read_through(data, err) : rs_fail_memory(err);
}

void rn_training_data_close(rn_training_data *data) {
    rn_inputs_close(&data->inputs);
    free(data->images);
    *data = (rn_training_data){0};
}

size_t rn_training_data_place(const rn_training_data *data, const rn_session *session, int steps_taken) {
    if (!data->inputs.path) return 0;
    return (size_t)steps_taken * rn_session_world(session) * data->batch.n % data->inputs.shape.n;
}

rs_status rn_training_data_write(rn_training_data *data, const rn_session *session, int steps_taken, rs_error *err) {
    rn_plan *plan = session->plan;
    int rank = rn_session_rank(session);
    size_t first = rn_training_data_place(data, session, steps_taken) + (size_t)rank * data->batch.n;
    if (data->is_written && data->written_first == first) return RS_OK;
    data->is_written = true;
    data->written_first = first;
    if (!data->inputs.path) {
        RS_TRY(rn_seeded_write_images(plan, session->options.seed, rank, err));
        return rn_seeded_write_labels(plan, session->options.seed, rank, 0, err);
    }
    RS_TRY(rn_inputs_read_images(data->images, &data->inputs, first, data->batch.n, err));
    RS_TRY(rn_plan_write(plan, plan->graph->images, data->images, err));
    return rn_plan_write(plan, plan->graph->labels, data->inputs.labels + first, err);
}
