/* Numbers as people and their locales write them: 1234.5, 1,234.5, 1.234,5, 1 234,5. One is never guessed. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What is known about the numbers of one file. */
typedef struct {
    char decimal_mark;    /* as some number in the file proves it, or 0 */
    bool point_may_group; /* its fields are set apart by semicolons, as where 1.234 is a thousand and more */
    bool from_json;       /* so a number in quotes is spelt as JSON spells one */
} rs_number_style;

/* The decimal mark that `text` proves to be in use, or 0: "1,5" and "1.234.567" prove a comma, "1,234" nothing. */
char rs_proven_decimal_mark(const char *text);

/* An empty text, "nan" and "inf" give NAN. A spread after the number, as in "5.2 ± 0.1", is passed over. */
rs_status rs_read_styled_number(double *out, const char *text, rs_number_style style, rs_error *err);

/* For a tool's own output, where anything but 1234.5, "nan" or "inf" is a sign of damage. */
rs_status rs_read_plain_number(double *out, const char *text, rs_error *err);

/* Whether `text` opens as a number does, or is a word for a missing one. It may still be misspelt. */
bool rs_looks_numeric(const char *text);
