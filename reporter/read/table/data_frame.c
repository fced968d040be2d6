/* A table as pandas prints it, which is how Triton's perf_report does: the plot's name, a header, and numbered rows.
 *
 *     matmul:
 *            M  Triton [FP16] (TFLOPS)
 *     0  256.0                5.269226
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "reporter/read/table/draft.h"
#include "reporter/read/table/fields.h"
#include "reporter/read/table/layout.h"

#define MISALIGNED                                                                                                     \
    "the columns of this table do not line up; was it cut off, or were its spaces or numbers changed? Keep it as it "  \
    "is printed, or save it as CSV"

typedef struct {
    const char *heading;
    char **lines; /* the header, and then the rows less their numbers */
    size_t n_lines, first_number;
} frame;

/* What follows the number that opens `line`, if that is `index`. */
static char *after_index(char *line, size_t index) {
    char *end;
    line += strspn(line, " ");
    return isdigit((unsigned char)*line) && strtoull(line, &end, 10) == index && *end == ' ' ? end : NULL;
}

static rs_status add_line(frame *f, char *line, rs_error *err) {
    char **lines = rs_array_grow(f->lines, f->n_lines, sizeof *lines);
    if (!lines) return rs_fail_memory(err);
    f->lines = lines;
    lines[f->n_lines++] = rs_trim(line);
    return RS_OK;
}

static bool starts_character(char c) { return (c & 0xc0) != 0x80; }

/* Titles and cells may hold spaces, but all are aligned right: a column ends wherever a word ends in every line.
 * `votes[d]` counts the lines in which one does, `d` characters from the end. */
static void vote_for_edges(size_t *votes, size_t n_votes, const char *line) {
    size_t size = strlen(line), distance = 0;
    for (size_t at = size; at && distance < n_votes; at--) {
        if (line[at - 1] != ' ' && (at == size || line[at] == ' ')) votes[distance]++;
        distance += starts_character(line[at - 1]);
    }
}

static rs_status cut_at_edges(json_t **cells, char *line, const size_t *votes, size_t n_votes, size_t n_lines,
                              rs_error *err) {
    json_t *reversed = NULL;
    rs_status status = RS_OK;
    size_t distance = 0;
    for (size_t at = strlen(line); at--;) {
        if (!starts_character(line[at])) continue;
        distance++;
        if (at && !(distance < n_votes && votes[distance] == n_lines)) continue;
        RS_CHECK(rs_json_push(&reversed, json_string_nocheck(rs_trim(line + at)), err));
        line[at] = '\0';
    }
    for (size_t i = json_array_size(reversed); i--;)
        RS_CHECK(rs_json_push(cells, json_incref(json_array_get(reversed, i)), err));
done:
    json_decref(reversed);
    return status;
}

/* An array of the header's titles and each row's cells. */
static rs_status split_frame(json_t **rows, const frame *f, rs_error *err) {
    size_t n_votes = strlen(f->lines[0]), *votes = calloc(n_votes + 1, sizeof *votes);
    if (!votes) return rs_fail_memory(err);
    for (size_t i = 0; i < f->n_lines; i++) vote_for_edges(votes, n_votes, f->lines[i]);
    rs_status status = RS_OK;
    for (size_t i = 0; i < f->n_lines; i++) {
        json_t *cells = json_array();
        RS_CHECK(rs_json_push(rows, cells, err));
        RS_CHECK(cut_at_edges(&cells, f->lines[i], votes, n_votes, f->n_lines, err));
    }
done:
    free(votes);
    return status;
}

/* Cells that ran together show that a row was cut off or its spaces were changed. */
static bool is_aligned(const json_t *rows) {
    for (size_t i = 1; i < json_array_size(rows); i++) {
        const json_t *cells = json_array_get(rows, i);
        for (size_t j = 0; j < json_array_size(cells); j++) {
            const char *cell = rs_field(cells, j), *space = strrchr(cell, ' ');
            if (space && rs_looks_numeric(cell) && rs_looks_numeric(space + 1)) return false;
        }
    }
    return true;
}

