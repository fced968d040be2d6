/* jansson writes the values, and this file lays them out: jansson would put each sample on a line of its own, and has
 * one precision for all numbers, which either rounds some or spells 7.48 as 7.4800000000000004. */
#include "base/decode.h"
#include "base/file.h"
#include "base/json.h"

enum { ONE_LINE = -1 }; /* in place of a depth */

static void write_value(rs_text *out, const json_t *value, int depth);

static int append(const char *bytes, size_t size, void *out) {
    rs_text_add_bytes(out, bytes, size);
    return 0;
}

static void write_plain(rs_text *out, const json_t *value) {
    size_t flags = JSON_ENCODE_ANY;
    if (json_is_real(value)) flags |= JSON_REAL_PRECISION(rs_exact_digits(json_real_value(value)));
    out->failed |= json_dump_callback(value, append, out, flags) != 0;
}

static void break_line(rs_text *out, int depth) {
    if (depth == ONE_LINE) return;
    rs_text_add_char(out, '\n');
    for (int i = 0; i < depth; i++) rs_text_add(out, "  ");
}

static void open_item(rs_text *out, size_t index, int depth) {
    if (index) rs_text_add(out, depth == ONE_LINE ? ", " : ",");
    break_line(out, depth);
}

static int deeper(int depth) { return depth == ONE_LINE ? ONE_LINE : depth + 1; }

static void write_array(rs_text *out, const json_t *array, int depth) {
    bool plain = true;
    for (size_t i = 0; i < json_array_size(array); i++)
        plain &= !json_is_array(json_array_get(array, i)) && !json_is_object(json_array_get(array, i));
    if (plain) depth = ONE_LINE;
    rs_text_add_char(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        open_item(out, i, deeper(depth));
        write_value(out, json_array_get(array, i), deeper(depth));
    }
    break_line(out, depth);
    rs_text_add_char(out, ']');
}

static void write_object(rs_text *out, const json_t *object, int depth) {
    const char *key;
    json_t *value;
    size_t count = 0;
    rs_text_add_char(out, '{');
    json_object_foreach((json_t *)object, key, value) {
        open_item(out, count++, deeper(depth));
        json_t *name = json_string_nocheck(key);
        write_plain(out, name);
        json_decref(name);
        rs_text_add(out, ": ");
        write_value(out, value, deeper(depth));
    }
    if (count) break_line(out, depth);
    rs_text_add_char(out, '}');
}

static void write_value(rs_text *out, const json_t *value, int depth) {
    if (json_is_object(value))
        write_object(out, value, depth);
    else if (json_is_array(value))
        write_array(out, value, depth);
    else
        write_plain(out, value ? value : json_null());
}

void rs_json_write(rs_text *out, const json_t *value) {
    write_value(out, value, 0);
    rs_text_add_char(out, '\n');
}

void rs_json_write_line(rs_text *out, const json_t *value) { write_value(out, value, ONE_LINE); }

/* As the parser counts them, which takes a key for a value. */
static void count_values(size_t *values, size_t *containers, const json_t *value) {
    const char *key;
    json_t *member;
    *values += 1 + json_object_size(value);
    *containers += json_is_object(value) || json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++) count_values(values, containers, json_array_get(value, i));
    json_object_foreach((json_t *)value, key, member) count_values(values, containers, member);
}

rs_status rs_json_save(const char *path, const json_t *value, rs_error *err) {
    rs_text text = {0};
    size_t values = 0, containers = 0;
    count_values(&values, &containers, value);
    rs_json_write(&text, value);
    rs_status status = text.failed ? rs_fail_memory(err) : RS_OK;
    if (values > RS_JSON_MAX_VALUES || containers > RS_JSON_MAX_CONTAINERS || text.size > RS_MAX_TEXT_BYTES)
        status = rs_fail(err, RS_INVALID, "%s: not written, as it would be too large to read back; " RS_TOO_MUCH_REMEDY,
                         path);
    if (status == RS_OK) status = rs_file_write(path, text.data, text.size, err);
    rs_text_free(&text);
    return status;
}
