#include "model/io/inputs.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "model/io/safetensors.h"
#include "model/model.h"

static rs_status read_images(rn_inputs *inputs, const rn_safetensors *file, rs_error *err) {
    rn_stored stored;
    RS_TRY(rn_safetensors_find(&stored, file, "images", err));
    const size_t *sizes = stored.dims.sizes;
    size_t count = rn_dims_count(&stored.dims);
    if (stored.dims.rank != 4 || sizes[1] != 3 || !count || sizes[0] > INT_MAX || sizes[2] * sizes[3] > INT_MAX)
        return rs_fail(err, RS_INVALID, "\"images\" has the shape %s; use [N, 3, H, W]",
                       rn_dims_format(&stored.dims).text);
    inputs->shape = (rn_shape){(int)sizes[0], (int)sizes[2], (int)sizes[3], 3};
    inputs->images = malloc(count * sizeof *inputs->images);
    if (!inputs->images) return rs_fail_memory(err);
    return rn_stored_read_floats(inputs->images, &stored, err);
}

static rs_status narrow_labels(int32_t *out, const int64_t *labels, int count, rs_error *err) {
    for (int i = 0; i < count; i++) {
        if (labels[i] < 0 || labels[i] >= RN_IMAGENET_CLASSES)
            return rs_fail(err, RS_INVALID, "label %d is %" PRId64 "; use 0 to %d", i, labels[i],
                           RN_IMAGENET_CLASSES - 1);
        out[i] = (int32_t)labels[i];
    }
    return RS_OK;
}

static rs_status read_labels(rn_inputs *inputs, const rn_safetensors *file, rs_error *err) {
    rn_stored stored;
    int count = inputs->shape.n;
    RS_TRY(rn_safetensors_find(&stored, file, "labels", err));
    if (stored.dims.rank != 1 || stored.dims.sizes[0] != (size_t)count)
        return rs_fail(err, RS_INVALID, "\"labels\" has the shape %s; use [%d], one for each image",
                       rn_dims_format(&stored.dims).text, count);
    int64_t *wide = malloc(count * sizeof *wide);
    inputs->labels = malloc(count * sizeof *inputs->labels);
    rs_status status = wide && inputs->labels ? rn_stored_read_integers(wide, &stored, err) : rs_fail_memory(err);
    if (status == RS_OK) status = narrow_labels(inputs->labels, wide, count, err);
    free(wide);
    return status;
}

rs_status rn_inputs_load(rn_inputs *inputs, const char *path, bool with_labels, rs_error *err) {
    rn_safetensors file = {0};
    rs_status status;
    RS_CHECK(rn_safetensors_open(&file, path, err));
    status = read_images(inputs, &file, err);
    if (status == RS_OK && with_labels) status = read_labels(inputs, &file, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
done:
    rn_safetensors_close(&file);
    return status;
}

void rn_inputs_free(rn_inputs *inputs) {
    free(inputs->images);
    free(inputs->labels);
    *inputs = (rn_inputs){0};
}
