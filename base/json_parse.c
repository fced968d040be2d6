/* One pass over a document finds its end, holds it to the limits and mends its numbers; jansson then parses it. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/json.h"

#define SPACE " \t\n\r"

typedef struct {
    const char *end;    /* of the document */
    const char *copied; /* `mended` holds the document up to here */
    rs_text mended;     /* stays empty unless a token had to change */
} scan;

static const char *skip_string(const char *quote) {
    const char *c = quote + 1;
    while (*(c += strcspn(c, "\"\\\n")) == '\\') c += c[1] ? 2 : 1;
    return *c == '"' ? c + 1 : c;
}

static bool is_non_finite(const char *token, size_t size) {
    static const char *const words[] = {"nan", "inf", "infinity", "nan(ind)"};
    size_t sign = *token == '-' || *token == '+';
    if (!isalpha((unsigned char)token[sign])) return false;
    for (size_t i = 0; i < RS_COUNT(words); i++)
        if (size - sign == strlen(words[i]) && strncasecmp(token + sign, words[i], size - sign) == 0) return true;
    return false;
}

static const char *mend_token(scan *s, const char *token) {
    size_t size = 1 + strcspn(token + 1, SPACE ",:[]{}\"");
    size_t sign = *token == '-';
    bool huge_integer = size - sign > 18 && strspn(token + sign, "0123456789") == size - sign;
    if (huge_integer || is_non_finite(token, size)) {
        rs_text_add_bytes(&s->mended, s->copied, (size_t)(token - s->copied) + (huge_integer ? size : 0));
        rs_text_add(&s->mended, huge_integer ? ".0" : "null");
        s->copied = token + size;
    }
    return token + size;
}

static rs_status scan_document(scan *s, const char *start, rs_error *err) {
    int depth = 0, values = 0, containers = 0;
    const char *c = s->copied = start;
    do {
        c += strspn(c, SPACE ",:");
        if (!*c) break;
        if (*c == '}' || *c == ']') {
            depth--;
            c++;
            continue;
        }
        if (++values > RS_JSON_MAX_VALUES)
            return rs_fail(err, RS_INVALID, "more than the limit of %d JSON values; " RS_TOO_MUCH_REMEDY,
                           RS_JSON_MAX_VALUES);
        if (*c != '{' && *c != '[') {
            c = *c == '"' ? skip_string(c) : mend_token(s, c);
            continue;
        }
        if (++depth > RS_JSON_MAX_DEPTH)
            return rs_fail(err, RS_INVALID, "JSON nested deeper than the limit of %d levels", RS_JSON_MAX_DEPTH);
        if (++containers > RS_JSON_MAX_CONTAINERS)
            return rs_fail(err, RS_INVALID, "more than the limit of %d JSON objects and arrays; " RS_TOO_MUCH_REMEDY,
                           RS_JSON_MAX_CONTAINERS);
        c++;
    } while (depth > 0);
    s->end = c;
    if (s->copied != start) rs_text_add_bytes(&s->mended, s->copied, (size_t)(c - s->copied));
    return s->mended.failed ? rs_fail_memory(err) : RS_OK;
}

static int line_number(const char *text, const char *at) {
    int line = 1;
    for (; text < at; text++) line += *text == '\n';
    return line;
}

/* What people add by hand that JSON forbids. The parser has stopped after `size` bytes of `text`. */
static const char *remedy(const char *text, size_t size) {
    if (!size) return "";
    char last = text[--size];
    if (last == '/' || last == '#') return "; JSON has no comments";
    if (last == '`') return "; remove the markdown fence";
    while (size && strchr(SPACE, text[size - 1])) size--;
    return (last == '}' || last == ']') && size && text[size - 1] == ',' ? "; remove the comma before it" : "";
}

static rs_status explain(const json_error_t *cause, const char *parsed, int first_line, bool at_end, rs_error *err) {
    if (errno == ENOMEM) return rs_fail_memory(err); /* jansson then gives no cause, or a wrong one */
    int line = first_line + cause->line - 1;
    if (at_end || json_error_code(cause) == json_error_premature_end_of_input)
        return rs_fail(err, RS_INVALID, "line %d: the JSON stops before it is complete; was it cut off?", line);
    return rs_fail(err, RS_INVALID, "line %d, column %d: not valid JSON: %s%s", line, cause->column, cause->text,
                   remedy(parsed, (size_t)cause->position));
}

rs_status rs_json_parse_at(json_t **out, const char *text, size_t *offset, rs_error *err) {
    const char *start = text + *offset;
    scan s = {0};
    rs_status status = scan_document(&s, start, err);
    if (status == RS_OK) {
        const char *parsed = s.mended.data ? s.mended.data : start;
        size_t size = s.mended.data ? s.mended.size : (size_t)(s.end - start);
        json_error_t cause;
        errno = 0;
        *out = json_loadb(parsed, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &cause);
        if (*out) {
            *offset = (size_t)(s.end - text);
        } else {
            bool ends_in_string = !*s.end && (size_t)cause.position >= size && !strchr("]}", s.end[-(size > 0)]);
            status = explain(&cause, parsed, line_number(text, start), ends_in_string, err);
        }
    }
    rs_text_free(&s.mended);
    return status;
}

rs_status rs_json_parse(json_t **out, const char *text, rs_error *err) {
    if (!text[strspn(text, SPACE)]) return rs_fail(err, RS_INVALID, "it is empty, where JSON was expected");
    size_t end = 0;
    RS_TRY(rs_json_parse_at(out, text, &end, err));
    end += strspn(text + end, SPACE);
    if (!text[end]) return RS_OK;
    json_decref(*out);
    *out = NULL;
    return rs_fail(err, RS_INVALID, "line %d: more text follows the end of the JSON", line_number(text, text + end));
}

rs_status rs_json_load(json_t **out, const char *path, rs_error *err) {
    char *text;
    RS_TRY(rs_load_text(&text, path, err));
    rs_status status = rs_json_parse(out, text, err);
    free(text);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    return status;
}
