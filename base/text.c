#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

static bool reserve(rs_text *text, size_t more) {
    if (text->failed) return false;
    if (text->size + more < text->capacity) return true;
    size_t capacity = text->size + more + text->capacity + 64;
    char *grown = realloc(text->data, capacity);
    text->failed = !grown;
    if (!grown) return false;
    text->data = grown;
    text->capacity = capacity;
    return true;
}

void rs_text_add_bytes(rs_text *text, const char *bytes, size_t size) {
    if (!reserve(text, size)) return;
    if (size) memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void rs_text_add(rs_text *text, const char *piece) { rs_text_add_bytes(text, piece, strlen(piece)); }

void rs_text_add_char(rs_text *text, char c) { rs_text_add_bytes(text, &c, 1); }

void rs_text_addf(rs_text *text, const char *format, ...) {
    char *piece;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&piece, format, args);
    va_end(args);
    if (size < 0) {
        text->failed = true;
        return;
    }
    rs_text_add_bytes(text, piece, (size_t)size);
    free(piece);
}

int rs_exact_digits(double value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", value);
    return strtod(digits, NULL) == value ? 15 : 17;
}

void rs_text_add_number(rs_text *text, double value) { rs_text_addf(text, "%.*g", rs_exact_digits(value), value); }

void rs_text_add_utf8(rs_text *text, const char *bytes, size_t size) {
    for (size_t at = 0; at < size;) {
        ucs4_t code;
        int length = u8_mbtouc(&code, (const uint8_t *)bytes + at, size - at);
        if (code == 0xfffd)
            rs_text_add(text, "\ufffd");
        else if (code)
            rs_text_add_bytes(text, bytes + at, (size_t)length);
        at += (size_t)length;
    }
}

void rs_text_add_shell_word(rs_text *text, const char *word) {
    bool plain = *word;
    for (const char *c = word; *c; c++) plain &= isalnum((unsigned char)*c) || strchr("_-+=.,/:@%", *c);
    if (!plain) rs_text_add_char(text, '\'');
    for (; *word; word++) {
        if (*word == '\'') rs_text_add(text, "'\\'"); /* with the quote itself: '\'' */
        rs_text_add_char(text, *word);
    }
    if (!plain) rs_text_add_char(text, '\'');
}

const char *rs_text_view(const rs_text *text) { return text->data ? text->data : ""; }

rs_status rs_text_take(char **out, rs_text *text, rs_error *err) {
    rs_text_add(text, "");
    if (text->failed) {
        rs_text_free(text);
        return rs_fail_memory(err);
    }
    *out = text->data;
    *text = (rs_text){0};
    return RS_OK;
}

void rs_text_free(rs_text *text) {
    free(text->data);
    *text = (rs_text){0};
}

rs_status rs_string_set(char **field, const char *value, rs_error *err) {
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy) return rs_fail_memory(err);
    free(*field);
    *field = copy;
    return RS_OK;
}

rs_status rs_string_format(char **field, rs_error *err, const char *format, ...) {
    char *formatted;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&formatted, format, args);
    va_end(args);
    if (size < 0) return rs_fail_memory(err);
    free(*field);
    *field = formatted;
    return RS_OK;
}

const char *rs_after(const char *text, const char *prefix) {
    for (; *prefix; prefix++, text++)
        if (*text != *prefix) return NULL;
    return text;
}

const char *rs_after_any_case(const char *text, const char *prefix) {
    size_t size = strlen(prefix);
    return strncasecmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool rs_is_among(const char *word, const char *words) {
    size_t size = strlen(word);
    for (const char *c = words; *c; c += *c == ' ') {
        size_t length = strcspn(c, " ");
        if (length == size && strncasecmp(c, word, size) == 0) return true;
        c += length;
    }
    return false;
}

bool rs_ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

char *rs_trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1])) size--;
    text[size] = '\0';
    return text;
}

char *rs_next_line(char **cursor) { return *cursor && **cursor ? strsep(cursor, "\n") : NULL; }

bool rs_parse_number(double *out, const char *text) {
    if (!*text || text[strspn(text, "0123456789+-.eE")]) return false;
    char *end;
    double value = strtod(text, &end);
    if (*end || !isfinite(value)) return false;
    *out = value;
    return true;
}
