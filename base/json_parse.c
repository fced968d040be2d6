/* jansson parses. It is fed one token at a time, for the two things that it cannot do: take the numbers that JSON
 * forbids but Python and printf write, and stop before a document fills the memory. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/json.h"

#define SPACE " \t\n\r"

typedef struct {
    const char *token, *end; /* the last token that was cut from the text */
    const char *unsent;      /* the text from here to `end`, and then `mending`, are still to be fed */
    const char *mending;
    int values, containers;
    bool allows_nan;
} feed;

static const char *end_of_token(const char *token) {
    if (!*token || strchr(",:[]{}", *token)) return token + (*token != '\0');
    if (*token != '"') return token + strcspn(token, SPACE ",:[]{}\"");
    const char *c = token + 1;
    while (*(c += strcspn(c, "\"\\\n")) == '\\') c += c[1] ? 2 : 1;
    return c + (*c == '"');
}

static bool is_non_finite(const char *word, size_t size) {
    static const char *const words[] = {"nan", "inf", "infinity", "nan(ind)"};
    for (size_t i = 0; i < RS_COUNT(words); i++)
        if (size == strlen(words[i]) && strncasecmp(word, words[i], size) == 0) return true;
    return false;
}

static void cut_token(feed *f) {
    f->token = f->end + strspn(f->end, SPACE);
    f->end = end_of_token(f->token);
    f->values += !strchr(",:]}", *f->token);
    f->containers += *f->token == '{' || *f->token == '[';
    const char *word = f->token + (*f->token == '-' || *f->token == '+');
    size_t size = (size_t)(f->end - word);
    /* The space ends a bare token, so that jansson never has to look at the next one. */
    if (!strchr(",:[]{}\"", *f->token)) f->mending = " ";
    if (size > 18 && strspn(word, "0123456789") == size) f->mending = ".0 ";
    if (f->allows_nan && isalpha((unsigned char)*word) && is_non_finite(word, size)) f->mending = "null ";
}

static size_t feed_jansson(void *buffer, size_t capacity, void *context) {
    feed *f = context;
    if (f->unsent == f->end && !*f->mending) cut_token(f);
    if (f->values > RS_JSON_MAX_VALUES || f->containers > RS_JSON_MAX_CONTAINERS) return (size_t)-1;
    bool replaced = *f->mending == 'n';
    if (replaced && f->unsent == f->token) f->unsent = f->end;
    const char **from = f->unsent < f->end ? &f->unsent : &f->mending;
    size_t size = from == &f->mending ? strlen(f->mending) : (size_t)((replaced ? f->token : f->end) - f->unsent);
    if (size > capacity) size = capacity;
    memcpy(buffer, *from, size);
    *from += size;
    return size;
}

static int line_number(const char *text, const char *at) {
    int line = 1;
    for (; text < at; text++) line += *text == '\n';
    return line;
}

static int column_number(const char *text, const char *at) {
    const char *line_end = memrchr(text, '\n', (size_t)(at - text));
    return (int)(line_end ? at - line_end : at - text + 1);
}

/* What people, and programs in their locale, write that JSON forbids. The parser has stopped at `token`. */
static const char *remedy(const char *text, const char *token) {
    const char *before = token;
    while (before > text && strchr(SPACE, before[-1])) before--;
    bool after_comma = before > text && before[-1] == ',';
    if (*token == '/' || *token == '#') return "; JSON has no comments";
    if (*token == '`') return "; remove the markdown fence";
    if ((*token == '}' || *token == ']') && after_comma) return "; remove the comma before it";
    bool numeric = isdigit((unsigned char)*token) || (strchr("+-.", *token) && isdigit((unsigned char)token[1])) ||
                   rs_after(token, "\xef\xbc"); /* full-width digits */
    if (!numeric || (before < token && memchr(before, '\n', (size_t)(token - before)))) return "";
    return "; a number is misspelt: write it like 1234.5, with a decimal point and no comma, space or other mark";
}

static rs_status explain(const json_error_t *cause, const feed *f, const char *text, rs_error *err) {
    if (errno == ENOMEM) return rs_fail_memory(err); /* jansson then gives no cause, or a wrong one */
    if (f->values > RS_JSON_MAX_VALUES)
        return rs_fail(err, RS_INVALID, "more than the limit of %d JSON values; " RS_TOO_MUCH_REMEDY,
                       RS_JSON_MAX_VALUES);
    if (f->containers > RS_JSON_MAX_CONTAINERS)
        return rs_fail(err, RS_INVALID, "more than the limit of %d JSON objects and arrays; " RS_TOO_MUCH_REMEDY,
                       RS_JSON_MAX_CONTAINERS);
    if (json_error_code(cause) == json_error_stack_overflow)
        return rs_fail(err, RS_INVALID, "JSON nested deeper than the limit of %d levels", JSON_PARSER_MAX_DEPTH);
    int line = line_number(text, f->token);
    if (!*f->end && (!*f->token || !strchr("]}", *f->token)))
        return rs_fail(err, RS_INVALID, "line %d: the JSON stops before it is complete; was it cut off?", line);
    return rs_fail(err, RS_INVALID, "line %d, column %d: not valid JSON: %s%s", line, column_number(text, f->token),
                   cause->text, remedy(text, f->token));
}

static rs_status parse_at(json_t **out, const char *text, size_t *offset, bool allows_nan, rs_error *err) {
    const char *start = text + *offset;
    feed f = {.token = start, .end = start, .unsent = start, .mending = "", .allows_nan = allows_nan};
    json_error_t cause;
    errno = 0;
    *out =
        json_load_callback(feed_jansson, &f, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &cause);
    if (!*out) return explain(&cause, &f, text, err);
    *offset = (size_t)(f.end - text);
    return RS_OK;
}

rs_status rs_json_parse_at(json_t **out, const char *text, size_t *offset, rs_error *err) {
    return parse_at(out, text, offset, true, err);
}

rs_status rs_json_parse(json_t **out, const char *text, rs_error *err) {
    if (!text[strspn(text, SPACE)]) return rs_fail(err, RS_INVALID, "it is empty, where JSON was expected");
    size_t end = 0;
    RS_TRY(parse_at(out, text, &end, false, err));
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
