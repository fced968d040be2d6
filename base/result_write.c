/* The native result as JSON. What is absent, empty or implied is left out. */
#include <math.h>

#include "base/result.h"

static rs_status put_string(json_t **object, const char *key, const char *text, rs_error *err) {
    return text ? rs_json_put(object, key, rs_json_string(text), err) : RS_OK;
}

static rs_status put_shared(json_t **object, const char *key, json_t *value, rs_error *err) {
    return json_object_size(value) || json_array_size(value) ? rs_json_put(object, key, json_incref(value), err)
                                                             : RS_OK;
}

/* Adds an empty object to the array under `key`, which owns it. */
static rs_status add_entry(json_t **entry, json_t *object, const char *key, rs_error *err) {
    if (!json_object_get(object, key)) RS_TRY(rs_json_put(&object, key, json_array(), err));
    json_t *array = json_object_get(object, key);
    return rs_json_push(&array, *entry = json_object(), err);
}

static rs_status write_part(json_t *out, const rs_part *part, rs_error *err) {
    RS_TRY(put_string(&out, "name", part->name, err));
    RS_TRY(put_string(&out, "phase", part->phase, err));
    RS_TRY(rs_json_put(&out, "ms", rs_json_number(part->ms), err));
    RS_TRY(put_string(&out, "kind", part->kind, err));
    RS_TRY(put_string(&out, "kernel", part->kernel, err));
    return put_shared(&out, "metrics", part->metrics, err);
}

static rs_status write_check(json_t *entry, const rs_check *check, rs_error *err) {
    json_t *out = json_object();
    RS_TRY(rs_json_put(&entry, "check", out, err));
    RS_TRY(put_string(&out, "name", check->name, err));
    RS_TRY(rs_json_put(&out, "values", rs_json_numbers(check->values, check->n_values), err));
    return check->rtol > 0 ? rs_json_put(&out, "rtol", rs_json_number(check->rtol), err) : RS_OK;
}

static rs_status write_sittings(json_t *entry, const rs_case *c, rs_error *err) {
    json_t *out = json_array();
    RS_TRY(rs_json_put(&entry, "sitting", out, err));
    for (size_t i = 0; i < c->n_samples; i++) RS_TRY(rs_json_push(&out, json_integer((json_int_t)c->sitting[i]), err));
    return RS_OK;
}

static rs_status write_case(json_t *out, const rs_case *c, rs_error *err) {
    RS_TRY(put_string(&out, "name", c->name, err));
    RS_TRY(put_string(&out, "unit", c->unit, err));
    if (c->better != rs_unit_better(c->unit)) RS_TRY(put_string(&out, "better", rs_better_name(c->better), err));
    RS_TRY(put_string(&out, "error", c->error, err));
    RS_TRY(put_string(&out, "failed_repetition", c->failed_repetition, err));
    RS_TRY(rs_json_put(&out, "samples", rs_json_numbers(c->samples, c->n_samples), err));
    if (c->means) RS_TRY(rs_json_put(&out, "means", rs_json_numbers(c->means, c->n_samples), err));
    if (c->sitting) RS_TRY(write_sittings(out, c, err));
    RS_TRY(put_shared(&out, "settings", c->settings, err));
    RS_TRY(put_shared(&out, "method", c->method, err));
    if (c->check.name) RS_TRY(write_check(out, &c->check, err));
    if (!isnan(rs_case_memory(c))) RS_TRY(rs_json_put(&out, "memory_bytes", rs_json_number(c->memory_bytes), err));
    RS_TRY(put_shared(&out, "metrics", c->metrics, err));
    RS_TRY(put_shared(&out, "health", c->health, err));
    RS_TRY(put_shared(&out, "kernels", c->kernels, err));
    for (size_t i = 0; i < c->n_parts; i++) {
        json_t *entry;
        RS_TRY(add_entry(&entry, out, "parts", err));
        RS_TRY(write_part(entry, &c->parts[i], err));
    }
    return RS_OK;
}

static rs_status write_result(json_t **out, const rs_result *result, rs_error *err) {
    RS_TRY(rs_json_put(out, "relspeed", json_integer(RS_RESULT_VERSION), err));
    RS_TRY(put_string(out, "label", result->label, err));
    if (result->extra && json_object_update_missing(*out, result->extra)) return rs_fail_memory(err);
    RS_TRY(put_shared(out, "environment", result->environment, err));
    if (result->per_process) RS_TRY(rs_json_put(out, "per_process", json_true(), err));
    RS_TRY(put_shared(out, "sittings", result->sittings, err));
    RS_TRY(put_shared(out, "notes", result->notes, err));
    RS_TRY(rs_json_put(out, "cases", json_array(), err));
    for (size_t i = 0; i < result->n_cases; i++) {
        json_t *entry;
        RS_TRY(add_entry(&entry, *out, "cases", err));
        RS_TRY(write_case(entry, &result->cases[i], err));
    }
    return RS_OK;
}

rs_status rs_result_to_json(json_t **out, const rs_result *result, rs_error *err) {
    *out = NULL;
    rs_status status = write_result(out, result, err);
    if (status == RS_OK) return RS_OK;
    json_decref(*out);
    *out = NULL;
    return status;
}

rs_status rs_result_save(const char *path, const rs_result *result, rs_error *err) {
    json_t *json;
    RS_TRY(rs_result_to_json(&json, result, err));
    rs_status status = rs_json_save(path, json, err);
    json_decref(json);
    return status;
}
