#include "reporter/read/table/draft.h"

#include <math.h>
#include <string.h>

#include "reporter/read/number.h"
#include "reporter/read/table/fields.h"
#include "reporter/read/table/json_rows.h"
#include "reporter/read/table/stray_lines.h"
#include "reporter/read/table/vocabulary.h"

enum { MAX_DRAFT_BYTES = 500 }; /* a message is one line of limited length */

/* NAN for text. An array stands for its samples. */
static double number_in(const json_t *cell) {
    if (json_is_array(cell)) cell = json_array_get(cell, 0);
    const char *text = json_string_value(cell);
    if (!text) return rs_json_to_number(cell);
    double number;
    rs_error unused;
    rs_number_style style = {.decimal_mark = strchr(text, ',') ? ',' : '.'};
    return rs_read_styled_number(&number, text, style, &unused) == RS_OK ? number : NAN;
}

typedef enum { LEFT_OUT, NAME, VALUE } use;

/* A whole number under an unknown title is taken for a parameter if no value stands before it and one may follow. */
static use choose_use(const char *title, const json_t *cell, bool may_be_parameter) {
    rs_title_kind kind = rs_classify_title(title);
    double number = number_in(cell);
    if (kind == RS_TITLE_REMARK || rs_is_among(title, "unit better")) return LEFT_OUT;
    if (kind == RS_TITLE_SERIAL || kind == RS_TITLE_DETAIL)
        return rs_is_label(json_string_value(cell)) ? NAME : LEFT_OUT;
    if (isnan(number)) return json_string_length(cell) && !rs_is_date(json_string_value(cell)) ? NAME : LEFT_OUT;
    if (kind == RS_TITLE_RESULT || number != floor(number)) return kind == RS_TITLE_WORK ? NAME : VALUE;
    return kind != RS_TITLE_UNKNOWN || may_be_parameter ? NAME : VALUE;
}

static json_t *draft_unit(const char *title, bool has_unit_column) {
    rs_title_parts parts = rs_guess_title_unit(title);
    return has_unit_column ? json_object() : rs_json_string(*parts.unit ? parts.unit : RS_UNIT_TO_FILL_IN);
}

rs_status rs_refuse_unknown_table(const json_t *titles, const json_t *first_row, rs_error *err) {
    bool has_unit_column = rs_row_cell(&(rs_row){titles, titles}, "unit");
    json_t *names = json_array(), *values = NULL, *config = NULL;
    rs_text text = {0};
    rs_status status = RS_OK;
    size_t count = json_array_size(titles), bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const char *title = rs_field(titles, i);
        use chosen = choose_use(title, json_array_get(first_row, i), !values && i + 1 < count);
        bytes += chosen ? strlen(title) + strlen("\"\": \"UNIT\", ") : 0;
        if (bytes > MAX_DRAFT_BYTES && (values || chosen == NAME)) continue;
        if (chosen == NAME) RS_CHECK(rs_json_push(&names, rs_json_string(title), err));
        if (chosen == VALUE) RS_CHECK(rs_json_put(&values, title, draft_unit(title, has_unit_column), err));
    }
    if (!values) goto done;
    config = json_pack("{s[{sOsO}]}", "tables", "name", names, "values", values);
    rs_json_write_line(&text, config);
    bool lacks_unit = strstr(rs_text_view(&text), "\"" RS_UNIT_TO_FILL_IN "\"");
    status = rs_fail(err, RS_UNSUPPORTED,
                     "this table is in no known format. Say in relspeed.json which columns name a case and which hold "
                     "values%s, starting from %s",
                     lacks_unit ? ", with a unit such as ms or TFLOPS for each " RS_UNIT_TO_FILL_IN : "",
                     rs_text_view(&text));
done:
    rs_text_free(&text);
    json_decref(config);
    json_decref(names);
    json_decref(values);
    return status;
}

