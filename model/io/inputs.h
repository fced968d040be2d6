/* A batch of images with their labels, from a safetensors file. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "model/graph/node.h"

typedef struct {
    rn_shape shape;
    float *images;   /* NHWC */
    int32_t *labels; /* each a class; NULL unless asked for */
} rn_inputs;

/* Reads "images" (N, 3, H, W) and, if wanted, "labels" (N). Free `inputs`, which starts zeroed, whether or not this
 * succeeds. */
rs_status rn_inputs_load(rn_inputs *inputs, const char *path, bool with_labels, rs_error *err);
void rn_inputs_free(rn_inputs *inputs);
