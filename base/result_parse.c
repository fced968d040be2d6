/* The native result from JSON. A field of the wrong type is refused; a bad measurement spoils only its case. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/result.h"

/* `*out` is NULL where the field is absent or null. */
static rs_status get(json_t **out, const json_t *object, const char *key, json_type type, rs_error *err) {
    *out = json_object_get(object, key);
    if (json_is_null(*out)) *out = NULL;
    if (!*out || json_typeof(*out) == type) return RS_OK;
    return rs_fail(err, RS_INVALID, "\"%s\" must be %s", key,
                   type == JSON_OBJECT  ? "an object"
                   : type == JSON_ARRAY ? "an array"
                                        : "a string");
}

static rs_status require(json_t **out, const json_t *object, const char *key, json_type type, rs_error *err) {
    RS_TRY(get(out, object, key, type, err));
    return *out ? RS_OK : rs_fail(err, RS_INVALID, "\"%s\" is missing", key);
}

static rs_status keep(json_t **field, const json_t *object, const char *key, json_type type, rs_error *err) {
    json_t *value;
    RS_TRY(get(&value, object, key, type, err));
    *field = json_incref(value);
    return RS_OK;
}

static rs_status keep_string(char **field, const json_t *object, const char *key, rs_error *err) {
    json_t *value;
    RS_TRY(get(&value, object, key, JSON_STRING, err));
    return json_string_length(value) ? rs_string_set(field, json_string_value(value), err) : RS_OK;
}

static rs_status get_amount(double *out, const json_t *object, const char *key, rs_error *err) {
    const json_t *value = json_object_get(object, key);
    *out = !value || json_is_null(value) ? 0 : rs_json_to_number(value);
    return *out >= 0 ? RS_OK : rs_fail(err, RS_INVALID, "\"%s\" must be a number, 0 or more", key);
}

static rs_status parse_check(rs_case *c, const json_t *entry, rs_error *err) {
    json_t *check, *name, *values;
    double rtol;
    RS_TRY(get(&check, entry, "check", JSON_OBJECT, err));
    if (!check) return RS_OK;
    if (require(&name, check, "name", JSON_STRING, err) || require(&values, check, "values", JSON_ARRAY, err) ||
        get_amount(&rtol, check, "rtol", err))
        return rs_fail(err, RS_INVALID, "\"check\": %s", err->message);
    size_t count = json_array_size(values);
    c->check = (rs_check){.values = calloc(count + 1, sizeof(double)), .rtol = rtol};
    if (!c->check.values) return rs_fail_memory(err);
    for (size_t i = 0; i < count; i++) c->check.values[i] = rs_json_to_number(json_array_get(values, i));
    c->check.n_values = count;
    return rs_string_set(&c->check.name, json_string_value(name), err);
}

static rs_status parse_parts(rs_case *c, const json_t *entry, rs_error *err) {
    json_t *parts;
    RS_TRY(get(&parts, entry, "parts", JSON_ARRAY, err));
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *item = json_array_get(parts, i);
        json_t *metrics = json_object_get(item, "metrics");
        rs_part part = {.name = (char *)rs_json_get_string(item, "name"),
                        .ms = rs_json_get_number(item, "ms"),
                        .kernel = (char *)rs_json_get_string(item, "kernel"),
                        .kind = (char *)rs_json_get_string(item, "kind"),
                        .phase = (char *)rs_json_get_string(item, "phase"),
                        .metrics = json_is_object(metrics) ? metrics : NULL};
        if (!part.name || isnan(part.ms))
            return rs_fail(err, RS_INVALID, "part %zu needs a \"name\" and a number as \"ms\"", i + 1);
        RS_TRY(rs_case_add_part(c, &part, err));
    }
    return RS_OK;
}

static rs_status add_sitting(rs_case *c, const json_t *index, size_t n_sittings, rs_error *err) {
    double sitting = index ? rs_json_to_number(index) : 0;
    if (!(sitting >= 0 && sitting < (double)n_sittings))
        return rs_fail(err, RS_INVALID, "\"sitting\" holds %g, but there are %zu sittings", sitting, n_sittings);
    size_t *grown = rs_array_grow(c->sitting, c->n_samples - 1, sizeof *grown);
    if (!grown) return rs_fail_memory(err);
    c->sitting = grown;
    grown[c->n_samples - 1] = (size_t)sitting;
    return RS_OK;
}

static rs_status parse_samples(rs_case *c, const json_t *entry, size_t n_sittings, rs_error *err) {
    json_t *samples, *means, *sitting;
    RS_TRY((c->error ? get : require)(&samples, entry, "samples", JSON_ARRAY, err));
    RS_TRY(get(&means, entry, "means", JSON_ARRAY, err));
    if (means && json_array_size(means) != json_array_size(samples))
        return rs_fail(err, RS_INVALID, "\"means\" must be as long as \"samples\"");
    RS_TRY(get(&sitting, entry, "sitting", JSON_ARRAY, err));
    if (sitting && json_array_size(sitting) != json_array_size(samples))
        return rs_fail(err, RS_INVALID, "\"sitting\" must be as long as \"samples\"");
    for (size_t i = 0; i < json_array_size(samples); i++) {
        size_t before = c->n_samples;
        double sample;
        RS_TRY(rs_json_read_number(&sample, json_array_get(samples, i), err));
        RS_TRY(rs_case_add_summary(c, sample, rs_json_to_number(json_array_get(means, i)), err));
        if (n_sittings && c->n_samples > before) RS_TRY(add_sitting(c, json_array_get(sitting, i), n_sittings, err));
    }
    return c->n_samples || c->error ? RS_OK : rs_string_set(&c->error, "it has no samples", err);
}

