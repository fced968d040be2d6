#include "reporter/read/table/description.h"

#include <fnmatch.h>
#include <string.h>

static const rs_table_format users_format = {.name = "described table"};

bool rs_title_matches(const char *title, const char *pattern) {
    return strcasecmp(title, pattern) == 0 || (strchr(pattern, '*') && fnmatch(pattern, title, FNM_CASEFOLD) == 0);
}

static const char *title_at(const json_t *titles, size_t index) {
    return json_string_value(json_array_get(titles, index));
}

const json_t *rs_row_cell(const rs_row *row, const char *title) {
    for (size_t i = 0; i < json_array_size(row->titles); i++)
        if (strcasecmp(title_at(row->titles, i), title) == 0) return json_array_get(row->cells, i);
    return NULL;
}

const char *rs_described_title(const json_t *description, const json_t *titles, size_t index) {
    const char *title = title_at(titles, index), *alias;
    json_t *meaning;
    json_object_foreach(json_object_get(description, "aliases"), alias, meaning) {
        if (strcasecmp(title, alias) != 0) continue;
        bool taken = rs_row_cell(&(rs_row){titles, titles}, json_string_value(meaning));
        return taken ? title : json_string_value(meaning);
    }
    return title;
}

static bool has_column(const json_t *description, const json_t *titles, const char *pattern) {
    for (size_t i = 0; i < json_array_size(titles); i++)
        if (rs_title_matches(rs_described_title(description, titles, i), pattern)) return true;
    return false;
}

static bool has_columns(const json_t *description, const json_t *titles, const char *list) {
    const json_t *patterns = json_object_get(description, list);
    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (!has_column(description, titles, title_at(patterns, i))) return false;
    return true;
}

static bool fits(const json_t *description, const json_t *titles, const char *heading) {
    const char *wanted = rs_json_get_string(description, "title"), *pattern;
    if (wanted && !(heading && rs_title_matches(heading, wanted))) return false;
    if (!has_columns(description, titles, "requires") || !has_columns(description, titles, "name")) return false;
    bool has_value = false;
    json_t *value;
    json_object_foreach(json_object_get(description, "values"), pattern, value) {
        bool present = has_column(description, titles, pattern);
        if (!present && !json_is_true(json_object_get(value, "optional"))) return false;
        has_value |= present;
    }
    return has_value;
}

bool rs_find_description(rs_description *out, const rs_reader *reader, const json_t *titles, const char *heading,
                         rs_table_place place) {
    for (size_t i = 0; i < json_array_size(reader->tables); i++) {
        *out = (rs_description){json_array_get(reader->tables, i), &users_format};
        if (fits(out->json, titles, heading)) return true;
    }
    for (const rs_table_format *format = rs_table_formats; format < rs_table_formats + rs_n_table_formats; format++) {
        if (!(format->places & place)) continue;
        *out = (rs_description){json_object_get(reader->built_in, format->key), format};
        if (fits(out->json, titles, heading) && (!format->fits || format->fits(titles))) return true;
    }
    return false;
}

static bool mentions(const char *json, size_t size, const char *field) {
    const char *dot = strrchr(field, '.'), *key = dot ? dot + 1 : field;
    return *key && memmem(json, size, key, strlen(key));
}

bool rs_mentions_described_field(const rs_reader *reader, const char *json, size_t size) {
    for (size_t i = 0; i < json_array_size(reader->tables); i++) {
        const json_t *description = json_array_get(reader->tables, i), *names = json_object_get(description, "name");
        for (size_t j = 0; j < json_array_size(names); j++)
            if (mentions(json, size, title_at(names, j))) return true;
        const char *field;
        json_t *value;
        json_object_foreach(json_object_get(description, "values"), field, value) {
            if (mentions(json, size, field)) return true;
        }
    }
    return false;
}
