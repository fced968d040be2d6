/* relspeed record */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "reporter/commands/commands.h"
#include "reporter/forge/publish.h"
#include "reporter/git/git.h"
#include "reporter/history/history.h"
#include "reporter/measure/baselines.h"
#include "reporter/measure/record.h"

typedef struct {
    int runs;
    const char *output, *label, *commit;
    bool append, history;
    bool file_wanted; /* no flag: unless set, `output` only takes what could not go into the history */
    rs_history_place place;
    rs_build_flags build;
    rs_runner_flags runner;
    rs_suite_flags suite;
} settings;

static const rs_option options[] = {
    {"runs", RS_OPTION_INT, offsetof(settings, runs), .fallback = "10", .min = 1, .max = 10000,
     .help = "processes to run; each is one sample"},
    {"output", RS_OPTION_TEXT, offsetof(settings, output), .value = "FILE|FOLDER/", .fallback = "baselines/",
     .help = "the baseline; in a folder it is named after this machine and the suite"},
    {"append", RS_OPTION_FLAG, offsetof(settings, append),
     .help = "add a sitting, from another day, boot or machine, instead of replacing the file"},
    {"label", RS_OPTION_TEXT, offsetof(settings, label), .help = "the baseline's name in reports"},
    {"history", RS_OPTION_FLAG, offsetof(settings, history),
     .help = "add the sitting to the history; a file is then written only with --output or --append"},
    {"commit", RS_OPTION_TEXT, offsetof(settings, commit), .value = "REV",
     .help = "the commit that is being measured, if not a clean checkout's HEAD"},
};
static const rs_option_group group = RS_OPTION_GROUP("Baseline", options);

static rs_status load_earlier(rs_result *baseline, const char *path, rs_error *err) {
    json_t *json;
    RS_TRY(rs_json_load(&json, path, err));
    rs_status status = rs_result_from_json(baseline, json, err);
    json_decref(json);
    if (status == RS_OK && !baseline->sittings) status = rs_fail(err, RS_INVALID, "`relspeed record` did not write it");
    if (status != RS_OK) rs_error_prefix(err, "%s: cannot append to it", path);
    return status;
}

/* Finds out before the long work whether its result can be saved, and loads what it is added to. */
static rs_status open_output(rs_result *baseline, const settings *s, rs_error *err) {
    rs_path path;
    if (rs_names_folder(s->output)) RS_TRY(rs_make_folders(s->output, err));
    RS_TRY(rs_baseline_locate(&path, s->output, s->suite.suite, err));
    RS_TRY(rs_file_check_writable(path.text, err));
    return s->append && access(path.text, F_OK) == 0 ? load_earlier(baseline, path.text, err) : RS_OK;
}

static rs_status describe(rs_result *baseline, const settings *s, rs_error *err) {
    if (s->label) RS_TRY(rs_string_set(&baseline->label, s->label, err));
    if (s->suite.suite) RS_TRY(rs_json_put(&baseline->extra, "suite", rs_json_string(s->suite.suite), err));
    RS_TRY(rs_json_put(&baseline->extra, "command", rs_json_string(s->runner.run), err));
    char *commit;
    rs_error outside_git;
    if (rs_git_resolve(&commit, NULL, s->commit ? s->commit : "HEAD", &outside_git) != RS_OK) return RS_OK;
    json_t *value = rs_json_string(commit);
    free(commit);
    return rs_json_put(&baseline->extra, "commit", value, err);
}

static rs_status choose_path(rs_path *path, const rs_result *baseline, const settings *s, rs_error *err) {
    if (!rs_names_folder(s->output)) return rs_baseline_locate(path, s->output, NULL, err);
    return rs_baseline_path(path, s->output, rs_hardware_used(baseline->environment), s->suite.suite, err);
}

/* In a folder, the runner may name another machine than the one whose baseline --append has loaded. */
static rs_status check_nothing_replaced(const rs_path *path, const rs_result *baseline, const settings *s,
                                        rs_error *err) {
    if (!rs_names_folder(s->output)) return RS_OK;
    if (!s->append || json_array_size(baseline->sittings) > 1 || access(path->text, F_OK) != 0) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s is the runner's machine, but not this one; name it with --output", path->text);
}

