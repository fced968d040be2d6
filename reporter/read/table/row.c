/* One row of a table becomes a case for each of its values. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "reporter/read/table/layout.h"
#include "reporter/read/table/vocabulary.h"

/* All that a row says but for its values. */
typedef struct {
    const rs_layout *layout;
    const json_t *cells;
    rs_number_style style;
    rs_text name, failure;
    json_t *work, *method, *unsure, *metrics;
    const char *unit, *better;
} row;

static bool is_blank(const json_t *cell) {
    return !cell || json_is_null(cell) || (json_is_string(cell) && !json_string_length(cell));
}

/* A parameter as a new string. A spreadsheet may have saved 256 as "256,000000". */
static json_t *spell(const json_t *cell, rs_number_style style) {
    const char *text = json_string_value(cell);
    double number;
    rs_error unread;
    bool is_styled = text && style.decimal_mark && strchr(text, ',') &&
                     rs_read_styled_number(&number, text, style, &unread) == RS_OK;
    json_t *plain = is_styled ? rs_json_number(number) : NULL, *spelt = rs_json_spell(is_styled ? plain : cell);
    json_decref(plain);
    return spelt;
}

/* A bare number says little, so it gets its column's title: "conv/batch=64". */
static void add_name_part(row *r, const rs_column *column, const json_t *cell) {
    if (is_blank(cell)) return;
    if (r->name.size) rs_text_add_char(&r->name, '/');
    if (json_is_string(cell) && strcasecmp(column->key, "name") == 0) {
        rs_text_add(&r->name, json_string_value(cell));
        return;
    }
    json_t *spelt = spell(cell, r->style);
    r->name.failed |= !spelt;
    if (!json_is_string(cell) || !isnan(rs_json_to_number(spelt))) rs_text_addf(&r->name, "%s=", column->key);
    if (spelt) rs_text_add(&r->name, json_string_value(spelt));
    json_decref(spelt);
}

static rs_status make_name(row *r, rs_error *err) {
    const rs_layout *layout = r->layout;
    size_t n_ranks = json_array_size(json_object_get(layout->description.json, "name"));
    if (layout->heading) rs_text_add(&r->name, layout->heading);
    size_t before = r->name.size;
    for (size_t rank = 0; rank < n_ranks; rank++)
        for (size_t i = 0; i < layout->n_columns; i++)
            if (layout->columns[i].role == RS_COLUMN_NAME && layout->columns[i].rank == rank)
                add_name_part(r, &layout->columns[i], json_array_get(r->cells, i));
    if (r->name.failed) return rs_fail_memory(err);
    ptrdiff_t first = rs_layout_find(layout, RS_COLUMN_NAME);
    if (first < 0 || r->name.size > before) return RS_OK;
    return rs_fail(err, RS_INVALID, "\"%.80s\" is empty, so the case has no name", layout->columns[first].title);
}

static rs_status read_number(double *out, const json_t *cell, rs_number_style style, rs_error *err) {
    if (json_is_string(cell) && !style.from_json)
        return rs_read_styled_number(out, json_string_value(cell), style, err);
    return rs_json_read_number(out, cell, err);
}

static rs_status add_metric(row *r, const char *key, const json_t *cell, rs_error *err) {
    double value;
    rs_error unread;
    if (read_number(&value, cell, r->style, &unread) != RS_OK || !isfinite(value)) return RS_OK;
    return rs_json_put(&r->metrics, key, rs_json_number(value), err);
}

/* "Batch" and "batch" are one parameter, but "N" stays as it is. Takes `spelt` over. */
static rs_status add_parameter(json_t **parameters, const char *key, json_t *spelt, rs_error *err) {
    rs_text lower = {0};
    for (const char *c = key; *c; c++) rs_text_add_char(&lower, key[1] ? (char)tolower((unsigned char)*c) : *c);
    rs_status status = rs_json_put(parameters, rs_text_view(&lower), spelt, err);
    if (lower.failed) status = rs_fail_memory(err);
    rs_text_free(&lower);
    return status;
}

static rs_status take_unsure(row *r, const rs_column *column, const json_t *cell, rs_error *err) {
    if (json_is_string(cell) && rs_is_date(json_string_value(cell))) return RS_OK;
    return rs_json_put(&r->unsure, column->key, rs_json_spell(cell), err);
}

static rs_status take_cell(row *r, rs_collector *out, const rs_column *column, const json_t *cell, rs_error *err) {
    rs_column_role role = column->role;
    const rs_table_format *format = r->layout->description.format;
    if (!column->listed && !json_is_string(cell) && format->numbers_are_metrics) role = RS_COLUMN_METRIC;
    /* The titles "step" and "memory" mislead above "forward" and "pinned". */
    bool wants_number = !column->listed && (role == RS_COLUMN_SERIAL || role == RS_COLUMN_METRIC);
    if (wants_number && rs_is_label(json_string_value(cell))) role = RS_COLUMN_UNSURE;
    if (role == RS_COLUMN_METRIC && json_is_number(cell) && format->amount && strcmp(column->key, format->amount) == 0)
        RS_TRY(rs_json_put(&r->unsure, column->key, json_copy((json_t *)cell), err));
    if (role == RS_COLUMN_UNIT) r->unit = json_string_value(cell);
    if (role == RS_COLUMN_BETTER) r->better = json_string_value(cell);
    switch (role) {
    case RS_COLUMN_WORK: return add_parameter(&r->work, column->key, spell(cell, r->style), err);
    case RS_COLUMN_METHOD: return add_parameter(&r->method, column->key, spell(cell, r->style), err);
    case RS_COLUMN_UNSURE: return take_unsure(r, column, cell, err);
    case RS_COLUMN_METRIC: return add_metric(r, column->key, cell, err);
    case RS_COLUMN_ENVIRONMENT: return rs_collect_environment(out, column->key, json_string_value(cell), err);
    default: return RS_OK;
    }
}

