#include "reporter/read/table/json_rows.h"

#include <stdlib.h>
#include <string.h>

#include "reporter/read/table/layout.h"

enum { MAX_PATH_BYTES = 4096 };

typedef struct {
    rs_json_rows *rows;
    rs_layout layout; /* of the last row; most rows of a file share it */
    size_t n_read;
} walk;

/* One object, flattened. */
typedef struct {
    json_t *fields, *arrays, *titles, *cells;
} entry;

static rs_status flatten(json_t **fields, json_t **arrays, const json_t *object, const char *path, rs_error *err) {
    char *title = NULL;
    const char *key;
    json_t *value;
    rs_status status = RS_OK;
    json_object_foreach((json_t *)object, key, value) {
        RS_CHECK(rs_string_format(&title, err, "%s%s%s", path, *path ? "." : "", key));
        if (json_is_object(value) && strlen(title) < MAX_PATH_BYTES)
            RS_CHECK(flatten(fields, arrays, value, title, err));
        else if (json_is_object(json_array_get(value, 0)))
            RS_CHECK(rs_json_push(arrays, json_incref(value), err));
        else
            RS_CHECK(rs_json_put(fields, title, json_incref(value), err));
    }
done:
    free(title);
    return status;
}

rs_status rs_flatten_json(json_t **fields, json_t **arrays, const json_t *object, rs_error *err) {
    return flatten(fields, arrays, object, "", err);
}

rs_status rs_fields_as_row(json_t **titles, json_t **cells, json_t *fields, rs_error *err) {
    *titles = *cells = NULL;
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        RS_TRY(rs_json_push(titles, json_string_nocheck(key), err));
        RS_TRY(rs_json_push(cells, json_incref(value), err));
    }
    return RS_OK;
}

static rs_status open_entry(entry *e, const json_t *object, json_t *inherited, rs_error *err) {
    *e = (entry){.fields = json_copy(inherited)};
    RS_TRY(rs_flatten_json(&e->fields, &e->arrays, object, err));
    return rs_fields_as_row(&e->titles, &e->cells, e->fields, err);
}

static void close_entry(entry *e) {
    json_decref(e->fields);
    json_decref(e->arrays);
    json_decref(e->titles);
    json_decref(e->cells);
}

/* An array is one part. So is each of a tool's lines, which is a run; the lines of a user's table are its rows. */
static rs_status read_entry(walk *w, const entry *e, rs_description description, rs_table_place place, rs_error *err) {
    rs_reader *reader = w->rows->reader;
    bool goes_on = place == RS_IN_JSON_OBJECT && !description.format->key && w->rows->last.json == description.json;
    if (!w->n_read++ && !goes_on) rs_begin_part(&reader->found, description.format->name);
    if (place == RS_IN_JSON_OBJECT) w->rows->last = description;
    if (w->layout.description.json != description.json || !json_equal(w->layout.titles, e->titles))
        RS_TRY(rs_layout_init(&w->layout, reader, description, e->titles, NULL, err));
    return rs_read_row(&reader->found, &w->layout, e->cells, (rs_number_style){.from_json = true}, err);
}

/* The first field that `description` needs and the entry lacks. */
static const char *lacking_field(const entry *e, const json_t *description) {
    static const char *const lists[] = {"name", "requires"};
    const rs_row row = {e->titles, e->cells};
    for (size_t i = 0; i < RS_COUNT(lists); i++) {
        const json_t *list = json_object_get(description, lists[i]);
        for (size_t j = 0; j < json_array_size(list); j++)
            if (!rs_row_cell(&row, json_string_value(json_array_get(list, j))))
                return json_string_value(json_array_get(list, j));
    }
    const char *field;
    json_t *value;
    json_object_foreach(json_object_get(description, "values"), field, value) {
        if (!rs_row_cell(&row, field) && !json_is_true(json_object_get(value, "optional"))) return field;
    }
    return "values";
}

static rs_status refuse_entry(const json_t *object, json_t *inherited, const json_t *description, rs_error *err) {
    entry e;
    rs_status status = open_entry(&e, object, inherited, err);
    if (status == RS_OK) status = rs_fail(err, RS_INVALID, "it lacks \"%.80s\"", lacking_field(&e, description));
    close_entry(&e);
    return status;
}

static rs_status read_array(walk *w, const json_t *array, json_t *inherited, rs_table_place place, rs_error *err);

/* `*fitted` is set only if the object is itself a row. */
static rs_status read_object(const json_t **fitted, walk *w, const json_t *object, json_t *inherited,
                             rs_table_place place, rs_error *err) {
    entry e;
    rs_description description;
    rs_status status;
    RS_CHECK(open_entry(&e, object, inherited, err));
    if (rs_find_description(&description, w->rows->reader, e.titles, NULL, place)) {
        *fitted = description.json;
        status = read_entry(w, &e, description, place, err);
    } else if (w->rows->reader->tables) {
        for (size_t i = 0; i < json_array_size(e.arrays); i++)
            RS_CHECK(read_array(w, json_array_get(e.arrays, i), e.fields, RS_ELSEWHERE, err));
    }
done:
    close_entry(&e);
    return status;
}

/* If any entry is a row, all must be. */
static rs_status read_array(walk *w, const json_t *array, json_t *inherited, rs_table_place place, rs_error *err) {
    const json_t *description = NULL;
    size_t count = json_array_size(array), misfit = count;
    for (size_t i = 0; i < count; i++) {
        const json_t *fitted = NULL;
        rs_status status = read_object(&fitted, w, json_array_get(array, i), inherited, place, err);
        if (fitted) description = fitted;
        if (!fitted && misfit == count) misfit = i;
        bool refused = status == RS_OK && description && misfit < count;
        if (refused) status = refuse_entry(json_array_get(array, misfit), inherited, description, err);
        if (status != RS_OK) rs_error_prefix(err, "entry %zu", (refused ? misfit : i) + 1);
        RS_TRY(status);
    }
    return RS_OK;
}

static bool has_field_of(const json_t *object, const json_t *description) {
    const json_t *names = json_object_get(description, "name");
    bool has = json_array_size(names) > 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        has &= json_object_get(object, json_string_value(json_array_get(names, i))) != NULL;
    const char *field;
    json_t *value;
    json_object_foreach(json_object_get(description, "values"), field, value) has |=
        json_object_get(object, field) != NULL;
    return has;
}

rs_status rs_read_json_rows(bool *was_read, rs_json_rows *rows, const json_t *document, rs_error *err) {
    walk w = {.rows = rows};
    const json_t *fitted = NULL;
    rs_status status = json_is_array(document) ? read_array(&w, document, NULL, RS_IN_JSON_ARRAY, err)
                                               : read_object(&fitted, &w, document, NULL, RS_IN_JSON_OBJECT, err);
    *was_read = w.n_read > 0;
    if (status == RS_OK && !*was_read && has_field_of(document, rows->last.json))
        status = refuse_entry(document, NULL, rows->last.json, err);
    if (status != RS_OK && (*was_read || rows->last.json)) rs_error_prefix(err, "%s", rows->reader->found.format);
    rs_layout_free(&w.layout);
    return status;
}