static rs_status parse_fields(rs_case *c, const json_t *entry, size_t n_sittings, rs_error *err) {
    json_t *better;
    RS_TRY(keep_string(&c->error, entry, "error", err));
    RS_TRY(keep_string(&c->failed_repetition, entry, "failed_repetition", err));
    if (!c->error && !*c->unit) return rs_fail(err, RS_INVALID, "\"unit\" is missing; add one such as \"ms\"");
    RS_TRY(get(&better, entry, "better", JSON_STRING, err));
    if (better && !(c->better = rs_better_from_name(json_string_value(better))))
        return rs_fail(err, RS_INVALID, "\"better\" is \"%.40s\"; use \"lower\" or \"higher\"",
                       json_string_value(better));
    RS_TRY(parse_samples(c, entry, n_sittings, err));
    RS_TRY(keep(&c->settings, entry, "settings", JSON_OBJECT, err));
    RS_TRY(keep(&c->method, entry, "method", JSON_OBJECT, err));
    RS_TRY(keep(&c->kernels, entry, "kernels", JSON_OBJECT, err));
    RS_TRY(keep(&c->health, entry, "health", JSON_OBJECT, err));
    RS_TRY(keep(&c->metrics, entry, "metrics", JSON_OBJECT, err));
    RS_TRY(get_amount(&c->memory_bytes, entry, "memory_bytes", err));
    rs_case_set_memory(c, rs_json_get_number(entry, "memory_bytes"));
    RS_TRY(parse_check(c, entry, err));
    return parse_parts(c, entry, err);
}

static rs_status parse_case(rs_result *result, const json_t *entry, rs_error *err) {
    const char *name = rs_json_get_string(entry, "name"), *unit = rs_json_get_string(entry, "unit");
    if (!name) return rs_fail(err, RS_INVALID, "case %zu needs a string as \"name\"", result->n_cases + 1);
    rs_case *c;
    RS_TRY(rs_result_add_case(&c, result, name, unit ? unit : "", err));
    rs_status status = parse_fields(c, entry, json_array_size(result->sittings), err);
    if (status != RS_OK) rs_error_prefix(err, "case \"%.200s\"", name);
    return status;
}

/* Runners give versions and counts as numbers too. */
static rs_status parse_environment(rs_result *result, const json_t *json, rs_error *err) {
    json_t *environment, *value;
    const char *key;
    RS_TRY(get(&environment, json, "environment", JSON_OBJECT, err));
    json_object_foreach(environment, key, value) {
        if (json_is_null(value)) continue;
        rs_text text = {0};
        if (!json_is_string(value)) rs_json_write_line(&text, value);
        json_t *string = json_is_string(value) ? json_incref(value) : json_string(text.failed ? NULL : text.data);
        rs_text_free(&text);
        RS_TRY(rs_json_put(&result->environment, key, string, err));
    }
    return RS_OK;
}

static rs_status parse_notes(rs_result *result, const json_t *json, rs_error *err) {
    const json_t *notes = json_object_get(json, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i));
        if (note) RS_TRY(rs_result_note(result, err, "%s", note));
    }
    return RS_OK;
}

static rs_status keep_extra(rs_result *result, const json_t *json, rs_error *err) {
    static const char *const known[] = {"relspeed", "label", "environment", "per_process",
                                        "sittings", "notes", "cases"};
    if (!(result->extra = json_copy((json_t *)json))) return rs_fail_memory(err);
    for (size_t i = 0; i < RS_COUNT(known); i++) json_object_del(result->extra, known[i]);
    return RS_OK;
}

static rs_status parse_result(rs_result *result, const json_t *json, rs_error *err) {
    double version = rs_json_get_number(json, "relspeed");
    if (version > RS_RESULT_VERSION)
        return rs_fail(err, RS_INVALID,
                       "this result has format version %g, and relspeed %s reads up to version %d; "
                       "upgrade relspeed",
                       version, RELSPEED_VERSION, RS_RESULT_VERSION);
    if (version != RS_RESULT_VERSION)
        return rs_fail(err, RS_INVALID, "\"relspeed\" must be the format's version, %d", RS_RESULT_VERSION);
    json_t *cases;
    RS_TRY(require(&cases, json, "cases", JSON_ARRAY, err));
    RS_TRY(keep_string(&result->label, json, "label", err));
    RS_TRY(keep(&result->sittings, json, "sittings", JSON_ARRAY, err));
    result->per_process = json_is_true(json_object_get(json, "per_process"));
    RS_TRY(parse_environment(result, json, err));
    RS_TRY(parse_notes(result, json, err));
    for (size_t i = 0; i < json_array_size(cases); i++) RS_TRY(parse_case(result, json_array_get(cases, i), err));
    return keep_extra(result, json, err);
}

bool rs_result_is_native(const json_t *json) { return json_object_get(json, "relspeed") != NULL; }

rs_status rs_result_from_json(rs_result *out, const json_t *json, rs_error *err) {
    *out = (rs_result){0};
    rs_status status = parse_result(out, json, err);
    if (status != RS_OK) rs_result_free(out);
    return status;
}