/* The rows are most likely the innermost objects. */
rs_status rs_refuse_unknown_json(const json_t *document, rs_error *err) {
    json_t *fields = NULL, *arrays = NULL, *titles = NULL, *cells = NULL;
    rs_status status;
    RS_CHECK(rs_flatten_json(&fields, &arrays, json_is_array(document) ? json_array_get(document, 0) : document, err));
    for (size_t i = 0; i < json_array_size(arrays); i++)
        RS_CHECK(rs_refuse_unknown_json(json_array_get(arrays, i), err));
    RS_CHECK(rs_fields_as_row(&titles, &cells, fields, err));
    status = rs_refuse_unknown_table(titles, cells, err);
done:
    json_decref(fields);
    json_decref(arrays);
    json_decref(titles);
    json_decref(cells);
    return status;
}

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static rs_status split(json_t **fields, const char *line, char separator, rs_error *err) {
    bool open;
    json_decref(*fields);
    *fields = NULL;
    return rs_split_line(fields, &open, line, strcspn(line, "\n"), separator, err);
}

/* A header has no number, and the row below is as wide. Prose is split by spaces too, so there two rows must be. */
static rs_status try_header(const char *line, char separator, rs_error *err) {
    json_t *titles = NULL, *row = NULL, *second = NULL;
    rs_status status;
    RS_CHECK(split(&titles, line, separator, err));
    size_t width = json_array_size(titles);
    if (width < 2 || rs_has_number(titles) || rs_is_rule(titles)) goto done;
    RS_CHECK(split(&row, line = next_line(line), separator, err));
    if (rs_is_rule(row)) RS_CHECK(split(&row, line = next_line(line), separator, err));
    RS_CHECK(split(&second, next_line(line), separator, err));
    if (json_array_size(row) == width && (separator != RS_SPACES || json_array_size(second) == width))
        status = rs_refuse_unknown_table(titles, row, err);
done:
    json_decref(titles);
    json_decref(row);
    json_decref(second);
    return status;
}

rs_status rs_refuse_unknown_csv(const char *text, rs_error *err) {
    for (const char *separator = RS_SEPARATORS " "; *separator; separator++)
        for (const char *line = text; *line; line = next_line(line))
            if (memchr(line, *separator, strcspn(line, "\n"))) RS_TRY(try_header(line, *separator, err));
    size_t number = 1;
    for (const char *line = text; *line; line = next_line(line), number++) {
        rs_line_kind kind;
        char separator;
        RS_TRY(rs_classify_line(&kind, &separator, line, strcspn(line, "\n"), err));
        if (kind < RS_LINE_HAS_UNIT) continue;
        rs_refuse_stray_line(line, strcspn(line, "\n"), err);
        return rs_fail(err, RS_UNSUPPORTED, "line %zu: %s", number, err->message);
    }
    return RS_OK;
}

static bool holds_result(const json_t *titles, const json_t *fields) {
    if (json_array_size(titles) != json_array_size(fields) || rs_has_number(titles)) return false;
    for (size_t i = 1; i < json_array_size(titles); i++)
        if (rs_classify_title(rs_field(titles, i)) == RS_TITLE_RESULT && rs_looks_numeric(rs_field(fields, i)) &&
            !rs_is_date(rs_field(fields, i)))
            return true;
    return false;
}

rs_status rs_refuse_second_table(const char *header, const char *line, rs_error *err) {
    size_t header_size = strcspn(header, "\n"), size = strcspn(line, "\n");
    for (const char *separator = RS_SEPARATORS; *separator; separator++) {
        if (!memchr(header, *separator, header_size) || !memchr(line, *separator, size)) continue;
        json_t *titles = NULL, *fields = NULL;
        bool open;
        rs_status status = rs_split_line(&titles, &open, header, header_size, *separator, err);
        if (status == RS_OK) status = rs_split_line(&fields, &open, line, size, *separator, err);
        if (status == RS_OK && holds_result(titles, fields)) status = rs_refuse_unknown_table(titles, fields, err);
        json_decref(titles);
        json_decref(fields);
        /* The file does hold a result, so it must not be passed over as one without. */
        RS_TRY(status == RS_UNSUPPORTED ? RS_INVALID : status);
    }
    return RS_OK;
}
