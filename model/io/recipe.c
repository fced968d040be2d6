#include "model/io/recipe.h"

#include <math.h>
#include <string.h>

#include "base/json.h"

enum { MAX_SIDE = 65536, PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3 };

/* From this size up, transformers squeezes the whole picture into the square. */
enum { TRANSFORMERS_SQUASH_SIZE = 384 };

/* A recipe as a config gives it. What rn50 cannot follow is NAN or NULL, which is an error only if no wish covers it.
 */
typedef struct {
    double size, crop_fraction;
    const char *interpolation;
    rn_preprocessing rest;
} draft;

static const draft torchvision = {
    224, 0.875, "bilinear", {.mean = {0.485f, 0.456f, 0.406f}, .deviation = {0.229f, 0.224f, 0.225f}}};

static double number_or(const json_t *config, const char *key, double absent) {
    const json_t *value = json_object_get(config, key);
    return value && !json_is_null(value) ? rs_json_to_number(value) : absent;
}

static bool is_off(const json_t *config, const char *key) { return json_is_false(json_object_get(config, key)); }

/* One number stands for all three. A key that is absent leaves `out` alone. */
static rs_status read_channels(float out[3], const json_t *config, const char *key, double above, rs_error *err) {
    const json_t *value = json_object_get(config, key);
    for (int c = 0; value && c < 3; c++) {
        out[c] = (float)rs_json_to_number(json_array_size(value) == 3 ? json_array_get(value, c) : value);
        if (!isfinite(out[c]) || out[c] <= above)
            return rs_fail(err, RS_INVALID, "\"%s\" must be three numbers, for red, green and blue%s", key,
                           isinf(above) ? "" : ", each above 0");
    }
    return RS_OK;
}

static rs_status read_timm(draft *d, const json_t *settings, rs_error *err) {
    const json_t *shape = json_object_get(settings, "input_size");
    if (shape) d->size = rs_json_to_number(json_array_get(shape, 1));
    if (shape && d->size != rs_json_to_number(json_array_get(shape, 2))) d->size = NAN;
    d->crop_fraction = number_or(settings, "crop_pct", d->crop_fraction);
    const char *mode = rs_json_get_string(settings, "crop_mode");
    d->rest.squash = mode && !strcmp(mode, "squash");
    if (mode && !d->rest.squash && strcmp(mode, "center") != 0) d->crop_fraction = NAN;
    d->interpolation =
        json_object_get(settings, "interpolation") ? rs_json_get_string(settings, "interpolation") : "bicubic";
    RS_TRY(read_channels(d->rest.mean, settings, "mean", -INFINITY, err));
    return read_channels(d->rest.deviation, settings, "std", 0, err);
}

static rs_status read_transformers_colours(rn_preprocessing *how, const json_t *config, rs_error *err) {
    bool normalises = !is_off(config, "do_normalize");
    for (int c = 0; c < 3; c++) {
        how->mean[c] = normalises ? 0.5f : 0;
        how->deviation[c] = normalises ? 0.5f : 1;
    }
    if (normalises) RS_TRY(read_channels(how->mean, config, "image_mean", -INFINITY, err));
    if (normalises) RS_TRY(read_channels(how->deviation, config, "image_std", 0, err));
    double white = 255 * (is_off(config, "do_rescale") ? 1 : number_or(config, "rescale_factor", 1. / 255));
    if (!(white > 0)) return rs_fail(err, RS_INVALID, "\"rescale_factor\" must be a number above 0");
    for (int c = 0; c < 3; c++) {
        how->mean[c] = (float)(how->mean[c] / white);
        how->deviation[c] = (float)(how->deviation[c] / white);
    }
    return RS_OK;
}

/* transformers gives its ResNets the image processor of ConvNeXt. */
static rs_status read_transformers(draft *d, const json_t *config, const rn_recipe_wishes *wishes, rs_error *err) {
    const char *type = rs_json_get_string(config, "image_processor_type");
    if (!type) type = rs_json_get_string(config, "feature_extractor_type");
    const json_t *size = json_object_get(config, "size");
    d->size = json_is_object(size) ? number_or(size, "shortest_edge", NAN)
                                   : number_or(config, "size", TRANSFORMERS_SQUASH_SIZE);
    d->rest.squash = (wishes->crop ? wishes->crop : d->size) >= TRANSFORMERS_SQUASH_SIZE;
    d->rest.rounds_down = true;
    d->crop_fraction = d->rest.squash ? 1 : number_or(config, "crop_pct", d->crop_fraction);
    if ((type && !rs_after(type, "ConvNext")) || is_off(config, "do_resize")) d->crop_fraction = NAN;
    double filter = number_or(config, "resample", PILLOW_BICUBIC);
    d->interpolation = filter == PILLOW_BICUBIC ? "bicubic" : filter == PILLOW_BILINEAR ? "bilinear" : NULL;
    return read_transformers_colours(&d->rest, config, err);
}

