/* Google Benchmark's --benchmark_format=json. A repetition is a sample of real_time, which is where UseManualTime puts
 * a GPU's time; cpu_time would not count the wait for the device. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "reporter/read/readers.h"

typedef struct {
    rs_result *result;
    size_t first_case; /* those before it came from another document */
    json_t *names;     /* of all rows */
    json_t *failures;  /* case name to message */
} reader;

static bool recognises(const json_t *document) {
    const json_t *rows = json_object_get(document, "benchmarks");
    return json_is_array(rows) &&
           (json_object_get(document, "context") || json_object_get(json_array_get(rows, 0), "real_time"));
}

static bool has_row(const reader *r, const char *name, int stem, const char *suffix) {
    char sibling[RS_MAX_NAME_BYTES + 16];
    snprintf(sibling, sizeof sibling, "%.*s%s", stem, name, suffix);
    return json_object_get(r->names, sibling);
}

/* The statistic that a row holds, such as "median"; NULL for a repetition. Old files tell only by the name's end. */
static const char *aggregate_of(const reader *r, const json_t *row, const char *name) {
    const char *type = rs_json_get_string(row, "run_type"), *end = strrchr(name, '_');
    if (type) return strcmp(type, "aggregate") != 0 ? NULL : end ? end + 1 : "";
    if (!end) return NULL;
    int stem = (int)(end - name);
    bool summarised = has_row(r, name, stem, "_mean") && has_row(r, name, stem, "_stddev");
    return summarised || has_row(r, name, stem, "_BigO") ? end + 1 : NULL;
}

static rs_status add_metrics(rs_case *c, const json_t *row, rs_error *err) {
    static const char *const keys[] = {"bytes_per_second", "items_per_second"};
    for (size_t i = 0; i < RS_COUNT(keys); i++) {
        double value = rs_json_get_number(row, keys[i]);
        if (isfinite(value)) RS_TRY(rs_json_put(&c->metrics, keys[i], rs_json_number(value), err));
    }
    rs_case_set_memory(c, rs_json_get_number(row, "max_bytes_used"));
    return RS_OK;
}

static rs_status add_row(reader *r, const json_t *row, const char *name, rs_error *err) {
    const char *unit = rs_json_get_string(row, "time_unit"), *message = rs_json_get_string(row, "error_message");
    bool failed = json_is_true(json_object_get(row, "error_occurred"));
    if (!failed && (!unit || !json_object_get(row, "real_time")))
        return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"%s\"", name, unit ? "real_time" : "time_unit");
    rs_case *c = rs_result_find(r->result, name);
    /* A name that starts again is another benchmark's, and adding it is refused. */
    if (!c || c < r->result->cases + r->first_case || rs_json_get_number(row, "repetition_index") == 0)
        RS_TRY(rs_result_add_case(&c, r->result, name, unit ? unit : "ns", err));
    if (failed) return rs_json_put(&r->failures, name, rs_json_string(message ? message : "it failed"), err);
    RS_TRY(rs_case_add_sample(c, rs_json_get_number(row, "real_time") * rs_unit_factor(unit, c->unit), err));
    return add_metrics(c, row, err);
}

/* With --benchmark_report_aggregates_only the median is all there is; before version 1.3, the mean. */
static rs_status add_aggregate(reader *r, const json_t *row, const char *name, const char *statistic, rs_error *err) {
    if (strcmp(statistic, "median") != 0 && strcmp(statistic, "mean") != 0) return RS_OK;
    int stem = (int)(statistic - name) - 1;
    if (has_row(r, name, stem, "") || (strcmp(statistic, "mean") == 0 && has_row(r, name, stem, "_median")))
        return RS_OK;
    char case_name[RS_MAX_NAME_BYTES + 2];
    snprintf(case_name, sizeof case_name, "%.*s", stem, name);
    return add_row(r, row, case_name, err);
}

static rs_status read_row(reader *r, const json_t *row, const char *name, rs_error *err) {
    if (json_is_true(json_object_get(row, "skipped"))) {
        const char *why = rs_json_get_string(row, "skip_message");
        return rs_result_note(r->result, err, "%.200s was skipped: %s", name, why ? why : "no reason was given");
    }
    const char *statistic = aggregate_of(r, row, name);
    return statistic ? add_aggregate(r, row, name, statistic, err) : add_row(r, row, name, err);
}

static rs_status report_failures(reader *r, rs_error *err) {
    const char *name;
    json_t *message;
    json_object_foreach(r->failures, name, message) {
        rs_case *c = rs_result_find(r->result, name);
        RS_TRY(rs_string_set(c->n_samples ? &c->failed_repetition : &c->error, json_string_value(message), err));
    }
    return RS_OK;
}

static rs_status read_gbench(rs_result *out, const json_t *document, rs_error *err) {
    const json_t *rows = json_object_get(document, "benchmarks"), *context = json_object_get(document, "context");
    reader r = {.result = out, .first_case = out->n_cases};
    rs_status status;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name;
        RS_CHECK(rs_entry_string(&name, json_array_get(rows, i), i, "name", err));
        RS_CHECK(rs_json_put(&r.names, name, json_null(), err));
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        RS_CHECK(read_row(&r, json_array_get(rows, i), rs_json_get_string(json_array_get(rows, i), "name"), err));
    RS_CHECK(report_failures(&r, err));
    /* benchmark::AddCustomContext lets a program name its hardware and libraries. */
    static const char *const keys[] = {
        "gpu", "cpu", "driver", "cuda", "cudnn", "library_version", "library_build_type"};
    for (size_t i = 0; i < RS_COUNT(keys); i++)
        RS_CHECK(rs_set_environment(out, keys[i], rs_json_get_string(context, keys[i]), err));
done:
    json_decref(r.names);
    json_decref(r.failures);
    return status;
}

const rs_json_format rs_format_gbench = {"Google Benchmark", recognises, read_gbench};
