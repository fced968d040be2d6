/* What read.c and the readers of single formats share. Each reader adds to a result that may already hold the cases of
 * an earlier document in the same output. */
#pragma once

#include <stdbool.h>

#include "reporter/read/read.h"

typedef struct {
    const char *name;
    bool (*recognises)(const json_t *document);
    rs_status (*read)(rs_result *out, const json_t *document, rs_error *err);
} rs_json_format;

extern const rs_json_format rs_format_native, rs_format_gbench, rs_format_nvbench, rs_format_pytest,
    rs_format_hyperfine, rs_format_trtexec, rs_format_action, rs_format_bencher;

/* A reader of lines may cut `text` up. Where the text is not in its format, it succeeds and adds no case. */
typedef rs_status rs_line_reader(rs_reading *out, char *text, rs_error *err);

rs_line_reader rs_read_speed_stats, rs_read_go, rs_read_csv;

/* Reads every JSON result that stands among the lines of `text`. It too succeeds where there is none. */
rs_status rs_read_json_documents(rs_reading *out, const char *text, rs_error *err);

/* A string that the format requires of entry number `index`, counted from 0. */
rs_status rs_entry_string(const char **out, const json_t *entry, size_t index, const char *key, rs_error *err);

/* Sets a key of the environment; a NULL or empty `value` is left out. */
rs_status rs_set_environment(rs_result *result, const char *key, const char *value, rs_error *err);

/* For formats in which a repeated name is another sample. Gives in `*factor` what converts `unit` to the case's. */
rs_status rs_find_or_add_case(rs_case **out, double *factor, rs_result *result, const char *name, const char *unit,
                              rs_error *err);
