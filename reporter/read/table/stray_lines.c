#include "reporter/read/table/stray_lines.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/unit.h"
#include "reporter/read/number.h"
#include "reporter/read/table/fields.h"

/* "5 ms" is none, nor is "took ms". */
static bool is_time_or_rate(const char *text) {
    const char *space = strchr(text, ' ');
    bool is_phrase = space && !memchr(text, '/', (size_t)(space - text) + 2) && !rs_after_any_case(space, " per ");
    bool has_amount = isdigit((unsigned char)*text) && !rs_after(text, "1/");
    return !is_phrase && !has_amount && !strpbrk(text, "=:") && rs_unit_better(text) != RS_BETTER_UNKNOWN;
}

static bool is_unit(const char *text) {
    return is_time_or_rate(text) || strcmp(text, "%") == 0 || !isnan(rs_unit_factor(text, "B"));
}

static bool has_digit(const char *text) { return strpbrk(text, "0123456789") != NULL; }

rs_line_kind rs_classify_fields(const json_t *fields) {
    size_t count = json_array_size(fields);
    const char *second = rs_field(fields, 1);
    if (count == 3 && rs_looks_numeric(second) && is_time_or_rate(rs_field(fields, 2))) return RS_LINE_ROW;
    for (size_t i = 1; i < count; i++) {
        const char *field = rs_field(fields, i), *after_number = field + strspn(field, "0123456789.,+- ");
        if (rs_looks_numeric(field) && (is_unit(after_number) || is_unit(rs_field(fields, i + 1))))
            return RS_LINE_HAS_UNIT;
    }
    if (count == 3 && (!*second || has_digit(second)) && is_unit(rs_field(fields, 2))) return RS_LINE_HAS_UNIT;
    if (count == 3 && is_time_or_rate(rs_field(fields, 2)) && rs_is_among(second, "oom error fail failed timeout -"))
        return RS_LINE_HAS_UNIT;
    /* The rest of a row that a print has cut in two. */
    if (count == 2 && rs_looks_numeric(rs_field(fields, 0)) && is_time_or_rate(second)) return RS_LINE_HAS_UNIT;
    double number;
    rs_error unused;
    bool is_number = *second && rs_read_styled_number(&number, second, (rs_number_style){0}, &unused) == RS_OK;
    return is_number && (count == 2 || (count == 3 && !has_digit(rs_field(fields, 2)))) ? RS_LINE_DOUBTFUL
                                                                                        : RS_LINE_OTHER;
}

rs_status rs_classify_line(rs_line_kind *kind, char *separator, const char *line, size_t size, rs_error *err) {
    *kind = RS_LINE_OTHER;
    for (const char *tried = RS_SEPARATORS; *tried; tried++) {
        if (!memchr(line, *tried, size)) continue;
        json_t *fields;
        bool open;
        RS_TRY(rs_split_line(&fields, &open, line, size, *tried, err));
        rs_line_kind found = rs_classify_fields(fields);
        json_decref(fields);
        if (found <= *kind) continue;
        *kind = found;
        *separator = *tried;
    }
    return RS_OK;
}

rs_status rs_refuse_stray_line(const char *line, size_t size, rs_error *err) {
    return rs_fail(
        err, RS_INVALID,
        "\"%.*s\" may be a measurement, but is no row of the table. A row is like step,7.5,ms: one separator "
        "throughout, quotes around a name that holds it, a number with a decimal point and no comma, and "
        "any header above it. If it is a log line, send it to stderr",
        (int)(size < 100 ? size : 100), line);
}
