#include "model/io/weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/io/safetensors.h"

#define EXPECTED "rn50 needs a ResNet50 with torchvision's names and 1000 classes"

enum { KEY_BYTES = 512 };

static rn_dims stored_dims(const rn_state_entry *entry) {
    rn_shape s = entry->shape;
    if (rn_state_is_vector(entry)) return (rn_dims){1, {s.c}};
    return entry->kind == RN_HEAD_WEIGHT ? (rn_dims){2, {s.n, s.c}} : (rn_dims){4, {s.n, s.c, s.h, s.w}};
}

static bool has_counter(const rn_state_entry *entry) { return entry->kind == RN_RUNNING_VARIANCE; }

static void name_counter(char *out, size_t size, const char *prefix, const rn_state_entry *entry) {
    snprintf(out, size, "%s%.*s.num_batches_tracked", prefix, (int)(strrchr(entry->name, '.') - entry->name),
             entry->name);
}

static void find_prefix(char *out, size_t size, json_t *header) {
    static const char landmark[] = "layer1.0.conv1.weight";
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (rs_ends_with(name, landmark)) snprintf(out, size, "%.*s", (int)(strlen(name) - strlen(landmark)), name);
    }
}

static rs_status find_shaped(rn_stored *out, const rn_safetensors *file, const char *key, rn_dims dims, rs_error *err) {
    if (!json_object_get(file->header, key)) return rs_fail(err, RS_INVALID, "\"%s\" is missing; " EXPECTED, key);
    RS_TRY(rn_safetensors_find(out, file, key, err));
    if (out->dims.rank == dims.rank && !memcmp(out->dims.sizes, dims.sizes, sizeof dims.sizes)) return RS_OK;
    return rs_fail(err, RS_INVALID, "\"%s\" has the shape %s, not %s; " EXPECTED, key, rn_dims_format(&out->dims).text,
                   rn_dims_format(&dims).text);
}

/* Both take what they have read out of the header. */
static rs_status take_values(rn_state_entry *entry, rn_safetensors *file, const char *prefix, rs_error *err) {
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "%s%s", prefix, entry->name);
    rn_stored stored;
    RS_TRY(find_shaped(&stored, file, key, stored_dims(entry), err));
    RS_TRY(rn_stored_read_floats(entry->values, &stored, err));
    json_object_del(file->header, key);
    return RS_OK;
}

static rs_status take_counter(rn_state_entry *entry, rn_safetensors *file, const char *prefix, rs_error *err) {
    char key[KEY_BYTES];
    name_counter(key, sizeof key, prefix, entry);
    entry->batches = 0;
    if (!json_object_get(file->header, key)) return RS_OK;
    rn_stored stored;
    RS_TRY(rn_safetensors_find(&stored, file, key, err));
    if (rn_dims_count(&stored.dims) != 1) return rs_fail(err, RS_INVALID, "\"%s\" must be a single number", key);
    if (stored.is_integer) {
        RS_TRY(rn_stored_read_integers(&entry->batches, &stored, err));
    } else { /* casting a whole state dict turns the counters into floats, which may overflow */
        float value;
        if (rn_stored_read_floats(&value, &stored, err) == RS_OK && value > 0 && value < 1e15f)
            entry->batches = (int64_t)value;
    }
    if (entry->batches < 0 || entry->batches > INT64_MAX / 2)
        return rs_fail(err, RS_INVALID, "\"%s\" is no count of batches", key);
    json_object_del(file->header, key);
    return RS_OK;
}

static rs_status take_all(rn_state *state, rn_safetensors *file, rs_error *err) {
    char prefix[KEY_BYTES / 2] = "";
    find_prefix(prefix, sizeof prefix, file->header);
    for (int i = 0; i < state->count; i++) {
        RS_TRY(take_values(&state->entries[i], file, prefix, err));
        if (has_counter(&state->entries[i])) RS_TRY(take_counter(&state->entries[i], file, prefix, err));
    }
    /* ResNet101 has every tensor of ResNet50, in the same shape. */
    void *left = json_object_iter(file->header);
    return left ? rs_fail(err, RS_INVALID, "\"%.200s\" is no part of the model; " EXPECTED, json_object_iter_key(left))
                : rn_weights_check(state, err);
}

rs_status rn_weights_check(const rn_state *state, rs_error *err) {
    for (const rn_state_entry *entry = state->entries; entry < state->entries + state->count; entry++) {
        bool is_variance = has_counter(entry);
        for (size_t i = 0, count = rn_shape_count(entry->shape); i < count; i++) {
            if (!isfinite(entry->values[i]))
                return rs_fail(err, RS_INVALID, "\"%s\" holds a value that is not finite", entry->name);
            if (is_variance && entry->values[i] < 0)
                return rs_fail(err, RS_INVALID, "\"%s\" holds a negative variance", entry->name);
        }
    }
    return RS_OK;
}

rs_status rn_weights_load(rn_state *state, const char *path, rs_error *err) {
    rn_safetensors file = {0};
    rs_status status;
    RS_CHECK(rn_safetensors_open(&file, path, err));
    status = take_all(state, &file, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
done:
    rn_safetensors_close(&file);
    return status;
}

rs_status rn_weights_save(const char *path, const rn_state *state, rs_error *err) {
    rn_to_store *tensors = calloc(2 * state->count, sizeof *tensors);
    if (!tensors) return rs_fail_memory(err);
    size_t count = 0;
    for (const rn_state_entry *entry = state->entries; entry < state->entries + state->count; entry++) {
        tensors[count] = (rn_to_store){.dims = stored_dims(entry), .floats = entry->values};
        memcpy(tensors[count++].name, entry->name, sizeof entry->name);
        if (!has_counter(entry)) continue;
        tensors[count].integers = &entry->batches;
        name_counter(tensors[count++].name, sizeof tensors->name, "", entry);
    }
    rs_status status = rn_safetensors_save(path, tensors, count, NULL, err);
    free(tensors);
    return status;
}
