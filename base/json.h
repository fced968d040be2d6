/* JSON on top of jansson: forgiving in, strict out. Release values with json_decref. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"

/* Limits on a document, which bound the memory that it takes. */
enum { RS_JSON_MAX_VALUES = 10000000, RS_JSON_MAX_CONTAINERS = 1000000 };

/* Parses one whole document. An integer too large for 64 bits becomes a real. A repeated key is refused, and so is a
 * bare NaN or Infinity, which as null would take a limit out of a config. Errors give the line and the column. */
rs_status rs_json_parse(json_t **out, const char *text, rs_error *err);
/* Parses the value that opens at `text + *offset`, whatever follows it, and moves `*offset` past it.
 * It is for results, in which other tools write a bare NaN or Infinity: that becomes null. */
rs_status rs_json_parse_at(json_t **out, const char *text, size_t *offset, rs_error *err);
/* rs_load_text and rs_json_parse in one. Errors name the path. */
rs_status rs_json_load(json_t **out, const char *path, rs_error *err);

/* Indented JSON with a final newline; an array of plain values stays on one line. */
void rs_json_write(rs_text *out, const json_t *value);
/* The same on a single line, with no newline. */
void rs_json_write_line(rs_text *out, const json_t *value);
/* Replaces `path` atomically, unless the document is more than rs_json_load would read back. */
rs_status rs_json_save(const char *path, const json_t *value, rs_error *err);

/* A new number, or null where `value` is not finite. Whole numbers become integers. */
json_t *rs_json_number(double value);
json_t *rs_json_numbers(const double *values, size_t count);
/* A new string, repaired if it is not UTF-8; null for NULL. */
json_t *rs_json_string(const char *text);
/* Sets a key of `*object`, which is created if NULL. Takes `value` over, even when it fails; a NULL `value`, as a
 * constructor gives it when memory runs out, is reported. */
rs_status rs_json_put(json_t **object, const char *key, json_t *value, rs_error *err);
/* The same for the end of an array. */
rs_status rs_json_push(json_t **array, json_t *value, rs_error *err);

/* An integer, a real or a number in quotes; NAN for anything else, NULL included. */
double rs_json_to_number(const json_t *value);
/* The same, but text with a digit in it that is no number is refused as misspelt. */
rs_status rs_json_read_number(double *out, const json_t *value, rs_error *err);
/* A new string for any value, in which equal numbers are spelt alike. Null is "none", and true is "1". */
json_t *rs_json_spell(const json_t *value);
/* Fields of an object, which may be NULL: NAN or NULL where the field is absent or of another type. */
double rs_json_get_number(const json_t *object, const char *key);
const char *rs_json_get_string(const json_t *object, const char *key);
