#include "reporter/read/table/fields.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>

#include "reporter/read/number.h"

enum { BLOCK_BYTES = 1000 };

typedef struct {
    json_t *fields;
    bool ended, failed;
} row;

static void add_field(void *bytes, size_t size, void *context) {
    row *r = context;
    const char *text = size ? bytes : "";
    while (size && isspace((unsigned char)text[size - 1])) size--;
    for (; size && isspace((unsigned char)*text); size--) text++;
    r->failed |= json_array_append_new(r->fields, json_stringn_nocheck(text, size)) != 0;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((row *)context)->ended = true;
}

static rs_status hand_over(json_t **fields, row *r, rs_error *err) {
    for (size_t n = json_array_size(r->fields); n && !*rs_field(r->fields, n - 1); n--)
        json_array_remove(r->fields, n - 1);
    *fields = r->failed ? NULL : r->fields;
    if (r->failed) json_decref(r->fields);
    return *fields ? RS_OK : rs_fail_memory(err);
}

static void split_words(row *r, const char *line, size_t size) {
    for (size_t at = 0; (at += strspn(line + at, " \t")) < size;) {
        size_t length = strcspn(line + at, " \t\n");
        add_field((char *)line + at, length, r);
        at += length;
    }
}

static struct csv_parser start_parser(char separator, unsigned char options) {
    struct csv_parser parser;
    csv_init(&parser, options | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, BLOCK_BYTES);
    return parser;
}

static bool feed_line(struct csv_parser *parser, row *r, const char *line, size_t size) {
    bool parsed = csv_parse(parser, line, size, add_field, end_row, r) == size &&
                  csv_parse(parser, "\n", 1, add_field, end_row, r) == 1;
    r->failed |= !parsed && csv_error(parser) != CSV_EPARSE;
    return parsed;
}

rs_status rs_split_line(json_t **fields, bool *open, const char *line, size_t size, char separator, rs_error *err) {
    row r = {.fields = json_array(), .ended = separator == RS_SPACES};
    if (separator == RS_SPACES) {
        split_words(&r, line, size);
    } else {
        struct csv_parser parser = start_parser(separator, 0);
        feed_line(&parser, &r, line, size);
        csv_fini(&parser, r.ended ? NULL : add_field, NULL, &r);
        csv_free(&parser);
    }
    *open = !r.ended;
    return hand_over(fields, &r, err);
}

/* Strictly, or a stray quote would swallow the rows down to the next one. */
rs_status rs_split_lines(json_t **fields, const char *text, size_t *size, char separator, rs_error *err) {
    row r = {.fields = json_array()};
    struct csv_parser parser = start_parser(separator, CSV_STRICT);
    const char *line = text;
    for (;; line++) {
        size_t length = strcspn(line, "\n");
        bool parsed = feed_line(&parser, &r, line, length);
        line += length;
        if (!parsed || r.ended || !*line) break;
    }
    csv_free(&parser);
    *size = (size_t)(line - text);
    if (r.ended || r.failed) return hand_over(fields, &r, err);
    json_decref(r.fields);
    *fields = NULL;
    return rs_fail(err, RS_INVALID, "a quote is never closed, or text follows it; within quotes, write a quote as two");
}

const char *rs_field(const json_t *fields, size_t index) {
    const char *field = json_string_value(json_array_get(fields, index));
    return field ? field : "";
}

bool rs_is_rule(const json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (rs_field(fields, i)[strspn(rs_field(fields, i), "-:=+")]) return false;
    return json_array_size(fields) > 0;
}

bool rs_has_number(const json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (rs_looks_numeric(rs_field(fields, i))) return true;
    return false;
}