static const char *either(const char *first, const char *second) { return first && *first ? first : second; }

static rs_status fill_case(rs_case *c, const row *r, const rs_column *column, const char *unit, const json_t *cell,
                           rs_error *err) {
    const char *better = either(rs_json_get_string(column->value, "better"), r->better), *key;
    if (better && *better && !(c->better = rs_better_from_name(better)))
        return rs_fail(err, RS_INVALID, "\"better\" is \"%.40s\"; use lower or higher", better);
    json_t *metric;
    json_object_foreach(r->metrics, key, metric) RS_TRY(rs_json_put(&c->metrics, key, json_incref(metric), err));
    if (r->failure.size) RS_TRY(rs_string_set(&c->error, r->failure.data, err));
    if (json_is_array(cell)) return rs_collect_json_samples(c, cell, unit, err);
    double value;
    RS_TRY(read_number(&value, cell, r->style, err));
    return rs_collect_sample(c, value, unit, err);
}

/* Triton leaves a plot's name out of its CSV. Under a user's description such a table shows by its "256.000000". */
static bool is_untitled_plot(const row *r) {
    const char *first = json_string_value(json_array_get(r->cells, 0));
    if (r->layout->heading || r->style.from_json) return false;
    return r->layout->description.format->is_plot || (first && rs_ends_with(first, ".000000"));
}

static rs_status read_value(rs_collector *out, row *r, const rs_column *column, const json_t *cell, rs_error *err) {
    bool is_optional = json_is_true(json_object_get(column->value, "optional"));
    if (is_optional && (is_blank(cell) || rs_json_to_number(cell) == 0)) return RS_OK;
    const char *title = column->key ? column->key : column->title,
               *own_name = rs_json_get_string(column->value, "name");
    rs_title_parts parts = rs_split_title(title);
    const char *unit = either(json_string_value(column->value), rs_json_get_string(column->value, "unit"));
    unit = either(either(unit, r->unit), parts.unit);
    if (!*unit && rs_layout_find(r->layout, RS_COLUMN_UNIT) < 0)
        return rs_fail(err, RS_INVALID, "the column \"unit\" is missing");
    if (!*unit) return rs_fail(err, RS_INVALID, "\"%.200s\" has no unit", rs_text_view(&r->name));

    rs_text name = {.failed = r->failure.failed || r->name.failed};
    rs_text_add(&name, rs_text_view(&r->name));
    if (name.size && (own_name || r->layout->names_values)) rs_text_add_char(&name, '/');
    if (own_name)
        rs_text_add(&name, own_name);
    else if (r->layout->names_values)
        rs_text_add_bytes(&name, title, parts.stem_size ? parts.stem_size : strlen(title));
    rs_case_id id = {rs_text_view(&name),
                     unit,
                     r->work,
                     r->method,
                     .unsure = r->unsure,
                     .distinct = r->layout->description.format->distinct};
    if (is_untitled_plot(r))
        id.untitled = "give what Triton prints, or the folder that it saves with the picture beside each CSV";
    rs_case *c;
    rs_status status = name.failed ? rs_fail_memory(err) : rs_collect_case(&c, out, &id, err);
    rs_text_free(&name);
    return status == RS_OK ? fill_case(c, r, column, unit, cell, err) : status;
}

rs_status rs_read_row(rs_collector *out, const rs_layout *layout, const json_t *cells, rs_number_style style,
                      rs_error *err) {
    const rs_table_format *format = layout->description.format;
    row r = {.layout = layout, .cells = cells, .style = style};
    rs_status status;
    RS_CHECK(make_name(&r, err));
    if (format->extend_name) format->extend_name(&r.name, &(rs_row){layout->titles, cells});
    if (format->find_failure) format->find_failure(&r.failure, &(rs_row){layout->titles, cells});
    for (size_t i = 0; i < layout->n_columns; i++)
        RS_CHECK(take_cell(&r, out, &layout->columns[i], json_array_get(cells, i), err));
    for (size_t i = 0; i < layout->n_columns; i++)
        if (layout->columns[i].role == RS_COLUMN_VALUE)
            RS_CHECK(read_value(out, &r, &layout->columns[i], json_array_get(cells, i), err));
done:
    rs_text_free(&r.name);
    rs_text_free(&r.failure);
    json_decref(r.work);
    json_decref(r.method);
    json_decref(r.unsure);
    json_decref(r.metrics);
    return status;
}