/* An unfinished sitting never replaces a baseline, but is not thrown away either. */
static void save_partial(const rs_result *baseline, const rs_path *path, int n_done, rs_error *cause) {
    char *partial = NULL;
    rs_error ignored;
    if (rs_string_format(&partial, &ignored, "%s.partial", path->text) == RS_OK &&
        rs_result_save(partial, baseline, &ignored) == RS_OK)
        rs_error_prefix(cause, "stopped after run %d, and kept that much in %s", n_done, partial);
    free(partial);
}

static rs_status save(const rs_result *baseline, const rs_path *path, int n_done, rs_error *err) {
    RS_TRY(rs_result_save(path->text, baseline, err));
    printf("%s: %zu %s, %d %s in sitting %zu\n", path->text, baseline->n_cases,
           baseline->n_cases == 1 ? "case" : "cases", n_done, n_done == 1 ? "run" : "runs",
           json_array_size(baseline->sittings));
    return RS_OK;
}

static int add_to_history(const rs_result *baseline, const settings *s) {
    rs_error cause;
    if (rs_history_append(&s->place, s->suite.suite, s->commit, baseline, &cause) != RS_OK) {
        rs_note("relspeed: %s", cause.message);
        return RS_EXIT_UNPUBLISHED;
    }
    printf("%s: added a record of %.12s\n", s->place.branch, s->commit);
    return 0;
}

static rs_status record(int *exit_code, rs_result *baseline, const settings *s, rs_error *err) {
    if (s->file_wanted) RS_TRY(open_output(baseline, s, err));
    int n_done;
    rs_sitting_plan plan = {.build = &s->build, .runner = &s->runner, .cases = s->suite.cases, .runs = s->runs};
    rs_status measured = rs_record_sitting(baseline, &n_done, &plan, err);
    if (n_done == 0) return measured;
    rs_path path;
    RS_TRY(choose_path(&path, baseline, s, err));
    RS_TRY(describe(baseline, s, err));
    if (measured == RS_OK) measured = check_nothing_replaced(&path, baseline, s, err);
    if (measured != RS_OK) {
        save_partial(baseline, &path, n_done, err);
        return measured;
    }
    if (s->file_wanted) RS_TRY(save(baseline, &path, n_done, err));
    if (s->history) *exit_code = add_to_history(baseline, s);
    return *exit_code && !s->file_wanted ? save(baseline, &path, n_done, err) : RS_OK;
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    settings s = *(const settings *)untyped;
    if (!s.runner.run) return rs_fail(err, RS_INVALID, "say what to record with --run CMD");
    if (rs_args_source(args, "git") == RS_FROM_FLAG)
        return rs_fail(err, RS_INVALID, "`record` builds and measures the current folder; leave out --git");
    char *commit = NULL, spare[64];
    if (s.commit) RS_TRY(rs_git_resolve(&commit, NULL, s.commit, err));
    if (!s.commit && s.history) RS_TRY(rs_history_clean_head(&commit, err));
    s.commit = commit;
    s.file_wanted = !s.history || s.append || rs_args_source(args, "output") != RS_FROM_DEFAULT;
    if (!s.file_wanted) {
        snprintf(spare, sizeof spare, "relspeed-%.12s-%d.json", commit, (int)getpid());
        s.output = spare;
    }
    rs_result baseline = {0};
    rs_status status = record(exit_code, &baseline, &s, err);
    rs_result_free(&baseline);
    free(commit);
    return status;
}

const rs_command rs_record_command = {
    .name = "record",
    .summary = "Save a baseline of this machine, to compare with later",
    .examples = "relspeed record --run ./bench --runs 10 --output before.json\n"
                "relspeed record --run ./bench --suite nightly --append\n"
                "relspeed record --run ./bench --history --history-remote origin",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&rs_build_options, offsetof(settings, build)},
               {&rs_runner_options, offsetof(settings, runner)},
               {&rs_history_place_options, offsetof(settings, place)},
               {&rs_suite_options, offsetof(settings, suite)}},
    .run = run,
};
