/* jansson's writer puts each sample on a line of its own and spells 7.48 as 7.4800000000000004. Files that people
 * commit and review deserve better. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"

enum { ONE_LINE = -1 }; /* in place of a depth */

static void write_value(rs_text *out, const json_t *value, int depth);

static void write_string(rs_text *out, const char *text) {
    rs_text_add_char(out, '"');
    for (const char *c = text; *c; c++) {
        if (*c == '"' || *c == '\\') rs_text_add_char(out, '\\');
        if (*c == '\n')
            rs_text_add(out, "\\n");
        else if ((unsigned char)*c < ' ' || *c == 0x7f)
            rs_text_addf(out, "\\u%04x", *c);
        else
            rs_text_add_char(out, *c);
    }
    rs_text_add_char(out, '"');
}

static void write_real(rs_text *out, double value) {
    size_t start = out->size;
    rs_text_add_number(out, value);
    if (!out->failed && !strpbrk(out->data + start, ".e")) rs_text_add(out, ".0"); /* it reads back as a real */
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
        write_string(out, key);
        rs_text_add(out, ": ");
        write_value(out, value, deeper(depth));
    }
    if (count) break_line(out, depth);
    rs_text_add_char(out, '}');
}

static void write_value(rs_text *out, const json_t *value, int depth) {
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT: write_object(out, value, depth); break;
    case JSON_ARRAY: write_array(out, value, depth); break;
    case JSON_STRING: write_string(out, json_string_value(value)); break;
    case JSON_INTEGER: rs_text_addf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value)); break;
    case JSON_REAL: write_real(out, json_real_value(value)); break;
    case JSON_TRUE: rs_text_add(out, "true"); break;
    case JSON_FALSE: rs_text_add(out, "false"); break;
    case JSON_NULL: rs_text_add(out, "null"); break;
    }
}

void rs_json_write(rs_text *out, const json_t *value) {
    write_value(out, value, 0);
    rs_text_add_char(out, '\n');
}

void rs_json_write_line(rs_text *out, const json_t *value) { write_value(out, value, ONE_LINE); }

rs_status rs_json_save(const char *path, const json_t *value, rs_error *err) {
    rs_text text = {0};
    rs_json_write(&text, value);
    rs_status status = text.failed ? rs_fail_memory(err) : rs_file_write(path, text.data, text.size, err);
    rs_text_free(&text);
    return status;
}
