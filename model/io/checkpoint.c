#include "model/io/checkpoint.h"

#include <limits.h>

#include "base/json.h"

#define VERSION_KEY "rn50_checkpoint"

enum { VERSION = 1 };

void rn_checkpoint_free(rn_checkpoint *checkpoint) {
    rn_weights_free(&checkpoint->weights);
    json_decref(checkpoint->settings);
    *checkpoint = (rn_checkpoint){0};
}

bool rn_checkpoint_is_one(const char *path) {
    rn_safetensors file = {0};
    rn_safetensors_open(&file, path, &(rs_error){0}); /* a truncated file has its metadata too */
    bool marked = json_object_get(file.metadata, VERSION_KEY);
    rn_safetensors_close(&file);
    return marked;
}

static rs_status take(rn_checkpoint *checkpoint, rn_safetensors *file, rs_error *err) {
    double version = rs_json_get_number(file->metadata, VERSION_KEY), step = rs_json_get_number(file->metadata, "step");
    if (version > VERSION)
        return rs_fail(err, RS_UNSUPPORTED, "a later rn50 wrote this checkpoint; go on with that one");
    if (version != VERSION || !(step >= 0 && step <= INT_MAX))
        return rs_fail(err, RS_INVALID, "this is not a checkpoint of rn50's, or its header is damaged");
    checkpoint->step = (int)step;
    checkpoint->settings = json_incref(file->metadata);
    return rn_weights_take(&checkpoint->weights, file, true, err);
}

rs_status rn_checkpoint_load(rn_checkpoint *checkpoint, const char *path, rs_error *err) {
    rn_safetensors file = {0};
    rs_status status;
    RS_CHECK(rn_safetensors_open(&file, path, err));
    status = take(checkpoint, &file, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
done:
    rn_safetensors_close(&file);
    return status;
}

rs_status rn_checkpoint_save(const char *path, const rn_checkpoint *checkpoint, rs_error *err) {
    json_t *metadata =
        json_pack("{so so}", VERSION_KEY, json_sprintf("%d", VERSION), "step", json_sprintf("%d", checkpoint->step));
    rs_status status = json_object_update_missing(metadata, checkpoint->settings)
                           ? rs_fail_memory(err)
                           : rn_weights_save(path, &checkpoint->weights, metadata, err);
    json_decref(metadata);
    return status;
}
