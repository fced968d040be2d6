/* Holds the user's descriptions to their form, so that the rest of this folder can trust it. */
#include <string.h>

#include "base/suggest.h"
#include "reporter/read/read.h"
#include "reporter/read/table/draft.h"

typedef enum { TEXT, FLAG, TEXTS, TEXT_MAP, VALUES } shape;

typedef struct {
    const char *key;
    shape shape;
} field;

static rs_status check_fields(const json_t *object, const field *fields, size_t n_fields, rs_error *err);

static bool has_shape(const json_t *value, shape wanted) {
    if (wanted == TEXT) return json_is_string(value);
    if (wanted == FLAG) return json_is_boolean(value);
    if (wanted == VALUES) return json_object_size(value) > 0;
    bool right = wanted == TEXTS ? json_is_array(value) : json_is_object(value);
    for (size_t i = 0; i < json_array_size(value); i++) right &= json_is_string(json_array_get(value, i));
    const char *key;
    json_t *item;
    json_object_foreach((json_t *)value, key, item) right &= json_is_string(item);
    return right;
}

static rs_status check_value(const json_t *value, rs_error *err) {
    static const field fields[] = {{"unit", TEXT}, {"better", TEXT}, {"name", TEXT}, {"optional", FLAG}};
    if (!json_is_string(value)) RS_TRY(check_fields(value, fields, RS_COUNT(fields), err));
    const char *unit = json_is_string(value) ? json_string_value(value) : rs_json_get_string(value, "unit");
    const char *better = rs_json_get_string(value, "better");
    if (unit && strcmp(unit, RS_UNIT_TO_FILL_IN) == 0)
        return rs_fail(err, RS_INVALID, "replace " RS_UNIT_TO_FILL_IN " by the column's unit, such as ms or TFLOPS");
    if (better && !rs_better_from_name(better))
        return rs_fail(err, RS_INVALID, "\"better\" is \"%.40s\"; use \"lower\" or \"higher\"", better);
    return RS_OK;
}

static rs_status check_fields(const json_t *object, const field *fields, size_t n_fields, rs_error *err) {
    static const char *const shapes[] = {
        [TEXT] = "a string",
        [FLAG] = "true or false",
        [TEXTS] = "a list of columns, such as [\"kernel\", \"size\"]",
        [TEXT_MAP] = "an object of strings",
        [VALUES] = "an object from columns to their units, such as {\"time\": \"ms\"}",
    };
    if (!json_is_object(object)) return rs_fail(err, RS_INVALID, "it must be an object");
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        const field *f = fields;
        rs_suggestion nearest = {.typed = key};
        for (; f < fields + n_fields && strcmp(f->key, key) != 0; f++) rs_suggest(&nearest, f->key);
        if (f == fields + n_fields && nearest.best)
            return rs_fail(err, RS_INVALID, "unknown key \"%.40s\"; did you mean \"%s\"?", key, nearest.best);
        if (f == fields + n_fields) return rs_fail(err, RS_INVALID, "unknown key \"%.40s\"; see docs/formats.md", key);
        if (!has_shape(value, f->shape)) return rs_fail(err, RS_INVALID, "\"%s\" must be %s", key, shapes[f->shape]);
    }
    return RS_OK;
}

static rs_status check_description(const json_t *description, rs_error *err) {
    static const field fields[] = {
        {"name", TEXTS},   {"values", VALUES},  {"settings", TEXTS}, {"method", TEXTS},         {"metrics", TEXTS},
        {"ignore", TEXTS}, {"requires", TEXTS}, {"title", TEXT},     {"environment", TEXT_MAP}, {"aliases", TEXT_MAP},
    };
    RS_TRY(check_fields(description, fields, RS_COUNT(fields), err));
    json_t *values = json_object_get(description, "values"), *value;
    if (!values && (json_object_get(description, "name") || json_object_get(description, "title")))
        return rs_fail(err, RS_INVALID, "\"values\" is missing; add it like {\"time\": \"ms\"}");
    const char *column;
    json_object_foreach(values, column, value) {
        rs_status status = check_value(value, err);
        if (status != RS_OK) rs_error_prefix(err, "the value \"%.80s\"", column);
        RS_TRY(status);
    }
    return RS_OK;
}

rs_status rs_check_tables(const json_t *tables, rs_error *err) {
    if (tables && !json_is_array(tables))
        return rs_fail(err, RS_INVALID,
                       "\"tables\" in the config must be a list, such as [{\"name\": [\"kernel\"], \"values\": "
                       "{\"time\": \"ms\"}}]");
    for (size_t i = 0; i < json_array_size(tables); i++) {
        rs_status status = check_description(json_array_get(tables, i), err);
        if (status != RS_OK) rs_error_prefix(err, "\"tables\" in the config, entry %zu", i + 1);
        RS_TRY(status);
    }
    return RS_OK;
}
