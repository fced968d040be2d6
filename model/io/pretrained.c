#include "model/io/pretrained.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"

static rs_status refuse_variant(const char *key, const json_t *value, rs_error *err) {
    rs_text text = {0};
    rs_json_write_line(&text, value);
    rs_error_set(err, "\"%s\" is %s, which makes a variant of ResNet that rn50 does not have", key,
                 rs_text_view(&text));
    rs_text_free(&text);
    return RS_UNSUPPORTED;
}

/* A key that is absent has its usual value. */
static rs_status require_word(const json_t *config, const char *key, const char *usual, rs_error *err) {
    const char *word = rs_json_get_string(config, key);
    return !word || !strcmp(word, usual) ? RS_OK : refuse_variant(key, json_object_get(config, key), err);
}

static rs_status require_false(const json_t *config, const char *key, rs_error *err) {
    return json_is_true(json_object_get(config, key)) ? refuse_variant(key, json_true(), err) : RS_OK;
}

/* The name may have more around it, as tv_resnet50 does. resnetblur50 has the very tensors of resnet50. */
static rs_status check_timm(const json_t *config, const rn_net *net, rs_error *err) {
    const char *architecture = rs_json_get_string(config, "architecture");
    if (!strstr(architecture, net->name))
        return rs_fail(err, RS_INVALID,
                       "it describes a %s, but rn50 would run the weights beside it as a %s; if it is another model's, "
                       "move it away",
                       architecture, net->name);
    static const char *const reshaping[] = {"act_layer", "aa_layer", "output_stride"};
    const json_t *arguments = json_object_get(config, "model_args");
    for (size_t i = 0; i < RS_COUNT(reshaping); i++)
        if (json_object_get(arguments, reshaping[i]))
            return refuse_variant(reshaping[i], json_object_get(arguments, reshaping[i]), err);
    RS_TRY(require_word(arguments, "global_pool", "avg", err));
    return require_word(config, "global_pool", "avg", err);
}

static rs_status check_transformers(const json_t *config, const rn_net *net, rs_error *err) {
    const json_t *depths = json_object_get(config, "depths");
    for (int i = 0; depths && i < RN_STAGES; i++)
        if (rs_json_to_number(json_array_get(depths, i)) != net->depths[i])
            return rs_fail(err, RS_INVALID,
                           "its \"depths\" are not those of the %s beside it; if it is another model's, move it away",
                           net->name);
    RS_TRY(require_word(config, "hidden_act", "relu", err));
    RS_TRY(require_false(config, "downsample_in_first_stage", err));
    return require_false(config, "downsample_in_bottleneck", err);
}

/* Older versions of timm wrote these settings at the top. */
static const json_t *timm_settings(const json_t *config) {
    const json_t *nested = json_object_get(config, "pretrained_cfg");
    return nested ? nested : json_object_get(config, "crop_pct") ? config : NULL;
}

static rn_config_kind kind_of(const json_t *config) {
    const char *architecture = rs_json_get_string(config, "architecture");
    const char *model_type = rs_json_get_string(config, "model_type");
    if (architecture && strstr(architecture, "resnet") && timm_settings(config)) return RN_TIMM_CONFIG;
    return model_type && !strcmp(model_type, "resnet") ? RN_TRANSFORMERS_CONFIG : RN_NO_CONFIG;
}

/* A link is not followed: in Hugging Face's cache, the links are what lies side by side. */
rs_status rn_pretrained_load(json_t **out, rs_path *path, const char *neighbour, const char *name, rs_error *err) {
    const char *slash = strrchr(neighbour, '/');
    snprintf(path->text, sizeof path->text, "%.*s%s", slash ? (int)(slash + 1 - neighbour) : 0, neighbour, name);
    *out = NULL;
    return access(path->text, F_OK) == 0 ? rs_json_load(out, path->text, err) : RS_OK;
}

rs_status rn_pretrained_open(rn_pretrained *pretrained, const char *weights, const rn_net *net, rs_error *err) {
    RS_TRY(rn_pretrained_load(&pretrained->config, &pretrained->path, weights, "config.json", err));
    pretrained->kind = kind_of(pretrained->config);
    if (pretrained->kind == RN_NO_CONFIG) return RS_OK;
    rs_status status =
        (pretrained->kind == RN_TIMM_CONFIG ? check_timm : check_transformers)(pretrained->config, net, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", pretrained->path.text);
    return status;
}

void rn_pretrained_free(rn_pretrained *pretrained) {
    json_decref(pretrained->config);
    pretrained->config = NULL;
}

const json_t *rn_pretrained_timm_settings(const rn_pretrained *pretrained) {
    return pretrained->kind == RN_TIMM_CONFIG ? timm_settings(pretrained->config) : NULL;
}

const char *rn_pretrained_class_name(const rn_pretrained *pretrained, int index, int classes) {
    if (pretrained->kind == RN_NO_CONFIG) return NULL;
    const json_t *names =
        json_object_get(pretrained->config, pretrained->kind == RN_TIMM_CONFIG ? "label_names" : "id2label");
    if (json_array_size(names) == (size_t)classes) return json_string_value(json_array_get(names, index));
    char key[16];
    snprintf(key, sizeof key, "%d", index);
    return json_object_size(names) == (size_t)classes ? rs_json_get_string(names, key) : NULL;
}
