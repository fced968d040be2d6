#include "reporter/ci/tighten.h"

#include <string.h>

const char *const rs_command_keys[] = {"build",     "prepare",      "run",     "base",   "head",
                                       "reference", "time_command", "measure", "tables", NULL};

/* A key that is not named here is taken to loosen. The last two are refused later, in words of their own. */
static const char *const harmless_keys[] = {
    "$schema",         "description", "suite",         "format",   "verbose", "no_profile", "base_label", "head_label",
    "reference_label", "timeout",     "build_timeout", "gpu_wait", "rebuild", "strict",     "anchor",     "min_pairs",
    "history",         "forge",       "repo",          "api_url",  "ca_file", NULL};
static const char *const harmless_limits[] = {"cases", "comment", "max_ms", "max_memory_growth", "min_vs_reference",
                                              NULL};

static bool is_among(const char *key, const char *const *keys) {
    while (*keys && strcmp(*keys, key) != 0) keys++;
    return *keys;
}

static bool limit_tightens(const char *key, const json_t *value, rs_leeway leeway) {
    if (!strcmp(key, "min_speed") || !strcmp(key, "min_vs_anchor")) return rs_json_to_number(value) >= leeway.min_speed;
    return is_among(key, harmless_limits) || (leeway.brings_benchmark && !strcmp(key, "better"));
}

static bool key_tightens(const char *key, const json_t *value, rs_leeway leeway) {
    if (!strcmp(key, "min_speed")) return limit_tightens(key, value, leeway);
    if (!strcmp(key, "gpus")) return !json_is_string(value) || strcmp(json_string_value(value), "none") != 0;
    return is_among(key, harmless_keys) || (leeway.brings_benchmark && is_among(key, rs_command_keys));
}

static rs_status keep_thresholds(json_t **kept, const json_t *thresholds, rs_leeway leeway, rs_error *err) {
    for (size_t i = 0; i < json_array_size(thresholds); i++) {
        json_t *threshold = json_copy(json_array_get(thresholds, i)), *value;
        const char *key;
        void *next;
        json_object_foreach_safe(threshold, next, key, value) {
            if (!limit_tightens(key, value, leeway)) json_object_del(threshold, key);
        }
        if (json_object_size(threshold) - (json_object_get(threshold, "comment") != NULL) > 1)
            RS_TRY(rs_json_push(kept, threshold, err));
        else
            json_decref(threshold);
    }
    return RS_OK;
}

rs_status rs_config_keep_tightening(json_t **kept, rs_text *dropped, json_t *config, rs_leeway leeway, rs_error *err) {
    const char *key;
    json_t *value;
    if (!(*kept = json_object())) return rs_fail_memory(err);
    json_object_foreach(config, key, value) {
        json_t *part = key_tightens(key, value, leeway) ? json_incref(value) : NULL;
        if (!strcmp(key, "thresholds")) RS_TRY(keep_thresholds(&part, value, leeway, err));
        if (!json_equal(part, value) && strcmp(key, "renamed") != 0) rs_text_addf(dropped, ", %s", key);
        if (part) RS_TRY(rs_json_put(kept, key, part, err));
    }
    return RS_OK;
}
