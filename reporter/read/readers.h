/* What read.c and the readers of single formats share. */
#pragma once

#include "reporter/read/collector.h"
#include "reporter/read/reading.h"

/* The reading of one side, which may take many files. */
typedef struct {
    rs_collector found, reference;
    const json_t *tables; /* the user's descriptions, or NULL */
    json_t *built_in;     /* ours */
    /* Of the present file: */
    const char *title; /* of its table, where only the file's name tells it; or NULL */
    bool read_data_frame;
    rs_error unread_table; /* why the first table that pandas printed there could not be read; else empty */
} rs_reader;

/* Close the reader whatever the outcome. */
rs_status rs_reader_open(rs_reader *reader, const json_t *tables, rs_error *err);
/* Adds all that one file holds. */
rs_status rs_reader_add_file(rs_reader *reader, const char *text, rs_error *err);
/* If `status` is RS_OK, moves what was found to `out`. Returns the first failure. */
rs_status rs_reader_close(rs_reading *out, rs_reader *reader, rs_status status, rs_error *err);

typedef struct {
    const char *name;
    bool (*recognises)(const json_t *document);
    rs_status (*read)(rs_collector *out, const json_t *document, rs_error *err);
} rs_json_format;

extern const rs_json_format rs_format_native, rs_format_gbench, rs_format_nvbench, rs_format_pytest, rs_format_pyperf,
    rs_format_hyperfine, rs_format_trtexec, rs_format_bencher;

/* Reads every JSON result that stands among the lines of `text`, and overwrites it with RS_ERASED but for its line
 * ends. It succeeds where there is none. */
rs_status rs_read_json_documents(rs_reader *reader, char *text, rs_error *err);

#define RS_ERASED '\r' /* which decoded text never holds */

/* A text that is read line by line, and may be cut up. */
typedef struct {
    char *rest;
    size_t number; /* of the line that an error is about; 0 for none */
} rs_lines;

/* The next line, or NULL after the last. */
static inline char *rs_lines_next(rs_lines *lines) {
    char *line = rs_next_line(&lines->rest);
    lines->number += line != NULL;
    return line;
}

typedef struct {
    const char *name;
    const char *marks[3]; /* a text with none of these, in any letter case, is not offered; any text if none is set */
    /* Where the text is not in its format after all, it succeeds and adds no case. */
    rs_status (*read)(rs_reader *reader, rs_lines *lines, rs_error *err);
} rs_text_format;

extern const rs_text_format rs_format_speed_stats, rs_format_go, rs_format_criterion, rs_format_nccl, rs_format_mlperf,
    rs_format_trtexec_log, rs_format_vllm_log, rs_format_data_frame, rs_format_csv;

/* Says why `text`, in which no reader found a case, is refused, and what to do. It always fails. */
rs_status rs_explain_absence(const rs_reader *reader, const char *text, rs_error *err);

/* A string that the format requires of entry number `index`, counted from 0. */
static inline rs_status rs_entry_string(const char **out, const json_t *entry, size_t index, const char *key,
                                        rs_error *err) {
    *out = rs_json_get_string(entry, key);
    return *out ? RS_OK : rs_fail(err, RS_INVALID, "entry %zu needs a string as \"%s\"", index + 1, key);
}
