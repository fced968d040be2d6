#include "reporter/read/read.h"

#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "reporter/git/lfs.h"
#include "reporter/read/readers.h"
#include "reporter/read/table/description.h"

/* One output may hold several formats. CSV comes last, as it asks least of a line. */
static const rs_text_format *const text_formats[] = {
    &rs_format_speed_stats, &rs_format_go,       &rs_format_criterion,  &rs_format_nccl, &rs_format_mlperf,
    &rs_format_trtexec_log, &rs_format_vllm_log, &rs_format_data_frame, &rs_format_csv,
};

/* Past the time stamp of a CI's log, or the tag of `mpirun --tag-output`. */
static const char *skip_line_tag(const char *line) {
    size_t stamp = strspn(line, "0123456789-:.T"), rank = *line == '[' ? strspn(line + 1, "0123456789,") : 0;
    if (stamp >= strlen("2000-01-01T00:00:00") && line[10] == 'T' && rs_after(line + stamp, "Z "))
        return line + stamp + 2;
    const char *rest = rank ? rs_after(line + 1 + rank, "]<stdout>:") : NULL;
    return rest ? rest : line;
}

static char *copy_without_line_tags(const char *text) {
    char *copy = malloc(strlen(text) + 1), *to = copy;
    if (!copy) return NULL;
    while (*(text = skip_line_tag(text))) {
        size_t size = strcspn(text, "\n");
        size += text[size] == '\n';
        to = mempcpy(to, text, size);
        text += size;
    }
    *to = '\0';
    return copy;
}

/* Drops the JSON that was read. Text that was copied from a web page has no-break spaces. */
static void tidy_for_lines(char *text) {
    char *to = text;
    for (const char *c = text; *c; c++) {
        bool no_break = c[0] == '\xc2' && c[1] == '\xa0';
        if (*c != RS_ERASED) *to++ = no_break ? ' ' : *c;
        c += no_break;
    }
    *to = '\0';
}

static bool has_mark(const char *text, const rs_text_format *format) {
    for (size_t i = 0; i < RS_COUNT(format->marks) && format->marks[i]; i++)
        if (strcasestr(text, format->marks[i])) return true;
    return !format->marks[0];
}

static rs_status read_lines(rs_reader *reader, const rs_text_format *format, const char *text, rs_error *err) {
    /* What a tool prints beside its own JSON only repeats it. */
    if (rs_file_has_cases(&reader->found, format->name) || !has_mark(text, format)) return RS_OK;
    char *copy = strdup(text);
    if (!copy) return rs_fail_memory(err);
    rs_lines lines = {.rest = copy};
    rs_begin_part(&reader->found, format->name);
    rs_status status = format->read(reader, &lines, err);
    free(copy);
    if (status != RS_OK && lines.number) rs_error_prefix(err, "line %zu", lines.number);
    if (status != RS_OK) rs_error_prefix(err, "%s", reader->found.format);
    return status;
}

rs_status rs_reader_open(rs_reader *reader, const json_t *tables, rs_error *err) {
    *reader = (rs_reader){.tables = tables};
    RS_TRY(rs_check_tables(tables, err));
    return rs_load_built_in_tables(&reader->built_in, err);
}

rs_status rs_reader_add_file(rs_reader *reader, const char *text, rs_error *err) {
    if (rs_after(text, RS_LFS_POINTER_START))
        return rs_fail(err, RS_INVALID,
                       "this is a Git LFS pointer, and not the file that it stands for; run `git lfs pull`, or give "
                       "actions/checkout `lfs: true`");
    rs_collector *found = &reader->found;
    char *rest = copy_without_line_tags(text);
    if (!rest) return rs_fail_memory(err);
    rs_begin_file(found);
    reader->read_data_frame = false;
    reader->unread_table.message[0] = '\0';
    size_t parts_before = found->part;
    rs_status status;
    RS_CHECK(rs_read_json_documents(reader, rest, err));
    const char *json_format = found->part > parts_before ? found->format : NULL;
    tidy_for_lines(rest);
    for (size_t i = 0; i < RS_COUNT(text_formats); i++) RS_CHECK(read_lines(reader, text_formats[i], rest, err));
    if (rs_file_has_cases(found, NULL)) {
        if (*reader->unread_table.message)
            status = rs_result_note(&found->result, err, "a table is left out, at %s", reader->unread_table.message);
        goto done;
    }
    const char *note = json_string_value(json_array_get(found->result.notes, 0));
    status = !json_format ? rs_explain_absence(reader, rest, err)
                          : rs_fail(err, RS_INVALID, "this %s result holds no cases%s%s", json_format, note ? ": " : "",
                                    note ? note : "");
done:
    free(rest);
    return status;
}

rs_status rs_reader_close(rs_reading *out, rs_reader *reader, rs_status status, rs_error *err) {
    *out = (rs_reading){.format = reader->found.first_format};
    if (status == RS_OK) status = rs_collector_finish(&out->result, &reader->found, err);
    if (status == RS_OK) status = rs_collector_finish(&out->reference, &reader->reference, err);
    if (status != RS_OK) rs_reading_free(out);
    rs_collector_free(&reader->found);
    rs_collector_free(&reader->reference);
    json_decref(reader->built_in);
    return status;
}

static rs_status read_text(rs_reading *out, const char *text, const json_t *tables, bool is_one_run, rs_error *err) {
    rs_reader reader;
    rs_status status = rs_reader_open(&reader, tables, err);
    reader.found.is_one_run = is_one_run;
    if (status == RS_OK) status = rs_reader_add_file(&reader, text, err);
    return rs_reader_close(out, &reader, status, err);
}

rs_status rs_read_text(rs_reading *out, const char *text, const json_t *tables, rs_error *err) {
    return read_text(out, text, tables, false, err);
}

rs_status rs_read_bytes(rs_reading *out, const char *bytes, size_t size, const json_t *tables, rs_error *err) {
    *out = (rs_reading){0};
    char *text;
    RS_TRY(rs_decode_text(&text, bytes, size, err));
    rs_status status = read_text(out, text, tables, true, err);
    free(text);
    return status;
}

void rs_reading_free(rs_reading *reading) {
    rs_result_free(&reading->result);
    rs_result_free(&reading->reference);
    reading->format = NULL;
}
