/* What `infer` classifies, one batch at a time: pictures, or the images of a tensor file. */
#pragma once

#include "bench/infer/picture_list.h"
#include "model/io/inputs.h"
#include "model/io/recipe.h"

/* Starts zeroed. Either `pictures` and `recipe` are filled, or `tensors` is. */
typedef struct {
    rn_picture_list pictures;
    rn_recipe recipe;
    rn_inputs tensors;
} rn_images;

/* Of all images together. */
rn_shape rn_images_shape(const rn_images *images);
bool rn_images_have_labels(const rn_images *images);
void rn_images_free(rn_images *images);

typedef struct {
    size_t index;
    const char *path;  /* NULL for an image of a tensor file */
    int label;         /* may be RN_NO_LABEL */
    const char *error; /* why the picture could not be read, or NULL */
} rn_image;

typedef struct {
    rn_shape shape;
    float *values;
    int count; /* of images read, which the last batch has fewer of */
    rn_image *images;
    rn_picture_file *files; /* private */
} rn_batch;

/* Free `batch`, which starts zeroed, whether or not this succeeds. */
rs_status rn_batch_create(rn_batch *batch, const rn_images *images, int most, rs_error *err);
void rn_batch_free(rn_batch *batch);
/* A picture that cannot be read is no failure: it keeps its place, with an `error` and with values of no meaning. */
rs_status rn_batch_read(rn_batch *batch, const rn_images *images, size_t first, rs_error *err);
