#include "bench/weights.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/text.h"

const char *rn_weights_path(rs_path *buffer, const char *given) {
    struct stat info;
    if (!given || stat(given, &info) != 0 || !S_ISDIR(info.st_mode)) return given;
    snprintf(buffer->text, sizeof buffer->text, "%s%smodel.safetensors", given, rs_ends_with(given, "/") ? "" : "/");
    return buffer->text;
}

rs_status rn_check_model(const rs_args *args, int wanted, const rn_state *state, const char *path, rs_error *err) {
    if (rs_args_source(args, "model") == RS_FROM_DEFAULT || state->net == &rn_nets[wanted]) return RS_OK;
    return rs_fail(err, RS_INVALID, "--model is %s, but %s holds a %s; leave it out", rn_nets[wanted].name, path,
                   state->net->name);
}

rs_status rn_open_weights(rn_weights *weights, rn_pretrained *pretrained, const char *path, const rs_args *args,
                          int model, rs_error *err) {
    RS_TRY(rn_weights_load(weights, path, err));
    RS_TRY(rn_check_model(args, model, weights->state, path, err));
    return rn_pretrained_open(pretrained, path, weights->state->net, err);
}

/* A checkpoint says so in the same words. */
rs_status rn_save_weights(const char *path, const rn_weights *weights, bool are_noise, rs_error *err) {
    json_t *metadata = NULL;
    if (are_noise) RS_TRY(rs_json_put(&metadata, "inputs", json_string("none"), err));
    rs_status status = rn_weights_save(path, weights, metadata, err);
    json_decref(metadata);
    return status;
}

bool rn_weights_are_noise(const char *path) {
    rn_safetensors file = {0};
    struct stat info; /* a pipe can be read only once */
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode)) rn_safetensors_open(&file, path, &(rs_error){0});
    const char *inputs = rs_json_get_string(file.metadata, "inputs");
    bool are_noise = inputs && !strcmp(inputs, "none");
    rn_safetensors_close(&file);
    return are_noise;
}
