#include "reporter/read/table/layout.h"

#include <stdlib.h>
#include <string.h>

#include "reporter/read/table/vocabulary.h"

/* A column's own title in one list wins over a pattern in another, so the lists are searched once for each. */
static bool is_match(const char *title, const char *pattern, bool as_pattern) {
    return as_pattern ? rs_title_matches(title, pattern) : strcasecmp(title, pattern) == 0;
}

static bool find_in_list(rs_column *column, const json_t *description, const char *list, rs_column_role role,
                         bool as_pattern) {
    const json_t *patterns = json_object_get(description, list);
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));
        if (!is_match(column->title, pattern, as_pattern)) continue;
        *column = (rs_column){column->title, role, .key = as_pattern ? column->title : pattern, .rank = i};
        return true;
    }
    return false;
}

static bool find_in_lists(rs_column *column, const json_t *description, bool as_pattern) {
    return find_in_list(column, description, "settings", RS_COLUMN_WORK, as_pattern) ||
           find_in_list(column, description, "metrics", RS_COLUMN_METRIC, as_pattern) ||
           find_in_list(column, description, "ignore", RS_COLUMN_IGNORED, as_pattern) ||
           find_in_list(column, description, "method", RS_COLUMN_METHOD, as_pattern);
}

static bool find_in_values_or_name(rs_column *column, const json_t *description, bool as_pattern) {
    const char *pattern;
    json_t *value;
    json_object_foreach(json_object_get(description, "values"), pattern, value) {
        if (!is_match(column->title, pattern, as_pattern)) continue;
        *column = (rs_column){column->title, RS_COLUMN_VALUE, .key = as_pattern ? NULL : pattern, .value = value};
        return true;
    }
    return find_in_list(column, description, "name", RS_COLUMN_NAME, as_pattern);
}

static bool find_fixed_role(rs_column *column, const json_t *description) {
    const char *key;
    json_t *title;
    json_object_foreach(json_object_get(description, "environment"), key, title) {
        if (strcasecmp(column->title, json_string_value(title)) != 0) continue;
        *column = (rs_column){column->title, RS_COLUMN_ENVIRONMENT, .key = key};
        return true;
    }
    if (strcasecmp(column->title, "unit") == 0) column->role = RS_COLUMN_UNIT;
    if (strcasecmp(column->title, "better") == 0) column->role = RS_COLUMN_BETTER;
    return column->role != RS_COLUMN_UNSURE;
}

/* An entry of the user's without "values" says what its columns mean in any table. */
static bool find_in_hints(rs_column *column, const json_t *tables, bool as_pattern) {
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *hints = json_array_get(tables, i);
        if (!json_object_get(hints, "values") && find_in_lists(column, hints, as_pattern)) return true;
    }
    return false;
}

static rs_column describe_column(const char *title, const json_t *description, const json_t *tables) {
    static const rs_column_role roles[] = {
        [RS_TITLE_UNKNOWN] = RS_COLUMN_UNSURE, [RS_TITLE_WORK] = RS_COLUMN_WORK,
        [RS_TITLE_METHOD] = RS_COLUMN_METHOD,  [RS_TITLE_RESULT] = RS_COLUMN_METRIC,
        [RS_TITLE_DETAIL] = RS_COLUMN_METRIC,  [RS_TITLE_SERIAL] = RS_COLUMN_SERIAL,
        [RS_TITLE_REMARK] = RS_COLUMN_IGNORED,
    };
    rs_column column = {.title = title, .key = title};
    if (!*title) return (rs_column){title, .role = RS_COLUMN_IGNORED};
    bool listed = find_in_values_or_name(&column, description, false) || find_in_hints(&column, tables, false) ||
                  find_in_lists(&column, description, false) || find_fixed_role(&column, description) ||
                  find_in_hints(&column, tables, true) || find_in_values_or_name(&column, description, true) ||
                  find_in_lists(&column, description, true);
    column.listed = listed;
    if (!listed) column.role = roles[rs_classify_title(title)];
    return column;
}

static rs_status refuse_twins(const rs_layout *layout, rs_error *err) {
    json_t *seen = NULL;
    rs_status status = RS_OK;
    for (const rs_column *c = layout->columns; c < layout->columns + layout->n_columns; c++) {
        if (c->role == RS_COLUMN_IGNORED || c->role == RS_COLUMN_SERIAL || c->role == RS_COLUMN_METRIC) continue;
        const char *key = c->role == RS_COLUMN_UNIT ? "unit" : c->key ? c->key : c->title;
        if (json_object_get(seen, key))
            RS_CHECK(rs_fail(err, RS_INVALID, "a second column means \"%.80s\"; rename one", key));
        RS_CHECK(rs_json_put(&seen, key, json_true(), err));
    }
done:
    json_decref(seen);
    return status;
}

rs_status rs_layout_init(rs_layout *out, const rs_reader *reader, rs_description description, json_t *titles,
                         const char *heading, rs_error *err) {
    size_t count = json_array_size(titles);
    rs_layout layout = {description, .heading = heading, .columns = calloc(count, sizeof(rs_column)),
                        .n_columns = count};
    if (!layout.columns) return rs_fail_memory(err);
    layout.titles = json_incref(titles);
    layout.names_values = json_object_size(json_object_get(description.json, "values")) > 1;
    for (size_t i = 0; i < count; i++) {
        rs_column *column = &layout.columns[i];
        *column = describe_column(rs_described_title(description.json, titles, i), description.json, reader->tables);
        layout.names_values |= column->role == RS_COLUMN_VALUE && !column->key;
    }
    layout.names_values |= rs_layout_find(&layout, RS_COLUMN_NAME) < 0;
    rs_layout_free(out);
    *out = layout;
    return refuse_twins(&layout, err);
}

void rs_layout_free(rs_layout *layout) {
    json_decref(layout->titles);
    free(layout->columns);
    *layout = (rs_layout){0};
}

ptrdiff_t rs_layout_find(const rs_layout *layout, rs_column_role role) {
    for (size_t i = 0; i < layout->n_columns; i++)
        if (layout->columns[i].role == role) return (ptrdiff_t)i;
    return -1;
}