static rs_status settle(rn_preprocessing *how, const draft *d, const rn_recipe_wishes *wishes, rs_error *err) {
    *how = d->rest;
    double crop = wishes->crop ? wishes->crop : d->size;
    if (!(crop >= RN_MIN_IMAGE_SIZE && crop <= MAX_SIDE))
        return rs_fail(err, RS_UNSUPPORTED,
                       "its image size is no square of %d px or more; choose one with --image-size", RN_MIN_IMAGE_SIZE);
    double resize = wishes->resize ? wishes->resize : floor(crop / d->crop_fraction);
    if (!wishes->resize && !(resize >= crop && resize <= MAX_SIDE))
        return rs_fail(
            err, RS_UNSUPPORTED,
            "it does not resize a picture and crop its centre, as rn50 does; choose the shorter side with --resize");
    how->crop = (int)crop;
    how->resize = (int)resize;
    how->squash = how->squash && !wishes->resize;
    const char *filter = d->interpolation ? d->interpolation : "";
    how->interpolation = wishes->has_interpolation    ? wishes->interpolation
                         : !strcmp(filter, "bicubic") ? RN_BICUBIC
                                                      : RN_BILINEAR;
    if (wishes->has_interpolation || !strcmp(filter, "bicubic") || !strcmp(filter, "bilinear")) return RS_OK;
    return rs_fail(err, RS_UNSUPPORTED, "its filter is neither bilinear nor bicubic; choose one with --interpolation");
}

rs_status rn_recipe_find(rn_recipe *recipe, const rn_pretrained *pretrained, const rn_recipe_wishes *wishes,
                         rs_error *err) {
    const json_t *timm = rn_pretrained_timm_settings(pretrained);
    json_t *processor = NULL;
    /* Beside the config.json of some other model, the processor would be that model's too. */
    if (pretrained->kind == RN_TRANSFORMERS_CONFIG || !pretrained->config)
        RS_TRY(rn_pretrained_load(&processor, &recipe->source, pretrained->path.text, "preprocessor_config.json", err));
    if (!processor) recipe->source = timm ? pretrained->path : (rs_path){""};
    recipe->is_changed = wishes->crop || wishes->resize || wishes->has_interpolation;
    draft d = torchvision;
    rs_status status = timm        ? read_timm(&d, timm, err)
                       : processor ? read_transformers(&d, processor, wishes, err)
                                   : RS_OK;
    if (status == RS_OK) status = settle(&recipe->preprocessing, &d, wishes, err);
    json_decref(processor);
    if (status != RS_OK) {
        rs_error_prefix(err, "%s", recipe->source.text);
        return status;
    }
    const rn_preprocessing *how = &recipe->preprocessing;
    if (how->resize >= how->crop) return RS_OK;
    return rs_fail(err, RS_INVALID, "--resize is %d; use at least the image size, %d", how->resize, how->crop);
}

static const char *filter_name(const rn_preprocessing *how) {
    return how->interpolation == RN_BICUBIC ? "bicubic" : "bilinear";
}

void rn_recipe_describe(rs_text *out, const rn_recipe *recipe) {
    const rn_preprocessing *how = &recipe->preprocessing;
    const char *source = recipe->source.text;
    rs_text_addf(out, "preprocessing by %s%s: ", *source ? source : "torchvision's recipe",
                 recipe->is_changed ? " and your flags" : "");
    rs_text_addf(out, "%s to %d px, %s; centre crop of %d px; mean %g %g %g, std %g %g %g",
                 how->squash ? "both sides" : "shorter side", how->resize, filter_name(how), how->crop, how->mean[0],
                 how->mean[1], how->mean[2], how->deviation[0], how->deviation[1], how->deviation[2]);
    if (!*source) rs_text_add(out, " (no config beside the weights gives one)");
}

static json_t *channels_to_json(const float values[3]) {
    double rounded[3];
    for (int c = 0; c < 3; c++) rounded[c] = round(values[c] * 1e6) / 1e6;
    return rs_json_numbers(rounded, 3);
}

json_t *rn_recipe_to_json(const rn_recipe *recipe) {
    const rn_preprocessing *how = &recipe->preprocessing;
    return json_pack("{so si sb ss si so so}", "config",
                     rs_json_string(*recipe->source.text ? recipe->source.text : NULL), "resize", how->resize, "squash",
                     how->squash, "interpolation", filter_name(how), "crop", how->crop, "mean",
                     channels_to_json(how->mean), "std", channels_to_json(how->deviation));
}
