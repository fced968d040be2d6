/* Text: a string that grows, and the small operations that every parser and writer needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Starts zeroed. Appending never fails on the spot: a lack of memory is remembered, and rs_text_take reports it. */
typedef struct {
    char *data; /* NUL-terminated; NULL while nothing was added */
    size_t size, capacity;
    bool failed;
} rs_text;

void rs_text_add(rs_text *text, const char *piece);
void rs_text_add_bytes(rs_text *text, const char *bytes, size_t size);
void rs_text_add_char(rs_text *text, char c);
void rs_text_addf(rs_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A finite number, in few digits that read back to exactly the same double. */
void rs_text_add_number(rs_text *text, double value);
/* Adds valid UTF-8 whatever `bytes` holds: a stray byte becomes U+FFFD, and NULs are dropped. */
void rs_text_add_utf8(rs_text *text, const char *bytes, size_t size);
/* Adds `word` so that a shell reads it as one word, in quotes only if it needs them. */
void rs_text_add_shell_word(rs_text *text, const char *word);

/* The content so far; never NULL. */
const char *rs_text_view(const rs_text *text);
/* Hands the content to the caller, who frees it. Leaves `text` zeroed either way. */
rs_status rs_text_take(char **out, rs_text *text, rs_error *err);
void rs_text_free(rs_text *text);

/* Replaces the owned string `*field` with a copy of `value`, which may be NULL. */
rs_status rs_string_set(char **field, const char *value, rs_error *err);
/* The same, formatted. An argument may be `*field` itself. */
rs_status rs_string_format(char **field, rs_error *err, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
const char *rs_after(const char *text, const char *prefix);
const char *rs_after_any_case(const char *text, const char *prefix);
/* True if `word` is one of the space-separated `words`, in any letter case. */
bool rs_is_among(const char *word, const char *words);
bool rs_ends_with(const char *text, const char *suffix);
/* Cuts the white space from both ends, in place. */
char *rs_trim(char *text);
/* Ends the line at `*cursor` in place, returns it and moves on; NULL after the last. */
char *rs_next_line(char **cursor);
/* The precision at which %g writes `value` in few digits, and yet exactly. */
int rs_exact_digits(double value);
/* The refusal of a misspelt number, as a format that takes its text. */
#define RS_NOT_A_NUMBER "\"%.40s\" is not a number; write one like 1234.5, with a decimal point and no other mark"
/* True if all of `text` is one decimal number. "nan" and "inf" are not. */
bool rs_parse_number(double *out, const char *text);
