#include "model/io/inputs.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

static rs_status name_path(rs_status status, const rn_inputs *inputs, rs_error *err) {
    if (status != RS_OK) rs_error_prefix(err, "%s", inputs->path);
    return status;
}

static rs_status find_images(rn_inputs *inputs, rs_error *err) {
    RS_TRY(rn_safetensors_find(&inputs->images, &inputs->file, "images", err));
    const rn_dims *dims = &inputs->images.dims;
    const size_t *sizes = dims->sizes;
    if (dims->rank != 4 || sizes[1] != 3 || !rn_dims_count(dims) || sizes[0] > INT_MAX || sizes[2] * sizes[3] > INT_MAX)
        return rs_fail(err, RS_INVALID, "\"images\" has the shape %s; use [N, 3, H, W]", rn_dims_format(dims).text);
    inputs->shape = (rn_shape){(int)sizes[0], (int)sizes[2], (int)sizes[3], 3};
    return RS_OK;
}

rs_status rn_inputs_open(rn_inputs *inputs, const char *path, rs_error *err) {
    inputs->path = path;
    RS_TRY(rn_safetensors_open(&inputs->file, path, err));
    return name_path(find_images(inputs, err), inputs, err);
}

void rn_inputs_close(rn_inputs *inputs) {
    rn_safetensors_close(&inputs->file);
    free(inputs->labels);
    *inputs = (rn_inputs){0};
}

rs_status rn_inputs_read_images(float *out, const rn_inputs *inputs, size_t first, size_t count, rs_error *err) {
    rn_stored rows = rn_stored_rows(&inputs->images, first, count);
    return name_path(rn_stored_read_floats(out, &rows, err), inputs, err);
}

bool rn_inputs_have_labels(const rn_inputs *inputs) { return json_object_get(inputs->file.header, "labels"); }

static rs_status read_labels(int32_t *out, int64_t *wide, const rn_inputs *inputs, int classes, rs_error *err) {
    rn_stored stored;
    int count = inputs->shape.n;
    RS_TRY(rn_safetensors_find(&stored, &inputs->file, "labels", err));
    if (stored.dims.rank != 1 || stored.dims.sizes[0] != (size_t)count)
        return rs_fail(err, RS_INVALID, "\"labels\" has the shape %s; use [%d], one for each image",
                       rn_dims_format(&stored.dims).text, count);
    RS_TRY(rn_stored_read_integers(wide, &stored, err));
    for (int i = 0; i < count; i++) {
        if (wide[i] < 0 || wide[i] >= classes)
            return rs_fail(err, RS_INVALID, "label %d is %" PRId64 "; use 0 to %d", i, wide[i], classes - 1);
        out[i] = (int32_t)wide[i];
    }
    return RS_OK;
}

rs_status rn_inputs_read_labels(rn_inputs *inputs, int classes, rs_error *err) {
    int64_t *wide = calloc(inputs->shape.n, sizeof *wide);
    int32_t *labels = calloc(inputs->shape.n, sizeof *labels);
    rs_status status = wide && labels ? read_labels(labels, wide, inputs, classes, err) : rs_fail_memory(err);
    free(wide);
    if (status == RS_OK)
        inputs->labels = labels;
    else
        free(labels);
    return name_path(status, inputs, err);
}
