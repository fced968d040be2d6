/* The table of nccl-tests. Its columns have changed from version to version, so the header says where each one is.
 * Each size gives two cases: the time out of place, and the time in place. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/read/number.h"
#include "reporter/read/readers.h"
#include "reporter/read/table/fields.h"

typedef struct {
    rs_collector *out;
    json_t *run;    /* the parameters of the next table, or of the open one */
    json_t *titles; /* of the open table, from its first time on, less the time stamp; or NULL */
    bool has_redop, has_root, has_stamp;
    json_t *hosts; /* a set */
    rs_text row;   /* the pieces of a row that NCCL's log has cut apart */
} reader;

/* 0 if `word` is no type. */
static int bytes_of_type(const char *word) {
    static const char *const types[] = {[1] = "int8 uint8 char f8e4m3 f8e5m2 fp8_e4m3 fp8_e5m2",
                                        [2] = "half bfloat16 float16",
                                        [4] = "float int32 uint32 int float32",
                                        [8] = "double int64 uint64 float64"};
    for (size_t bytes = 0; bytes < RS_COUNT(types); bytes++)
        if (types[bytes] && rs_is_among(word, types[bytes])) return (int)bytes;
    return 0;
}

static ptrdiff_t find_word(const json_t *words, const char *any_of) {
    for (size_t i = 0; i < json_array_size(words); i++)
        if (rs_is_among(rs_field(words, i), any_of)) return (ptrdiff_t)i;
    return -1;
}

static rs_status put_lower(json_t **object, const char *key, const char *value, size_t size, rs_error *err) {
    char lower[64] = "";
    for (size_t i = 0; i < size && i < sizeof lower - 1; i++) lower[i] = (char)tolower((unsigned char)value[i]);
    return rs_json_put(object, key, rs_json_string(lower), err);
}

static rs_status add_host(reader *r, const char *host, rs_error *err) {
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ".:"), host);
    return *name ? rs_json_put(&r->hosts, name, json_true(), err) : RS_OK;
}

static void close_table(reader *r) {
    if (!r->titles) return;
    json_decref(r->titles);
    r->titles = NULL;
    json_object_clear(r->run);
}

/* "#  Rank  3 Group  0 Pid 6902 on node1 device  3 [0000:0c:00] NVIDIA H100" */
static rs_status read_rank(reader *r, const json_t *words, const char *line, rs_error *err) {
    close_table(r);
    double rank = rs_json_to_number(json_array_get(words, (size_t)find_word(words, "rank") + 1));
    double ranks = fmax(rank + 1, rs_json_get_number(r->run, "ranks"));
    RS_TRY(rs_json_put(&r->run, "ranks", json_sprintf("%.0f", ranks), err));
    RS_TRY(add_host(r, rs_field(words, (size_t)find_word(words, "on") + 1), err));
    const char *bus = strrchr(line, ']');
    return rank == 0 && bus ? rs_collect_environment(r->out, "gpu", bus + 1 + strspn(bus + 1, " "), err) : RS_OK;
}

/* "# Collective test starting: all_reduce_perf", or the command in a shell's trace. */
static rs_status read_program(reader *r, const char *line, const char *suffix, rs_error *err) {
    const char *start = suffix;
    while (start > line && (isalnum((unsigned char)start[-1]) || start[-1] == '_')) start--;
    close_table(r);
    return put_lower(&r->run, "collective", start, (size_t)(suffix - start), err);
}

static rs_status read_header(reader *r, const json_t *words, size_t first_time, rs_error *err) {
    json_decref(r->titles);
    r->titles = NULL;
    r->has_redop = find_word(words, "redop") >= 0;
    r->has_root = find_word(words, "root") >= 0;
    r->has_stamp = find_word(words, "timestamp") > (ptrdiff_t)first_time;
    for (size_t i = first_time; i + r->has_stamp < json_array_size(words); i++)
        RS_TRY(rs_json_push(&r->titles, json_incref(json_array_get(words, i)), err));
    RS_TRY(put_lower(&r->run, "clock", rs_field(words, first_time), strlen(rs_field(words, first_time)), err));
    rs_begin_part(r->out, r->out->format);
    return RS_OK;
}

static rs_status read_figure(rs_case *c, const char *title, const char *text, rs_error *err) {
    double value;
    bool is_time = rs_is_among(title, "time cputime");
    if (!is_time && strcasecmp(text, "N/A") == 0) return RS_OK;
    RS_TRY(rs_read_plain_number(&value, text, err));
    if (is_time) return rs_collect_sample(c, value, "us", err);
    if (strcasecmp(title, "#wrong") != 0) return rs_collect_metric(c, title, value, err);
    return value > 0 ? rs_string_format(&c->error, err, "%s elements of its output are wrong", text) : RS_OK;
}

static rs_status read_figures(reader *r, const json_t *words, size_t first, double size, json_t *work, rs_error *err) {
    char name[64];
    rs_case_id id = {.name = name, .unit = "us", .work = work, .family = "nccl-tests"};
    if (!json_object_get(work, "collective"))
        id.untitled = "put the program's name, such as all_gather_perf, on a line above each table";
    rs_case *c = NULL;
    for (size_t i = 0; i < json_array_size(r->titles); i++) {
        const char *title = rs_field(r->titles, i);
        if (!c || rs_is_among(title, "time cputime")) {
            snprintf(name, sizeof name, "nccl/%.0fB/%s", size, c ? "in-place" : "out-of-place");
            RS_TRY(rs_collect_case(&c, r->out, &id, err));
        }
        RS_TRY(read_figure(c, title, rs_field(words, first + i), err));
    }
    return RS_OK;
}

