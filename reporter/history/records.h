/* The records of one suite along one line of commits. */
#pragma once

#include "base/result.h"
#include "reporter/history/place.h"

/* One sitting at one commit. Its strings belong to the rs_records. */
typedef struct {
    const char *commit, *date, *subject; /* the commit's: a full id, YYYY-MM-DD and its first line */
    size_t depth;                        /* how many commits it lies before the tip */
    const char *path, *blob;
} rs_record;

typedef struct {
    rs_record *items; /* oldest commit first; a commit's records in the order of their making */
    size_t count;
    size_t n_elsewhere; /* the suite's records of commits that are not on this line */
    char *log;
    json_t *files;
} rs_records;

/* Follows first parents from `tip`, a commit's id. Fails if the suite has no record at all, naming those that do. The
 * caller frees `out` whatever the outcome. */
rs_status rs_records_find(rs_records *out, const rs_history_place *place, const char *suite, const char *tip,
                          rs_error *err);
void rs_records_free(rs_records *records);

/* A new object with a key for each commit that has a record in the suite, on whatever line; NULL if none has. */
rs_status rs_records_by_commit(json_t **commits, const rs_history_place *place, const char *suite, rs_error *err);

/* Parses a record's file. Errors name it. */
rs_status rs_record_parse(rs_result *out, const rs_record *record, const char *content, rs_error *err);

/* Adds the name of a suite's folder, with its final slash. */
void rs_records_folder(rs_text *out, const char *suite);
