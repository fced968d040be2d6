#include "reporter/secrets/data.h"

#include <stdlib.h>
#include <string.h>

#include "reporter/secrets/names.h"
#include "reporter/secrets/text.h"

/* A new reference to `value` if that has no secret, else a copy without them. NULL if memory ran out. */
static json_t *without_secrets(json_t *value);

static json_t *string_without_secrets(json_t *string) {
    char *text = strdup(json_string_value(string));
    json_t *clean = !text ? NULL : rs_hide_secrets(text) ? rs_json_string(text) : json_incref(string);
    free(text);
    return clean;
}

static json_t *array_without_secrets(json_t *array) {
    json_t *clean = json_incref(array), *item;
    size_t i;
    json_array_foreach(array, i, item) {
        json_t *own = without_secrets(item);
        if (own != item && clean == array) {
            json_decref(array);
            clean = json_copy(array);
        }
        if (json_array_set_new(clean, i, own) == 0) continue;
        json_decref(clean);
        return NULL;
    }
    return clean;
}

static json_t *object_without_secrets(json_t *object) {
    json_t *clean = json_object(), *item;
    const char *key;
    bool same = true, whole = clean;
    json_object_foreach(object, key, item) {
        char *name = strdup(key);
        bool is_named = json_string_length(item) >= RS_SHORTEST_SECRET && rs_name_is_surely_secret(key, strlen(key));
        json_t *own = is_named ? json_string(RS_HIDDEN) : without_secrets(item);
        same &= !rs_hide_secrets(name) && own == item;
        whole &= json_object_set_new(clean, name, own) == 0;
        free(name);
    }
    if (whole && !same) return clean;
    json_decref(clean);
    return whole ? json_incref(object) : NULL;
}

static json_t *without_secrets(json_t *value) {
    if (json_is_string(value)) return string_without_secrets(value);
    if (json_is_array(value)) return array_without_secrets(value);
    return json_is_object(value) ? object_without_secrets(value) : json_incref(value);
}

static rs_status hide_in_json(json_t **value, rs_error *err) {
    if (!*value) return RS_OK;
    json_t *clean = without_secrets(*value);
    if (!clean) return rs_fail_memory(err);
    json_decref(*value);
    *value = clean;
    return RS_OK;
}

/* Going through JSON reaches every field that is ever written. */
rs_status rs_hide_secrets_in_result(rs_result *result, rs_error *err) {
    json_t *json;
    RS_TRY(rs_result_to_json(&json, result, err));
    json_t *clean = without_secrets(json);
    rs_status status = clean ? RS_OK : rs_fail_memory(err);
    if (clean && clean != json) {
        rs_result_free(result);
        status = rs_result_from_json(result, clean, err);
        if (status != RS_OK) rs_error_prefix(err, "its result holds a secret, and is not valid with that hidden");
    }
    json_decref(clean);
    json_decref(json);
    return status;
}

rs_status rs_hide_secrets_in_comparison(rs_comparison *comparison, rs_error *err) {
    for (rs_side *side = comparison->sides; side < comparison->sides + RS_N_ROLES; side++) {
        rs_hide_secrets(side->label);
        rs_hide_secrets(side->command);
        rs_hide_secrets(side->file);
    }
    for (size_t i = 0; i < comparison->n_failures; i++) {
        rs_hide_secrets(comparison->failures[i].message);
        rs_hide_secrets(comparison->failures[i].output);
    }
    for (size_t i = 0; i < comparison->n_notes; i++) rs_hide_secrets(comparison->notes[i]);
    rs_hide_secrets(comparison->repeat);
    rs_hide_secrets(comparison->unused_change);
    rs_hide_secrets(comparison->pull_request.run_url);
    rs_hide_secrets(comparison->rules.cases);
    RS_TRY(hide_in_json(&comparison->rules.renamed, err));
    return hide_in_json(&comparison->rules.thresholds, err);
}

rs_status rs_hide_secrets_in_runs(rs_comparison *comparison, rs_error *err) {
    for (rs_side *side = comparison->sides; side < comparison->sides + RS_N_ROLES; side++) {
        for (size_t i = 0; i < side->n_runs; i++) RS_TRY(rs_hide_secrets_in_result(&side->runs[i].result, err));
        for (size_t i = 0; i < side->n_profiles; i++) RS_TRY(rs_hide_secrets_in_result(&side->profiles[i], err));
    }
    return RS_OK;
}
