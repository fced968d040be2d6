#include "bench/infer/images.h"

#include <stdlib.h>

rn_shape rn_images_shape(const rn_images *images) {
    int side = images->recipe.preprocessing.crop;
    return images->pictures.count ? (rn_shape){(int)images->pictures.count, side, side, 3} : images->tensors.shape;
}

bool rn_images_have_labels(const rn_images *images) {
    for (size_t i = 0; i < images->pictures.count; i++)
        if (images->pictures.items[i].label != RN_NO_LABEL) return true;
    return images->tensors.labels;
}

void rn_images_free(rn_images *images) {
    rn_picture_list_free(&images->pictures);
    rn_inputs_close(&images->tensors);
}

rs_status rn_batch_create(rn_batch *batch, const rn_images *images, int most, rs_error *err) {
    batch->shape = rn_images_shape(images);
    if (batch->shape.n > most) batch->shape.n = most;
    batch->values = calloc(rn_shape_count(batch->shape), sizeof *batch->values);
    batch->images = calloc(batch->shape.n, sizeof *batch->images);
    batch->files = calloc(batch->shape.n, sizeof *batch->files);
    return batch->values && batch->images && batch->files ? RS_OK : rs_fail_memory(err);
}

void rn_batch_free(rn_batch *batch) {
    free(batch->values);
    free(batch->images);
    free(batch->files);
    *batch = (rn_batch){0};
}

static void read_pictures(rn_batch *batch, const rn_images *images, size_t first) {
    const rn_listed_picture *listed = images->pictures.items + first;
    for (int i = 0; i < batch->count; i++) batch->files[i].path = listed[i].path;
    rn_preprocess_files(batch->values, batch->files, batch->count, &images->recipe.preprocessing);
    for (int i = 0; i < batch->count; i++) {
        const char *error = batch->files[i].status == RS_OK ? NULL : batch->files[i].error.message;
        batch->images[i] = (rn_image){first + i, listed[i].path, listed[i].label, error};
    }
}

static rs_status read_tensors(rn_batch *batch, const rn_inputs *tensors, size_t first, rs_error *err) {
    for (int i = 0; i < batch->count; i++)
        batch->images[i] = (rn_image){first + i, .label = tensors->labels ? tensors->labels[first + i] : RN_NO_LABEL};
    return rn_inputs_read_images(batch->values, tensors, first, batch->count, err);
}

rs_status rn_batch_read(rn_batch *batch, const rn_images *images, size_t first, rs_error *err) {
    int left = rn_images_shape(images).n - (int)first;
    batch->count = left < batch->shape.n ? left : batch->shape.n;
    if (!images->pictures.count) return read_tensors(batch, &images->tensors, first, err);
    read_pictures(batch, images, first);
    return RS_OK;
}
