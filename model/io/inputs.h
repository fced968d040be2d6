/* Images with their labels in a safetensors file. The images stay in the file until they are asked for. */
#pragma once

#include "model/graph/node.h"
#include "model/io/safetensors.h"

typedef struct {
    const char *path;
    rn_shape shape;  /* of all images together */
    int32_t *labels; /* each a class; NULL until they are read */
    rn_safetensors file;
    rn_stored images;
} rn_inputs;

/* Finds "images" (N, 3, H, W). Close `inputs`, which starts zeroed, whether or not this succeeds. Errors here and
 * below name the path. */
rs_status rn_inputs_open(rn_inputs *inputs, const char *path, rs_error *err);
void rn_inputs_close(rn_inputs *inputs);

/* As NHWC. */
rs_status rn_inputs_read_images(float *out, const rn_inputs *inputs, size_t first, size_t count, rs_error *err);

bool rn_inputs_have_labels(const rn_inputs *inputs);
/* Reads "labels" (N). */
rs_status rn_inputs_read_labels(rn_inputs *inputs, int classes, rs_error *err);
