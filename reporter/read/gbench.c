/* Google Benchmark's JSON. A repetition is a sample of real_time, which is where UseManualTime puts a GPU's time;
 * cpu_time would not count the wait for the device. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "reporter/read/readers.h"

/* The rows of one benchmark. */
typedef struct {
    char *name;
    double family, instance; /* its place in the order of registration; NAN in old files */
    size_t position;         /* in the file */
    size_t namesakes_before;
    json_t *repetitions;
    const json_t *median, *mean;
} benchmark;

typedef struct {
    json_t *row_names; /* a set */
    json_t *latest;    /* a name to the last of `benchmarks` that has it */
    benchmark *benchmarks;
    size_t n_benchmarks;
    char *scratch;
} reader;

static bool recognises(const json_t *document) {
    const json_t *rows = json_object_get(document, "benchmarks");
    return json_is_array(rows) &&
           (json_object_get(document, "context") || json_object_get(json_array_get(rows, 0), "real_time"));
}

static bool has_row(reader *r, const char *name, int stem, const char *suffix) {
    rs_error unused;
    return rs_string_format(&r->scratch, &unused, "%.*s%s", stem, name, suffix) == RS_OK &&
           json_object_get(r->row_names, r->scratch);
}

/* The statistic that a row holds, such as "median"; NULL for a repetition. Old files tell only by the name's end. */
static const char *statistic_of(reader *r, const json_t *row, const char *name) {
    const char *type = rs_json_get_string(row, "run_type"), *given = rs_json_get_string(row, "aggregate_name");
    const char *end = strrchr(name, '_');
    if (type) return strcmp(type, "aggregate") != 0 ? NULL : given ? given : end ? end + 1 : "";
    if (!end) return NULL;
    int stem = (int)(end - name);
    bool summarised = has_row(r, name, stem, "_mean") && has_row(r, name, stem, "_stddev");
    return summarised || has_row(r, name, stem, "_BigO") ? end + 1 : NULL;
}

static bool differs(double a, double b) { return !isnan(a) && !isnan(b) && a != b; }

/* The rows of a benchmark stand together, so a name that starts again is another benchmark's. */
static bool is_another(const benchmark *b, const json_t *row, const char *statistic) {
    if (differs(b->family, rs_json_get_number(row, "family_index")) ||
        differs(b->instance, rs_json_get_number(row, "per_family_instance_index")))
        return true;
    if (statistic) return strcmp(statistic, "mean") == 0 ? b->mean != NULL : b->median != NULL;
    return b->mean || b->median || rs_json_get_number(row, "repetition_index") == 0;
}

static rs_status find_benchmark(benchmark **out, reader *r, const json_t *row, const char *statistic, rs_error *err) {
    const json_t *latest = json_object_get(r->latest, r->scratch);
    *out = latest ? &r->benchmarks[json_integer_value(latest)] : NULL;
    if (*out && !is_another(*out, row, statistic)) return RS_OK;
    benchmark *grown = rs_array_grow(r->benchmarks, r->n_benchmarks, sizeof *grown);
    if (!grown) return rs_fail_memory(err);
    r->benchmarks = grown;
    size_t position = r->n_benchmarks++;
    *out = &grown[position];
    **out = (benchmark){.family = rs_json_get_number(row, "family_index"),
                        .instance = rs_json_get_number(row, "per_family_instance_index"),
                        .position = position};
    RS_TRY(rs_string_set(&(*out)->name, r->scratch, err));
    return rs_json_put(&r->latest, r->scratch, json_integer((json_int_t)position), err);
}

static rs_status sort_row(reader *r, rs_collector *out, json_t *row, rs_error *err) {
    const char *name = rs_json_get_string(row, "name"), *run_name = rs_json_get_string(row, "run_name");
    if (json_is_true(json_object_get(row, "skipped"))) {
        const char *why = rs_json_get_string(row, "skip_message");
        return rs_result_note(&out->result, err, "%.200s was skipped: %s", name, why ? why : "no reason was given");
    }
    const char *statistic = statistic_of(r, row, name);
    if (statistic && !rs_is_among(statistic, "mean median")) return RS_OK;
    size_t size = strlen(name);
    if (statistic && rs_ends_with(name, statistic) && size > strlen(statistic)) size -= strlen(statistic) + 1;
    if (statistic && run_name) size = strlen(name = run_name);
    RS_TRY(rs_string_format(&r->scratch, err, "%.*s", (int)size, name));
    benchmark *b;
    RS_TRY(find_benchmark(&b, r, row, statistic, err));
    if (!statistic) return rs_json_push(&b->repetitions, json_incref(row), err);
    *(strcmp(statistic, "mean") == 0 ? &b->mean : &b->median) = row;
    return RS_OK;
}

static int compare(double a, double b) { return (a > b) - (a < b); }

static int by_position(const void *left, const void *right) {
    return compare((double)((const benchmark *)left)->position, (double)((const benchmark *)right)->position);
}

static int by_name_and_registration(const void *left, const void *right) {
    const benchmark *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    if (!order) order = compare(fmax(a->family, 0), fmax(b->family, 0));
    if (!order) order = compare(fmax(a->instance, 0), fmax(b->instance, 0));
    return order ? order : by_position(a, b);
}

