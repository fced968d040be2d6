/* A description says what the columns of a table, or the fields of JSON objects, mean. Users give theirs as "tables" in
 * relspeed.json, and ours are in built_in.json. docs/formats.md lists the keys. */
#pragma once

#include "reporter/read/readers.h"

/* Where a table stands. */
typedef enum {
    RS_IN_CSV = 1,        /* or in a Markdown table */
    RS_IN_DATA_FRAME = 2, /* as pandas prints it */
    RS_IN_JSON_ARRAY = 4,
    RS_IN_JSON_OBJECT = 8, /* alone, or on one of many lines */
    RS_ELSEWHERE = 16,     /* deep in JSON, or set apart by spaces: only users' descriptions are tried there */
} rs_table_place;

/* Two JSON arrays of equal length. The titles are strings. */
typedef struct {
    const json_t *titles, *cells;
} rs_row;

/* NULL if the row has no such column. */
const json_t *rs_row_cell(const rs_row *row, const char *title);

/* What a built-in format needs beyond its description. Each function is optional. */
typedef struct {
    const char *key, *name;   /* in built_in.json, and for users */
    int places;               /* rs_table_place, or-ed */
    bool distinct;            /* see rs_case_id */
    bool numbers_are_metrics; /* in the fields that the description does not list */
    bool is_plot;             /* one run may give several like tables, which only their headings tell apart */
    const char *amount;       /* a metric that says how much work was done, and varies a little between runs */
    bool (*fits)(const json_t *titles);
    void (*extend_name)(rs_text *name, const rs_row *row);
    void (*find_failure)(rs_text *why, const rs_row *row);
} rs_table_format;

extern const rs_table_format rs_table_formats[];
extern const size_t rs_n_table_formats;

typedef struct {
    const json_t *json;
    const rs_table_format *format;
} rs_description;

rs_status rs_load_built_in_tables(json_t **out, rs_error *err);

/* The first description, of the user's and then of ours, that fits. `heading` is the table's own title, or NULL. */
bool rs_find_description(rs_description *out, const rs_reader *reader, const json_t *titles, const char *heading,
                         rs_table_place place);

/* Whether `title` is the column that a description calls `pattern`: in any letter case, and with "*" for any text. */
bool rs_title_matches(const char *title, const char *pattern);

/* The title under which the description knows the column `index`. */
const char *rs_described_title(const json_t *description, const json_t *titles, size_t index);

/* Whether a stretch of JSON holds a field that one of the user's descriptions names or takes values from. */
bool rs_mentions_described_field(const rs_reader *reader, const char *json, size_t size);
