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

static rs_status read_command(rs_result *out, const json_t *entry, size_t index, rs_error *err) {
    const char *name;
    rs_case *c;
    RS_TRY(rs_entry_string(&name, entry, index, "command", err));
    RS_TRY(rs_result_add_case(&c, out, name, "s", err));
    RS_TRY(check_exit_codes(c, json_object_get(entry, "exit_codes"), err));
    const json_t *times = json_object_get(entry, "times");
    for (size_t i = 0; i < json_array_size(times); i++)
        RS_TRY(rs_case_add_sample(c, rs_json_to_number(json_array_get(times, i)), err));
    if (json_array_size(times)) return RS_OK;
    if (!json_object_get(entry, "median")) return rs_fail(err, RS_INVALID, "\"%.200s\" lacks \"times\"", name);
    return rs_case_add_sample(c, rs_json_get_number(entry, "median"), err);
}

static rs_status read_hyperfine(rs_result *out, const json_t *document, rs_error *err) {
    const json_t *results = json_object_get(document, "results");
    out->per_process = true;
    for (size_t i = 0; i < json_array_size(results); i++) RS_TRY(read_command(out, json_array_get(results, i), i, err));
    return RS_OK;
}

const rs_json_format rs_format_hyperfine = {"hyperfine", recognises, read_hyperfine};
