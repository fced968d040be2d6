/* pytest-benchmark's --benchmark-json and its saved runs. */
#include <math.h>

#include "reporter/read/readers.h"

static bool recognises(const json_t *document) {
    const json_t *benchmarks = json_object_get(document, "benchmarks");
    return json_is_array(benchmarks) &&
           (json_object_get(document, "machine_info") || json_object_get(json_array_get(benchmarks, 0), "stats"));
}

/* The raw rounds are optional, and people cut them short to keep a file small. */
static bool has_all_rounds(const json_t *stats) {
    const json_t *data = json_object_get(stats, "data");
    double rounds = rs_json_get_number(stats, "rounds");
    for (size_t i = 0; i < json_array_size(data); i++)
        if (!(rs_json_to_number(json_array_get(data, i)) > 0)) return false;
    return json_array_size(data) && (isnan(rounds) || rounds == (double)json_array_size(data));
}

static rs_status read_benchmark(rs_collector *out, const json_t *benchmark, size_t index, rs_error *err) {
    const char *name = rs_json_get_string(benchmark, "fullname");
    if (!name) RS_TRY(rs_entry_string(&name, benchmark, index, "name", err));
    rs_case *c;
    RS_TRY(rs_collect_case(&c, out, &(rs_case_id){name, "s", .distinct = true}, err));
    const json_t *stats = json_object_get(benchmark, "stats"), *data = json_object_get(stats, "data");
    if (has_all_rounds(stats)) return rs_collect_json_samples(c, data, "s", err);
    if (!json_object_get(stats, "median"))
        return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"median\" in its \"stats\"", name);
    double median, factor = rs_unit_factor("s", c->unit);
    RS_TRY(rs_json_read_number(&median, json_object_get(stats, "median"), err));
    return rs_case_add_summary(c, median * factor, rs_json_get_number(stats, "mean") * factor, err);
}

static rs_status read_pytest(rs_collector *out, const json_t *document, rs_error *err) {
    const json_t *benchmarks = json_object_get(document, "benchmarks");
    for (size_t i = 0; i < json_array_size(benchmarks); i++)
        RS_TRY(read_benchmark(out, json_array_get(benchmarks, i), i, err));
    const json_t *machine = json_object_get(document, "machine_info"), *cpu = json_object_get(machine, "cpu");
    const char *model = rs_json_get_string(cpu, "brand_raw");
    RS_TRY(rs_collect_environment(out, "cpu", model ? model : rs_json_get_string(cpu, "brand"), err));
    return rs_collect_environment(out, "python", rs_json_get_string(machine, "python_version"), err);
}

const rs_json_format rs_format_pytest = {"pytest-benchmark", recognises, read_pytest};
