#include "reporter/read/read.h"

#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "reporter/read/readers.h"

/* Text that was copied from a web page has no-break spaces. */
static char *copy_with_plain_spaces(const char *text) {
    char *copy = malloc(strlen(text) + 1), *to = copy;
    if (!copy) return NULL;
    for (const char *c = text; *c; c++) {
        bool no_break = c[0] == '\xc2' && c[1] == '\xa0';
        *to++ = no_break ? ' ' : *c;
        c += no_break;
    }
    *to = '\0';
    return copy;
}

static rs_status read_lines(rs_reading *out, const char *text, rs_error *err) {
    static const struct {
        const char *name;
        rs_line_reader *read;
    } formats[] = {{"Speed stats", rs_read_speed_stats}, {"Go", rs_read_go}, {"CSV", rs_read_csv}};
    for (size_t i = 0; i < RS_COUNT(formats) && !out->format; i++) {
        char *copy = copy_with_plain_spaces(text);
        if (!copy) return rs_fail_memory(err);
        rs_status status = formats[i].read(out, copy, err);
        free(copy);
        if (status != RS_OK) rs_error_prefix(err, "%s", formats[i].name);
        RS_TRY(status);
        if (out->result.n_cases)
            out->format = formats[i].name;
        else
            rs_reading_free(out);
    }
    return RS_OK;
}

/* Most often the right tool was run with the wrong flag. */
static rs_status explain_absence(const char *text, rs_error *err) {
    static const struct {
        const char *mark, *what, *flag;
    } tables[] = {
        {" Iterations", "Google Benchmark", "--benchmark_format=json"},
        {"name,iterations,real_time", "Google Benchmark", "--benchmark_format=json"},
        {"# Benchmark Results", "nvbench", "--json \"$RELSPEED_OUTPUT\""},
        {"TensorRT.trtexec", "trtexec", "--exportTimes=\"$RELSPEED_OUTPUT\""},
        {"Name (time in ", "pytest-benchmark", "--benchmark-json=\"$RELSPEED_OUTPUT\""},
        {"Time (mean ", "hyperfine", "--export-json \"$RELSPEED_OUTPUT\""},
    };
    const char *start = text + strspn(text, " \t\n");
    if (!*start) return rs_fail(err, RS_UNSUPPORTED, "it is empty");
    if (strcasestr(text, "Relative speed:"))
        return rs_fail(err, RS_INVALID,
                       "Speed stats: it holds only ratios, which name no case; include the \"time:\" lines");
    if (strcasestr(text, "Speed stats:"))
        return rs_fail(err, RS_INVALID, "Speed stats: it holds no measurements; the run that wrote it may have failed");
    for (size_t i = 0; i < RS_COUNT(tables); i++)
        if (strstr(text, tables[i].mark))
            return rs_fail(err, RS_UNSUPPORTED, "this looks like the table that %s prints; run it with %s",
                           tables[i].what, tables[i].flag);
    if (*start == '{' || (*start == '[' && strchr("[{\"]", start[1 + strspn(start + 1, " \t\n")]))) {
        json_t *json;
        RS_TRY(rs_json_parse_at(&json, text, &(size_t){0}, err));
        json_decref(json);
        return rs_fail(err, RS_UNSUPPORTED,
                       "this JSON is in no known format; the least that a result holds is "
                       "{\"relspeed\": 1, \"cases\": [{\"name\": \"a\", \"unit\": \"ms\", \"samples\": [1.5]}]}");
    }
    return rs_fail(err, RS_UNSUPPORTED,
                   "no result was found in it; the formats are relspeed's JSON, Google Benchmark, nvbench, trtexec, "
                   "pytest-benchmark, hyperfine, Go, Bencher, github-action-benchmark, Speed stats, and CSV with the "
                   "columns name, value and unit");
}

rs_status rs_read_text(rs_reading *out, const char *text, rs_error *err) {
    *out = (rs_reading){0};
    rs_status status = rs_read_json_documents(out, text, err);
    if (status == RS_OK && !out->format) status = read_lines(out, text, err);
    if (status == RS_OK && !out->format) status = explain_absence(text, err);
    if (status == RS_OK && !out->result.n_cases) {
        const char *note = json_string_value(json_array_get(out->result.notes, 0));
        status = rs_fail(err, RS_INVALID, "this %s result holds no cases%s%s", out->format, note ? ": " : "",
                         note ? note : "");
    }
    if (status != RS_OK) rs_reading_free(out);
    return status;
}

rs_status rs_read_bytes(rs_reading *out, const char *bytes, size_t size, rs_error *err) {
    *out = (rs_reading){0};
    char *text;
    RS_TRY(rs_decode_text(&text, bytes, size, err));
    rs_status status = rs_read_text(out, text, err);
    free(text);
    return status;
}

rs_status rs_read_file(rs_reading *out, const char *path, rs_error *err) {
    *out = (rs_reading){0};
    char *text;
    RS_TRY(rs_load_text(&text, path, err));
    rs_status status = rs_read_text(out, text, err);
    free(text);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    return status;
}

void rs_reading_free(rs_reading *reading) {
    rs_result_free(&reading->result);
    rs_result_free(&reading->reference);
    reading->format = NULL;
}
