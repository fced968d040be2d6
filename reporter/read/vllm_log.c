/* The summary that `vllm bench serve` prints. It is turned into the JSON that --save-result would have written. */
#include <math.h>
#include <stdio.h>

#include "reporter/read/labels.h"
#include "reporter/read/number.h"
#include "reporter/read/table/json_rows.h"

#define HEADING "Serving Benchmark Result"

/* "Median TTFT (ms)" is the field median_ttft_ms. A few fields are not spelt as their labels are. */
static void field_of(char *field, size_t capacity, const char *label) {
    static const char *const renamed[][2] = {
        {"successful requests", "completed"},
        {"failed requests", "failed"},
        {"maximum request concurrency", "max_concurrency"},
        {"request rate configured", "request_rate"},
        {"traffic request rate", "request_rate"},
        {"total generated tokens", "total_output_tokens"},
        {"request throughput", "request_throughput"},
        {"output token throughput", "output_throughput"},
        {"total token throughput", "total_token_throughput"},
    };
    for (size_t i = 0; i < RS_COUNT(renamed); i++) {
        if (!rs_after(label, renamed[i][0])) continue;
        snprintf(field, capacity, "%s", renamed[i][1]);
        return;
    }
    size_t size = 0;
    for (; *label && size + 1 < capacity; label++)
        if (!strchr("()", *label)) field[size++] = *label == ' ' ? '_' : *label;
    field[size] = '\0';
}

/* Past what a server that shares the terminal has printed in front of a figure that is judged. */
static char *skip_other_text(char *line) {
    static const char *const labels[] = {"Median TTFT (",
                                         "Median TPOT (",
                                         "Median ITL (",
                                         "Median E2EL (",
                                         "Failed requests:",
                                         "Peak output token throughput (",
                                         "Output token throughput ("};
    for (size_t i = 0; i < RS_COUNT(labels); i++) {
        char *label = strcasestr(line, labels[i]);
        if (label) return label;
    }
    return line;
}

/* Older versions print the load only above the summary, and newer ones leave out a load that has no limit. */
static rs_status read_line(json_t **result, char *line, bool in_summary, rs_error *err) {
    rs_labelled l;
    char field[64];
    if (!rs_split_label(&l, line)) return RS_OK;
    field_of(field, sizeof field, l.label);
    bool is_load = rs_is_among(field, "request_rate max_concurrency");
    bool is_figure = strstr(field, "throughput") || rs_ends_with(field, "_ms") || rs_after(field, "total_") ||
                     rs_is_among(field, "completed failed");
    double value;
    if (!is_load && !(in_summary && (is_figure || rs_parse_number(&value, l.value)))) return RS_OK;
    if (is_load && rs_is_among(l.value, "none inf")) return RS_OK;
    RS_TRY(rs_read_plain_number(&value, l.value, err));
    return rs_json_put(result, field, rs_json_number(value), err);
}

static rs_status add_result(rs_reader *reader, json_t **result, rs_error *err) {
    if (!json_object_get(*result, "request_rate")) RS_TRY(rs_json_put(result, "request_rate", json_string("inf"), err));
    if (!json_object_get(*result, "max_concurrency")) RS_TRY(rs_json_put(result, "max_concurrency", json_null(), err));
    bool was_read;
    RS_TRY(rs_read_json_rows(&was_read, &(rs_json_rows){.reader = reader}, *result, err));
    json_object_clear(*result);
    return was_read ? RS_OK
                    : rs_fail(err, RS_INVALID, "the summary that ends here lacks its requests or its throughput");
}

static rs_status read_vllm_log(rs_reader *reader, rs_lines *lines, rs_error *err) {
    json_t *result = NULL;
    bool in_summary = false;
    rs_status status = RS_OK;
    for (char *line; (line = rs_lines_next(lines));) {
        line = rs_trim(line);
        if (strcasestr(line, "= " HEADING)) {
            in_summary = true;
        } else if (in_summary && *line == '=' && !line[strspn(line, "=")]) {
            in_summary = false;
            RS_CHECK(add_result(reader, &result, err));
        } else {
            RS_CHECK(read_line(&result, skip_other_text(line), in_summary, err));
        }
    }
    if (in_summary)
        status = rs_fail(err, RS_INVALID, "the summary stops before its last line of \"=\"; was it cut off?");
done:
    json_decref(result);
    return status;
}

const rs_text_format rs_format_vllm_log = {"vLLM", {HEADING}, read_vllm_log};