/* With random interleaving, the order in the file changes from run to run. */
static void number_namesakes(benchmark *all, size_t count) {
    if (!count) return;
    qsort(all, count, sizeof *all, by_name_and_registration);
    for (size_t i = 1; i < count; i++)
        if (strcmp(all[i].name, all[i - 1].name) == 0) all[i].namesakes_before = all[i - 1].namesakes_before + 1;
    qsort(all, count, sizeof *all, by_position);
}

/* Any number that is not one of the library's own fields is a counter. */
static rs_status add_counters(rs_case *c, const json_t *row, rs_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)row, key, value) {
        if (json_is_number(value) && !rs_is_among(key, "real_time cpu_time iterations threads repetitions family_index "
                                                       "repetition_index per_family_instance_index"))
            RS_TRY(rs_collect_metric(c, key, json_number_value(value), err));
    }
    return RS_OK;
}

static bool has_failed(const json_t *row) { return json_is_true(json_object_get(row, "error_occurred")); }

/* `mean` is the row that goes with a median, or NULL. */
static rs_status add_repetitions(rs_case *c, const json_t *rows, const json_t *mean, double *cpu_ms, rs_error *err) {
    const json_t *last = NULL;
    const char *failure = NULL;
    size_t n_timed = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *time = json_object_get(row, "real_time");
        const char *unit = rs_json_get_string(row, "time_unit"), *message = rs_json_get_string(row, "error_message");
        if (has_failed(row)) {
            failure = message ? message : "it failed";
            continue;
        }
        if (!unit || !time)
            return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"%s\"", rs_json_get_string(row, "name"),
                           unit ? "real_time" : "time_unit");
        double value, factor = rs_unit_factor(unit, c->unit);
        RS_TRY(rs_json_read_number(&value, time, err));
        RS_TRY(rs_case_add_summary(c, factor * value, factor * rs_json_get_number(mean, "real_time"), err));
        rs_case_set_memory(c, rs_json_get_number(row, "max_bytes_used"));
        cpu_ms[n_timed++] = rs_json_get_number(row, "cpu_time") * rs_unit_factor(unit, "ms");
        last = row;
    }
    if (failure) RS_TRY(rs_string_set(n_timed ? &c->failed_repetition : &c->error, failure, err));
    RS_TRY(add_counters(c, last, err));
    return rs_collect_metric(c, "cpu_ms", rs_median(cpu_ms, n_timed), err);
}

/* With --benchmark_report_aggregates_only the median and the mean are all there is; before version 1.3, the mean. */
static rs_status add_benchmark(rs_collector *out, benchmark *b, json_t *place, rs_error *err) {
    const json_t *mean = !b->repetitions && b->median ? b->mean : NULL;
    if (!b->repetitions)
        RS_TRY(rs_json_push(&b->repetitions, json_incref((json_t *)(b->median ? b->median : b->mean)), err));
    const char *unit = rs_json_get_string(json_array_get(b->repetitions, 0), "time_unit");
    rs_case *c;
    rs_case_id id = {b->name, unit ? unit : "ns", .place = place, .instance = b->namesakes_before};
    RS_TRY(rs_collect_case(&c, out, &id, err));
    double *cpu_ms = calloc(json_array_size(b->repetitions), sizeof *cpu_ms);
    rs_status status = cpu_ms ? add_repetitions(c, b->repetitions, mean, cpu_ms, err) : rs_fail_memory(err);
    free(cpu_ms);
    return status;
}

/* Two programs of one suite may use the same name. Their folder changes from run to run. */
static rs_status find_program(json_t **place, const json_t *context, rs_error *err) {
    const char *path = rs_json_get_string(context, "executable");
    if (!path) return RS_OK;
    const char *slash = strrchr(path, '/');
    return rs_json_put(place, "program", rs_json_string(slash ? slash + 1 : path), err);
}

static rs_status read_gbench(rs_collector *out, const json_t *document, rs_error *err) {
    const json_t *rows = json_object_get(document, "benchmarks"), *context = json_object_get(document, "context");
    reader r = {0};
    json_t *place = NULL;
    rs_status status;
    RS_CHECK(find_program(&place, context, err));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name;
        RS_CHECK(rs_entry_string(&name, json_array_get(rows, i), i, "name", err));
        RS_CHECK(rs_json_put(&r.row_names, name, json_null(), err));
    }
    for (size_t i = 0; i < json_array_size(rows); i++) RS_CHECK(sort_row(&r, out, json_array_get(rows, i), err));
    number_namesakes(r.benchmarks, r.n_benchmarks);
    for (size_t i = 0; i < r.n_benchmarks; i++) RS_CHECK(add_benchmark(out, &r.benchmarks[i], place, err));
    /* benchmark::AddCustomContext lets a program name its hardware and libraries. */
    static const char *const keys[] = {
        "gpu", "cpu", "driver", "cuda", "cudnn", "library_version", "library_build_type"};
    for (size_t i = 0; i < RS_COUNT(keys); i++)
        RS_CHECK(rs_collect_environment(out, keys[i], rs_json_get_string(context, keys[i]), err));
done:
    for (size_t i = 0; i < r.n_benchmarks; i++) {
        free(r.benchmarks[i].name);
        json_decref(r.benchmarks[i].repetitions);
    }
    free(r.benchmarks);
    free(r.scratch);
    json_decref(r.row_names);
    json_decref(r.latest);
    json_decref(place);
    return status;
}

const rs_json_format rs_format_gbench = {"Google Benchmark", recognises, read_gbench};