/* RS_UNSUPPORTED for a table that cannot be read, which may be a mere print of some other program. */
static rs_status read_frame(rs_reader *reader, rs_lines *lines, const frame *f, const char *next, rs_error *err) {
    lines->number = f->first_number;
    if (strstr(f->lines[0], " ... ") || rs_ends_with(f->lines[0], " \\") || (next && rs_after(next, ".. ")))
        return rs_fail(
            err, RS_UNSUPPORTED,
            "pandas has shortened or wrapped this table; print it with DataFrame.to_string(), or save it as CSV");
    json_t *rows = NULL;
    rs_layout layout = {0};
    rs_description description;
    rs_status status;
    RS_CHECK(split_frame(&rows, f, err));
    json_t *titles = json_array_get(rows, 0);
    if (!is_aligned(rows)) RS_CHECK(rs_fail(err, RS_UNSUPPORTED, MISALIGNED));
    if (!rs_find_description(&description, reader, titles, f->heading, RS_IN_DATA_FRAME)) {
        status = rs_refuse_unknown_table(titles, json_array_get(rows, 1), err);
        if (status == RS_OK && f->heading && json_array_size(titles) == 1)
            status = rs_fail(err, RS_UNSUPPORTED, MISALIGNED);
        goto done;
    }
    rs_begin_part(&reader->found, description.format->name);
    reader->read_data_frame = true;
    RS_CHECK(rs_layout_init(&layout, reader, description, titles, f->heading, err));
    for (size_t i = 1; i < f->n_lines; i++) {
        lines->number++;
        RS_CHECK(rs_read_row(&reader->found, &layout, json_array_get(rows, i), (rs_number_style){0}, err));
    }
done:
    rs_layout_free(&layout);
    json_decref(rows);
    return status;
}

/* The row that would follow the last of a table that was read. */
typedef struct {
    size_t index; /* 0 if there is no such table */
    size_t size;  /* of a row after its index */
} next_row;

/* Whether `line` ends in that row, whatever stands before it. All rows of a table are equally long. */
static bool ends_in_row(char *line, next_row next) {
    char index[32];
    size_t size = strlen(line), digits = (size_t)snprintf(index, sizeof index, "%zu  ", next.index) - 2;
    if (!next.index || size < next.size + digits) return false;
    return rs_after(line + size - next.size - digits, index) && rs_looks_numeric(strrchr(line, ' ') + 1);
}

/* `*line` is the frame's first row, and becomes the line after its last. */
static rs_status take_frame(next_row *next, rs_reader *reader, rs_lines *lines, char *above, char *header, char **line,
                            rs_error *err) {
    frame f = {.first_number = lines->number - 1};
    if (above && rs_ends_with(above = rs_trim(above), ":") && above[1]) {
        above[strlen(above) - 1] = '\0';
        f.heading = above;
    }
    rs_status status;
    RS_CHECK(add_line(&f, header, err));
    for (char *row; *line && (row = after_index(*line, f.n_lines - 1)); *line = rs_lines_next(lines)) {
        *next = (next_row){f.n_lines, strlen(row)};
        RS_CHECK(add_line(&f, row, err));
    }
    size_t next_number = lines->number;
    status = read_frame(reader, lines, &f, *line, err);
    if (status == RS_UNSUPPORTED && !*reader->unread_table.message)
        rs_error_set(&reader->unread_table, "line %zu: %s", f.first_number, err->message);
    if (status == RS_UNSUPPORTED || !reader->read_data_frame) next->index = 0;
    if (status == RS_UNSUPPORTED) status = RS_OK;
    if (status == RS_OK) lines->number = next_number;
done:
    free(f.lines);
    return status;
}

/* Not a blank line, a row, or a comment such as nccl-tests prints above its rows of 0 bytes. */
static bool may_be_header(char *line) {
    return line && !strchr("#", line[strspn(line, " \t")]) && !after_index(line, 0);
}

static rs_status read_data_frames(rs_reader *reader, rs_lines *lines, rs_error *err) {
    char *above = NULL, *header = NULL;
    next_row next = {0};
    for (char *line = rs_lines_next(lines); line;) {
        if (after_index(line, 0) && may_be_header(header)) {
            RS_TRY(take_frame(&next, reader, lines, above, header, &line, err));
            above = header = NULL;
            continue;
        }
        if (ends_in_row(line, next))
            return rs_fail(err, RS_INVALID, "other text has cut this row off from its table; send that text to stderr");
        above = header;
        header = line;
        line = rs_lines_next(lines);
    }
    lines->number = 0;
    bool read_in_part = reader->read_data_frame && *reader->unread_table.message;
    return read_in_part ? rs_fail(err, RS_INVALID, "%s", reader->unread_table.message) : RS_OK;
}

const rs_text_format rs_format_data_frame = {"Triton", {"\n0 ", " 0  "}, read_data_frames};
