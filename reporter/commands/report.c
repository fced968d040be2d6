/* relspeed report */
#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "reporter/commands/commands.h"
#include "reporter/flags.h"
#include "reporter/measure/baselines.h"
#include "reporter/read/read.h"

typedef struct {
    const char *first, *second, *reference, *save;
    json_t *tables;
    rs_suite_flags suite;
    rs_gate_flags gate;
    rs_print_flags print;
} settings;

static const rs_option options[] = {
    {"file", RS_OPTION_TEXT, offsetof(settings, first), .value = "FILE", .positional = true, .required = true,
     .help = "a saved comparison, a \"Speed stats\" text, or the base's result; - is standard input"},
    {"head-file", RS_OPTION_TEXT, offsetof(settings, second), .value = "FILE", .positional = true,
     .help = "the head's result, in any format that relspeed reads; a side may be a folder or a pattern of runs"},
    {"tables", RS_OPTION_JSON, offsetof(settings, tables), .help = RS_TABLES_HELP},
    {"reference", RS_OPTION_TEXT, offsetof(settings, reference), .value = "FILE", .help = "a third side's result"},
    {"save", RS_OPTION_TEXT, offsetof(settings, save), .value = "FILE",
     .help = "keep all sides as one comparison, which `post` can publish"},
};
static const rs_option_group group = RS_OPTION_GROUP("Arguments", options);

/* What a file holds: either a saved comparison or a result. */
typedef struct {
    bool is_saved;
    rs_comparison saved;
    rs_reading reading;
} content;

static rs_status parse_content(content *out, const char *text, const json_t *tables, rs_error *err) {
    json_t *root = NULL;
    rs_error unused;
    if (strstr(text, "\"comparison\"") && rs_json_parse(&root, text, &unused) == RS_OK)
        out->is_saved = rs_comparison_is_saved(root);
    rs_status status = out->is_saved ? rs_comparison_from_json(&out->saved, root, err) : RS_OK;
    json_decref(root); /* before a result is parsed again, which would double the memory */
    return out->is_saved ? status : rs_read_text(&out->reading, text, tables, err);
}

/* The file is read once, since it may be a pipe. A failure leaves nothing to release. */
static rs_status load_content(content *out, const char *path, const json_t *tables, rs_error *err) {
    char *text;
    *out = (content){0};
    if (rs_path_names_runs(path)) return rs_read_path(&out->reading, path, tables, err);
    RS_TRY(rs_load_text(&text, strcmp(path, "-") == 0 ? "/dev/stdin" : path, err));
    rs_status status = parse_content(out, text, tables, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    free(text);
    return status;
}

static rs_status add_result(rs_comparison *comparison, rs_role role, rs_result *result, const char *path,
                            rs_error *err) {
    if (rs_comparison_has(comparison, role))
        return rs_fail(err, RS_INVALID, "%s cannot be the %s: the comparison has one already", path,
                       rs_role_name(role));
    RS_TRY(rs_string_set(&comparison->sides[role].file, path, err));
    RS_TRY(rs_string_set(&comparison->sides[role].commit, rs_json_get_string(result->extra, "commit"), err));
    return rs_comparison_add_run(comparison, role, RS_APART, result, err);
}

/* A "Speed stats" text brings its reference along when it is the head. */
static rs_status take_content(rs_comparison *comparison, rs_role role, content *file, const char *path, bool alone,
                              rs_error *err) {
    if (file->is_saved && !alone)
        return rs_fail(err, RS_INVALID, "%s is a saved comparison, which cannot be one side of another; give it alone",
                       path);
    if (file->is_saved) {
        rs_comparison_free(comparison);
        *comparison = file->saved;
        file->saved = (rs_comparison){0};
        return RS_OK;
    }
    RS_TRY(add_result(comparison, role, &file->reading.result, path, err));
    if (role != RS_HEAD || !file->reading.reference.n_cases) return RS_OK;
    return add_result(comparison, RS_REFERENCE, &file->reading.reference, path, err);
}

static rs_status add_file(rs_comparison *comparison, rs_role role, const char *path, const settings *s, rs_error *err) {
    content file;
    RS_TRY(load_content(&file, path, s->tables, err));
    rs_status status = take_content(comparison, role, &file, path, role == RS_HEAD && !s->second, err);
    rs_comparison_free(&file.saved);
    rs_reading_free(&file.reading);
    return status;
}

/* `text` may also be a folder of baselines. */
static rs_status add_baseline(rs_comparison *comparison, rs_role role, const char *text, const settings *s,
                              rs_error *err) {
    if (strcmp(text, "-") == 0) return add_file(comparison, role, text, s, err);
    rs_path path;
    RS_TRY(rs_baseline_find(&path, text, s->suite.suite, err));
    return add_file(comparison, role, path.text, s, err);
}

/* A config is shared with `compare`, whose reference is a command and whose anchor may be a revision. So from there, a
 * side counts only if it names a file and the comparison lacks that side. */
static rs_status add_further_side(rs_comparison *comparison, rs_role role, const char *text, const settings *s,
                                  const rs_args *args, rs_error *err) {
    bool typed = rs_args_source(args, rs_role_name(role)) == RS_FROM_FLAG;
    if (!text || (!typed && (!rs_names_baseline(text) || rs_comparison_has(comparison, role)))) return RS_OK;
    return add_baseline(comparison, role, text, s, err);
}

static rs_status report(int *exit_code, rs_comparison *comparison, const settings *s, const rs_args *args,
                        rs_error *err) {
    if (s->second) RS_TRY(add_baseline(comparison, RS_BASE, s->first, s, err));
    RS_TRY(add_file(comparison, RS_HEAD, s->second ? s->second : s->first, s, err));
    RS_TRY(add_further_side(comparison, RS_REFERENCE, s->reference, s, args, err));
    RS_TRY(add_further_side(comparison, RS_ANCHOR, s->gate.anchor, s, args, err));
    RS_TRY(rs_flags_apply(comparison, &s->suite, &s->gate, args, RS_FROM_CONFIG, err));
    RS_TRY(rs_print_verdict(exit_code, comparison, &s->print, s->gate.strict, err));
    /* The config's "save" is where `compare` keeps its measurements, which a report must not replace. */
    return rs_args_source(args, "save") == RS_FROM_FLAG ? rs_comparison_save(comparison, s->save, err) : RS_OK;
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    rs_comparison comparison;
    rs_comparison_init(&comparison);
    rs_status status = report(exit_code, &comparison, untyped, args, err);
    rs_comparison_free(&comparison);
    return status;
}

const rs_command rs_report_command = {
    .name = "report",
    .summary = "Judge and print a saved comparison, or one result file against another",
    .details =
        "A saved comparison keeps its own thresholds, unless a flag or the config sets others.\n"
        "Exit status: 0 pass, 1 fail, 2 invalid; inconclusive is 3 if it leans to a loss or with --strict, else 0.",
    .examples = "relspeed report before.json after.json\n"
                "relspeed report 'before/run*.json' 'after/run*.json'\n"
                "relspeed report comparison.json --format html > report.html\n"
                "relspeed report comment.txt --config configs/oneflow-thresholds.json",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&rs_gate_options, offsetof(settings, gate)},
               {&rs_suite_options, offsetof(settings, suite)},
               {&rs_print_options, offsetof(settings, print)}},
    .run = run,
};
