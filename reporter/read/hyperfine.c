/* hyperfine's --export-json. Each time is a process of its own. */
#include "reporter/read/readers.h"

static bool recognises(const json_t *document) {
    return json_object_get(json_array_get(json_object_get(document, "results"), 0), "command");
}

/* With --ignore-failure, runs that crashed are timed like any other. A null code stands for a signal. */
static rs_status check_exit_codes(rs_case *c, const json_t *codes, rs_error *err) {
    size_t failed = 0;
    for (size_t i = 0; i < json_array_size(codes); i++) failed += rs_json_to_number(json_array_get(codes, i)) != 0;
    if (!failed) return RS_OK;
    return rs_string_format(&c->error, err, "the command failed in %zu of %zu runs", failed, json_array_size(codes));
}

/* hyperfine subtracts the shell's start-up from each time, and writes 0 where that leaves nothing. */
static rs_status explain_zeros(rs_case *c, const json_t *times, rs_error *err) {
    size_t zeros = 0;
    for (size_t i = 0; i < json_array_size(times); i++) zeros += rs_json_to_number(json_array_get(times, i)) == 0;
    if (!zeros) return RS_OK;
    return rs_string_format(&c->error, err,
                            RS_BAD_SAMPLE "0 s in %zu of %zu runs, since the command is lost in the noise of the shell "
                                          "that starts it; run hyperfine with -N",
                            zeros, json_array_size(times));
}

static rs_status find_case(rs_case **c, rs_collector *out, const json_t *entry, const char *name, rs_error *err) {
    rs_case_id id = {name, "s", .distinct = true, .per_process = true};
    const char *key;
    json_t *value;
    rs_status status = RS_OK;
    json_object_foreach(json_object_get(entry, "parameters"), key, value)
        RS_CHECK(rs_json_put(&id.method, key, rs_json_spell(value), err));
    status = rs_collect_case(c, out, &id, err);
done:
    json_decref(id.method);
    return status;
}

static rs_status read_command(rs_collector *out, const json_t *entry, size_t index, rs_error *err) {
    const char *name;
    rs_case *c;
    RS_TRY(rs_entry_string(&name, entry, index, "command", err));
    const json_t *times = json_object_get(entry, "times"), *median = json_object_get(entry, "median");
    if (!json_array_size(times) && !median) return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"times\"", name);
    RS_TRY(find_case(&c, out, entry, name, err));
    RS_TRY(explain_zeros(c, times, err));
    RS_TRY(check_exit_codes(c, json_object_get(entry, "exit_codes"), err));
    RS_TRY(rs_collect_json_samples(c, json_array_size(times) ? times : median, "s", err));
    double cpu_s = rs_json_get_number(entry, "user") + rs_json_get_number(entry, "system");
    return rs_collect_metric(c, "cpu_ms", cpu_s * 1e3, err);
}

static rs_status read_hyperfine(rs_collector *out, const json_t *document, rs_error *err) {
    const json_t *results = json_object_get(document, "results");
    for (size_t i = 0; i < json_array_size(results); i++) RS_TRY(read_command(out, json_array_get(results, i), i, err));
    return RS_OK;
}

const rs_json_format rs_format_hyperfine = {"hyperfine", recognises, read_hyperfine};
