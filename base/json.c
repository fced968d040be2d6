#include "base/json.h"

#include <math.h>
#include <string.h>

json_t *rs_json_number(double value) {
    if (!isfinite(value)) return json_null();
    return value == floor(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value) : json_real(value);
}

json_t *rs_json_numbers(const double *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, rs_json_number(values[i])) == 0) continue;
        json_decref(array);
        return NULL;
    }
    return array;
}

json_t *rs_json_string(const char *text) {
    if (!text) return json_null();
    json_t *string = json_string(text);
    if (string) return string;
    rs_text repaired = {0};
    rs_text_add_utf8(&repaired, text, strlen(text));
    if (!repaired.failed) string = json_string(rs_text_view(&repaired));
    rs_text_free(&repaired);
    return string;
}

rs_status rs_json_put(json_t **object, const char *key, json_t *value, rs_error *err) {
    if (!*object) *object = json_object();
    json_t *name = rs_json_string(key);
    int failed = json_object_set_new(*object, json_string_value(name), value);
    json_decref(name);
    return failed ? rs_fail_memory(err) : RS_OK;
}

rs_status rs_json_push(json_t **array, json_t *value, rs_error *err) {
    if (!*array) *array = json_array();
    return json_array_append_new(*array, value) ? rs_fail_memory(err) : RS_OK;
}

double rs_json_to_number(const json_t *value) {
    if (json_is_number(value)) return json_number_value(value);
    double number;
    return json_is_string(value) && rs_parse_number(&number, json_string_value(value)) ? number : NAN;
}

rs_status rs_json_read_number(double *out, const json_t *value, rs_error *err) {
    *out = rs_json_to_number(value);
    const char *text = json_string_value(value);
    bool misspelt = isnan(*out) && text && strpbrk(text, "0123456789");
    return misspelt ? rs_fail(err, RS_INVALID, RS_NOT_A_NUMBER, text) : RS_OK;
}

json_t *rs_json_spell(const json_t *value) {
    if (!value || json_is_null(value)) return json_string("none");
    if (json_is_boolean(value)) return json_string(json_is_true(value) ? "1" : "0");
    double number = rs_json_to_number(value);
    /* "256.000000" is 256, but version "1.10" is not 1.1, and a long id keeps its digits. */
    const char *given = json_string_value(value);
    bool padded = given && fabs(number) < 1e15 && (number == floor(number) || rs_ends_with(given, "00"));
    if (given && !padded) return json_incref((json_t *)value);
    rs_text text = {0};
    if (isnan(number) || json_is_integer(value))
        rs_json_write_line(&text, value);
    else
        rs_text_add_number(&text, number);
    json_t *string = text.failed ? NULL : json_string(text.data);
    rs_text_free(&text);
    return string;
}

double rs_json_get_number(const json_t *object, const char *key) {
    return rs_json_to_number(json_object_get(object, key));
}

const char *rs_json_get_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}
