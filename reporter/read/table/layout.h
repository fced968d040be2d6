/* A description applied to the titles of one table, which can then be read row by row. */
#pragma once

#include "reporter/read/number.h"
#include "reporter/read/table/description.h"

typedef enum {
    RS_COLUMN_UNSURE, /* neither a description nor its title tells what it is */
    RS_COLUMN_IGNORED,
    RS_COLUMN_SERIAL, /* ignored while it holds numbers or dates */
    RS_COLUMN_NAME,
    RS_COLUMN_VALUE,
    RS_COLUMN_UNIT,
    RS_COLUMN_BETTER,
    RS_COLUMN_WORK,
    RS_COLUMN_METHOD,
    RS_COLUMN_METRIC,
    RS_COLUMN_ENVIRONMENT,
} rs_column_role;

typedef struct {
    const char *title;
    rs_column_role role;
    bool listed;         /* a description gave it that role, and not its title alone */
    const char *key;     /* under which a parameter, or a part of the environment, is kept */
    size_t rank;         /* of a name's column: its place in the description's list */
    const json_t *value; /* of a value's column: its entry in the description */
} rs_column;

typedef struct {
    rs_description description;
    json_t *titles;
    const char *heading; /* goes in front of each name; or NULL */
    rs_column *columns;
    size_t n_columns;
    bool names_values; /* a row may have several values, so each case's name ends in its column's */
} rs_layout;

/* `out` is zeroed or an earlier layout, which is replaced. It keeps a reference to `titles`, and borrows `heading`. */
rs_status rs_layout_init(rs_layout *out, const rs_reader *reader, rs_description description, json_t *titles,
                         const char *heading, rs_error *err);
void rs_layout_free(rs_layout *layout);

/* The first column in this role, or -1. */
ptrdiff_t rs_layout_find(const rs_layout *layout, rs_column_role role);

/* Adds a case, or a sample, for each value of a row. `cells` may lack the last few. */
rs_status rs_read_row(rs_collector *out, const rs_layout *layout, const json_t *cells, rs_number_style style,
                      rs_error *err);
