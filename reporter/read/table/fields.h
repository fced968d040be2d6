/* Splits the lines of a table into fields. */
#pragma once

#include "base/json.h"

/* In the order in which they are tried. */
#define RS_SEPARATORS ",;\t|"
/* As a separator, a space stands for any run of spaces and tabs, and there are no quotes. */
#define RS_SPACES ' '

/* Gives a new array of the trimmed fields of `line`, less the empty ones at its end. `*open` tells whether the line
 * ends inside quotes. */
rs_status rs_split_line(json_t **fields, bool *open, const char *line, size_t size, char separator, rs_error *err);

/* The same for a row whose quoted fields hold line ends. `*size` becomes that of all its lines. */
rs_status rs_split_lines(json_t **fields, const char *text, size_t *size, char separator, rs_error *err);

/* Empty past the last. */
const char *rs_field(const json_t *fields, size_t index);

/* Whether the row is like "| --- | --: |". */
bool rs_is_rule(const json_t *fields);
bool rs_has_number(const json_t *fields);
