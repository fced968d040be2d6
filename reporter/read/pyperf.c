/* pyperf's and pyperformance's JSON. All values of all runs are the samples; warm-ups and calibration are not. */
#include <string.h>

#include "reporter/read/readers.h"

static bool recognises(const json_t *document) {
    return json_is_array(json_object_get(json_array_get(json_object_get(document, "benchmarks"), 0), "runs"));
}

/* What all runs share is kept with the benchmark, and what all benchmarks share with the file. */
static const char *metadata(const json_t *document, const json_t *benchmark, const char *key) {
    const json_t *holders[] = {json_array_get(json_object_get(benchmark, "runs"), 0), benchmark, document};
    for (size_t i = 0; i < RS_COUNT(holders); i++) {
        const char *value = rs_json_get_string(json_object_get(holders[i], "metadata"), key);
        if (value) return value;
    }
    return NULL;
}

static rs_status read_benchmark(rs_collector *out, const json_t *document, size_t index, rs_error *err) {
    const json_t *benchmark = json_array_get(json_object_get(document, "benchmarks"), index);
    const char *name = metadata(document, benchmark, "name"), *unit = metadata(document, benchmark, "unit");
    if (!name) return rs_fail(err, RS_INVALID, "benchmark %zu has no \"name\" in its \"metadata\"", index + 1);
    if (!unit || strcmp(unit, "second") == 0) unit = "s";
    rs_case *c;
    RS_TRY(rs_collect_case(&c, out, &(rs_case_id){name, unit, .distinct = true}, err));
    if (strcmp(unit, "byte") == 0) c->better = RS_BETTER_LOWER; /* from --track-memory */
    const json_t *runs = json_object_get(benchmark, "runs");
    size_t n_values = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i), *values = json_object_get(run, "values");
        if (!json_array_size(values)) continue;
        n_values += json_array_size(values);
        RS_TRY(rs_collect_json_samples(c, values, unit, err));
        rs_case_set_memory(c, rs_json_get_number(json_object_get(run, "metadata"), "mem_max_rss"));
    }
    if (!n_values) return rs_fail(err, RS_INVALID, "no run of \"%.200s\" has \"values\"", name);
    RS_TRY(rs_collect_environment(out, "cpu", metadata(document, benchmark, "cpu_model_name"), err));
    return rs_collect_environment(out, "python", metadata(document, benchmark, "python_version"), err);
}

static rs_status read_pyperf(rs_collector *out, const json_t *document, rs_error *err) {
    for (size_t i = 0; i < json_array_size(json_object_get(document, "benchmarks")); i++)
        RS_TRY(read_benchmark(out, document, i, err));
    return RS_OK;
}

const rs_json_format rs_format_pyperf = {"pyperf", recognises, read_pyperf};