static rs_status refuse_row(rs_error *err) {
    return rs_fail(err, RS_INVALID,
                   "this row does not fit the header; was it cut off, a number written with spaces, or other text "
                   "mixed in? NCCL_DEBUG_FILE keeps NCCL's log apart");
}

/* Some versions leave the column "redop" blank for a collective that reduces nothing. */
static rs_status read_row(reader *r, const json_t *words, size_t type, rs_error *err) {
    bool has_redop = r->has_redop && isalpha((unsigned char)*rs_field(words, type + 1));
    size_t first = type + 1 + has_redop + r->has_root, end = first + json_array_size(r->titles);
    if (json_array_size(words) < end || (json_array_size(words) > end && !r->has_stamp)) return refuse_row(err);
    double size, count;
    RS_TRY(rs_read_plain_number(&size, rs_field(words, type - 2), err));
    RS_TRY(rs_read_plain_number(&count, rs_field(words, type - 1), err));
    if (size == 0) return rs_result_note(&r->out->result, err, "rows of 0 bytes do no work, and are left out");
    json_t *work = json_copy(r->run);
    const char *type_name = rs_field(words, type), *redop = has_redop ? rs_field(words, type + 1) : "none";
    rs_status status;
    RS_CHECK(put_lower(&work, "type", type_name, strlen(type_name), err));
    RS_CHECK(put_lower(&work, "redop", redop, strlen(redop), err));
    RS_CHECK(rs_json_put(&work, "root", json_string(r->has_root ? rs_field(words, first - 1) : "-1"), err));
    /* This tells an all-reduce from a reduce-scatter. */
    if (!json_object_get(work, "collective"))
        RS_CHECK(rs_json_put(&work, "shards", json_sprintf("%.0f", size / count / bytes_of_type(type_name)), err));
    status = read_figures(r, words, first, size, work, err);
done:
    json_decref(work);
    return status;
}

/* The word that names a row's type, after its size and count; 0 in any other line. */
static size_t find_type(const json_t *words) {
    for (size_t i = 2; i < json_array_size(words); i++)
        if (rs_looks_numeric(rs_field(words, i - 2)) && rs_looks_numeric(rs_field(words, i - 1)) &&
            bytes_of_type(rs_field(words, i)))
            return i;
    return 0;
}

static size_t count_numbers(const json_t *words) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(words); i++) count += rs_looks_numeric(rs_field(words, i));
    return count;
}

static rs_status read_words(reader *r, const json_t *words, const char *line, rs_error *err) {
    ptrdiff_t time = find_word(words, "time cputime");
    const char *program = strcasestr(line, "_perf");
    if (time > 0 && find_word(words, "size #size") >= 0 && find_word(words, "algbw") > time)
        return read_header(r, words, (size_t)time, err);
    if (strcasestr(line, "Rank ") && find_word(words, "pid") > 0 && find_word(words, "device") > 0)
        return read_rank(r, words, line, err);
    if (program && !isalpha((unsigned char)program[strlen("_perf")]) && !strcasestr(line, "concluded"))
        return read_program(r, line, program, err);
    if (strcasestr(line, "Test NCCL failure") || strcasestr(line, "Test CUDA failure") ||
        (strcasestr(line, "Out of bounds values") && strcasestr(line, "FAILED")))
        return rs_fail(err, RS_INVALID, "the run failed: %.200s", line);
    if (strcasestr(line, "Avg bus bandwidth")) close_table(r);
    if (!r->titles) return RS_OK;
    if (find_type(words)) return read_row(r, words, find_type(words), err);
    return count_numbers(words) >= json_array_size(r->titles) / 2 + 2 && *line != '#' ? refuse_row(err) : RS_OK;
}

/* With NCCL_DEBUG, "host:12:34 [0] NCCL INFO ..." follows whatever part of a row has been printed, without a space. */
static rs_status cut_log(reader *r, char *line, char *log, rs_error *err) {
    char *tag = memrchr(line, '[', (size_t)(log - line));
    if (!tag || tag == line) return RS_OK;
    tag[-1] = '\0';
    char *space = strrchr(line, ' '), *word = space ? space + 1 : line;
    word[strcspn(word, ":")] = '\0';
    const char *first = line + strspn(line, " ");
    bool follows_row = r->titles && first != word && first[strspn(first, "0123456789.")] == ' ';
    if (!follows_row) return add_host(r, word, err);
    for (char *host = word; *host; host++) {
        if (!json_object_get(r->hosts, host)) continue;
        rs_text_add_bytes(&r->row, line, (size_t)(host - line));
        return RS_OK;
    }
    return refuse_row(err);
}

static rs_status read_line(reader *r, char *line, rs_error *err) {
    char *log = strcasestr(line, "] NCCL ");
    if (log) return cut_log(r, line, log, err);
    if (r->row.size && isalpha((unsigned char)*line)) return RS_OK; /* "NCCL version 2.21.5" */
    rs_text_add(&r->row, line);
    if (r->row.failed) return rs_fail_memory(err);
    json_t *words;
    bool open;
    line = rs_trim(r->row.data);
    RS_TRY(rs_split_line(&words, &open, line, strlen(line), RS_SPACES, err));
    rs_status status = read_words(r, words, line, err);
    json_decref(words);
    r->row.size = 0;
    return status;
}

static rs_status read_nccl(rs_reader *out, rs_lines *lines, rs_error *err) {
    reader r = {.out = &out->found};
    rs_status status = RS_OK;
    for (char *line; status == RS_OK && (line = rs_lines_next(lines));) status = read_line(&r, line, err);
    if (status == RS_OK && r.row.size) status = refuse_row(err);
    json_decref(r.run);
    json_decref(r.titles);
    json_decref(r.hosts);
    rs_text_free(&r.row);
    return status;
}

const rs_text_format rs_format_nccl = {"nccl-tests", {"algbw"}, read_nccl};
