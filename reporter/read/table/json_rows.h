/* JSON as a table: each object is a row. A nested field is the column "outer.inner", and an object in a nested array
 * also has the fields of the objects around it. */
#pragma once

#include "reporter/read/table/description.h"

/* The state between the documents of one file. */
typedef struct {
    rs_reader *reader;
    size_t line;         /* on which the present document opens */
    rs_description last; /* that fitted a line of JSON lines */
} rs_json_rows;

/* Sets `*was_read` if a description fits. */
rs_status rs_read_json_rows(bool *was_read, rs_json_rows *rows, const json_t *document, rs_error *err);

/* Gives `*fields` the columns of `object`, and `*arrays` the arrays of objects within it. Both may start as NULL. */
rs_status rs_flatten_json(json_t **fields, json_t **arrays, const json_t *object, rs_error *err);

/* Two new arrays. The caller releases them, on failure too. */
rs_status rs_fields_as_row(json_t **titles, json_t **cells, json_t *fields, rs_error *err);
