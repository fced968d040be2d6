/* relspeed record */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "reporter/commands/commands.h"
#include "reporter/forge/publish.h"
#include "reporter/git/git.h"
#include "reporter/history/history.h"
#include "reporter/judge/hardware.h"
#include "reporter/measure/baseline_file.h"
#include "reporter/measure/baselines.h"
#include "reporter/measure/record.h"
#include "reporter/secrets/data.h"

typedef struct {
    int runs;
    const char *output, *label, *commit;
    bool append, replace, history;
    bool file_wanted; /* no flag: unless set, `output` only takes what could not go into the history */
    bool in_worktree; /* no flag: `commit` is built there, not in the current folder */
    rs_measure measure;
    json_t *thresholds;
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
     .help = "add a sitting, from another day, boot or machine, to the cases' earlier ones"},
    {"replace", RS_OPTION_FLAG, offsetof(settings, replace),
     .help = "also drop the file's cases that this run does not give, or a file that is no baseline"},
    {"measure", RS_OPTION_CHOICE, offsetof(settings, measure), .choices = RS_MEASURES, .fallback = "runner",
     .help = "what is recorded: the runner's own figure, the GPU's busy time in a step, or the format's CPU time"},
    {"thresholds", RS_OPTION_JSON, offsetof(settings, thresholds), .help = "only their measures by case count here"},
    {"label", RS_OPTION_TEXT, offsetof(settings, label), .help = "the baseline's name in reports"},
    {"history", RS_OPTION_FLAG, offsetof(settings, history),
     .help = "add the sitting to the history; a file is then written only with --output or --append"},
    {"commit", RS_OPTION_TEXT, offsetof(settings, commit), .value = "REV",
     .help = "the commit that is being measured, if not a clean checkout's HEAD"},
};
static const rs_option_group group = RS_OPTION_GROUP("Baseline", options);

static rs_baseline_mode mode_of(const settings *s) {
    return s->append ? RS_BASELINE_APPEND : s->replace ? RS_BASELINE_REPLACE : RS_BASELINE_UPDATE;
}

/* Finds out before the long work whether its result can be saved, and loads what the file holds. */
static rs_status open_output(rs_result *before, rs_path *path, const settings *s, rs_error *err) {
    if (rs_names_folder(s->output)) RS_TRY(rs_make_folders(s->output, err));
    RS_TRY(rs_baseline_locate(path, s->output, s->suite.suite, err));
    RS_TRY(rs_file_check_writable(path->text, err));
    return rs_baseline_load(before, path->text, mode_of(s), err);
}

/* The file names the commit that the checkout is at. The sitting names it only if that is what was measured. */
static rs_status describe(rs_result *baseline, const settings *s, rs_error *err) {
    json_t *sitting = json_array_get(baseline->sittings, 0);
    if (s->label) RS_TRY(rs_string_set(&baseline->label, s->label, err));
    if (s->suite.suite) RS_TRY(rs_json_put(&baseline->extra, "suite", rs_json_string(s->suite.suite), err));
    RS_TRY(rs_json_put(&baseline->extra, "command", rs_json_string(s->runner.run), err));
    RS_TRY(rs_json_put(&sitting, "command_hash", json_string(rs_baseline_command_hash(s->runner.run).text), err));
    if (s->commit) RS_TRY(rs_json_put(&sitting, "commit", json_string(s->commit), err));
    char *commit;
    rs_error outside_git;
    if (rs_git_resolve(&commit, NULL, s->commit ? s->commit : "HEAD", &outside_git) != RS_OK) return RS_OK;
    json_t *value = rs_json_string(commit);
    free(commit);
    return rs_json_put(&baseline->extra, "commit", value, err);
}

/* In a folder, the runner may name another machine than this one seemed to be, and so another file. */
static rs_status choose_path(rs_path *path, rs_result *before, const rs_result *sitting, const settings *s,
                             rs_error *err) {
    rs_path expected = *path;
    if (!rs_names_folder(s->output)) return rs_baseline_locate(path, s->output, NULL, err);
    RS_TRY(rs_baseline_path(path, s->output, rs_hardware_used(sitting->environment), s->suite.suite, err));
    if (strcmp(path->text, expected.text) == 0) return RS_OK;
    rs_result_free(before);
    return rs_baseline_load(before, path->text, mode_of(s), err);
}

/* A sitting that is unfinished, or does not fit the baseline, is not thrown away, and replaces no other such. */
static void save_partial(const rs_result *sitting, const rs_path *path, int n_done, rs_error *cause) {
    char *partial = NULL;
    rs_error ignored;
    rs_status status = rs_string_format(&partial, &ignored, "%s.partial", path->text);
    if (status == RS_OK && access(partial, F_OK) == 0)
        status = rs_string_format(&partial, &ignored, "%s.%d.partial", path->text, (int)getpid());
    if (status == RS_OK && rs_result_save(partial, sitting, &ignored) == RS_OK)
        rs_error_prefix(cause, "stopped after run %d, and kept that much in %s", n_done, partial);
    free(partial);
}

static void tell_of_other_cases(const rs_result *saved, const rs_result *sitting, const settings *s) {
    const rs_case *first = NULL;
    size_t count = 0;
    for (const rs_case *c = saved->cases; c < saved->cases + saved->n_cases; c++)
        if (!rs_result_find(sitting, c->name) && !count++) first = c;
    if (first && !s->suite.cases)
        rs_note("relspeed: kept %zu %s that this run did not give, such as %.200s; --replace drops them", count,
                count == 1 ? "case" : "cases", first->name);
}

static rs_status save(const rs_result *sitting, const rs_result *before, const rs_path *path, const settings *s,
                      rs_error *err) {
    rs_result saved;
    rs_status status = rs_baseline_save(&saved, path->text, sitting, before, mode_of(s), err);
    if (status == RS_OK) {
        printf("%s: %zu %s, %d %s in sitting %zu\n", path->text, sitting->n_cases,
               sitting->n_cases == 1 ? "case" : "cases", s->runs, s->runs == 1 ? "run" : "runs",
               json_array_size(saved.sittings));
        tell_of_other_cases(&saved, sitting, s);
    } else {
        save_partial(sitting, path, s->runs, err);
    }
    rs_result_free(&saved);
    return status;
}

static int add_to_history(const rs_result *sitting, const settings *s) {
    rs_error cause;
    if (rs_history_append(&s->place, s->suite.suite, s->commit, sitting, &cause) != RS_OK) {
        rs_note("relspeed: %s", cause.message);
        return RS_EXIT_UNPUBLISHED;
    }
    printf("%s: added a record of %.12s\n", s->place.branch, s->commit);
    return 0;
}

static rs_status measure_and_save(int *exit_code, rs_result *sitting, rs_result *before, const settings *s,
                                  rs_error *err) {
    rs_path path = {""};
    if (s->file_wanted) RS_TRY(open_output(before, &path, s, err));
    int n_done;
    rs_sitting_plan plan = {.build = &s->build,
                            .runner = &s->runner,
                            .cases = s->suite.cases,
                            .measure = s->measure,
                            .thresholds = s->thresholds,
                            .runs = s->runs,
                            .commit = s->in_worktree ? s->commit : NULL,
                            .joins = s->append && !rs_names_folder(s->output) ? before : NULL};
    rs_status measured = rs_record_sitting(sitting, &n_done, &plan, err);
    if (n_done == 0) return measured;
    RS_TRY(choose_path(&path, before, sitting, s, err));
    RS_TRY(describe(sitting, s, err));
    RS_TRY(rs_hide_secrets_in_result(sitting, err));
    if (measured != RS_OK) {
        save_partial(sitting, &path, n_done, err);
        return measured;
    }
    for (const rs_case *c = sitting->cases; c < sitting->cases + sitting->n_cases; c++)
        if (c->error) rs_note("relspeed: %.200s could not run: %s", c->name, c->error);
    if (s->file_wanted) RS_TRY(save(sitting, before, &path, s, err));
    if (s->history) *exit_code = add_to_history(sitting, s);
    return *exit_code && !s->file_wanted ? save(sitting, before, &path, s, err) : RS_OK;
}

/* `commit` is what is measured, or NULL if that is not known. */
static rs_status record(int *exit_code, settings s, const char *commit, rs_error *err) {
    char spare[64];
    s.commit = commit;
    if (!s.file_wanted) {
        snprintf(spare, sizeof spare, "relspeed-%.12s-%d.json", commit, (int)getpid());
        s.output = spare;
    }
    rs_result sitting = {0}, before = {0};
    rs_status status = measure_and_save(exit_code, &sitting, &before, &s, err);
    rs_result_free(&sitting);
    rs_result_free(&before);
    return status;
}

static rs_status record_checkout(int *exit_code, const settings *s, rs_error *err) {
    char *commit = NULL;
    rs_status status = s->commit ? rs_git_resolve(&commit, NULL, s->commit, err) : rs_history_clean_head(&commit, err);
    if (status == RS_OK || (!s->commit && !s->history))
        status = record(exit_code, *s, status == RS_OK ? commit : NULL, err);
    free(commit);
    return status;
}

/* An old commit that no longer builds is no reason to give up the others. */
static rs_status record_each(int *exit_code, const settings *s, const json_t *commits, rs_error *err) {
    size_t count = json_array_size(commits), n_failed = 0;
    for (size_t i = 0; i < count && !*exit_code; i++) {
        const char *commit = json_string_value(json_array_get(commits, i));
        rs_status status = record(exit_code, *s, commit, err);
        if (status == RS_INTERRUPTED) return status;
        if (status != RS_OK) rs_note("relspeed: %.12s is left out: %s", commit, err->message);
        n_failed += status != RS_OK;
    }
    if (!count) printf("%s: every commit of %s has a record\n", s->place.branch, s->build.git);
    return count && n_failed == count ? rs_fail(err, RS_INVALID, "no commit of %s could be recorded", s->build.git)
                                      : RS_OK;
}

static rs_status record_past_commits(int *exit_code, settings s, rs_error *err) {
    if (s.file_wanted || s.commit)
        return rs_fail(err, RS_INVALID, "--git adds to the history alone; leave out --output, --append and --commit");
    s.in_worktree = true;
    json_t *commits = NULL;
    rs_status status = rs_history_unrecorded(&commits, &s.place, s.suite.suite, s.build.git, err);
    if (status == RS_OK) status = record_each(exit_code, &s, commits, err);
    json_decref(commits);
    return status;
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    settings s = *(const settings *)untyped;
    if (!s.runner.run) return rs_fail(err, RS_INVALID, "say what to record with --run CMD");
    if (s.append && s.replace) return rs_fail(err, RS_INVALID, "--append and --replace exclude each other");
    bool past = rs_args_source(args, "git") == RS_FROM_FLAG;
    rs_option_source asks = past ? RS_FROM_FLAG : RS_FROM_CONFIG;
    s.history |= past;
    s.file_wanted =
        !s.history || (s.append && rs_args_source(args, "append") >= asks) || rs_args_source(args, "output") >= asks;
    return past ? record_past_commits(exit_code, s, err) : record_checkout(exit_code, &s, err);
}

const rs_command rs_record_command = {
    .name = "record",
    .summary = "Save a baseline of this machine, to compare with later",
    .details = "With --git A..B it builds each commit after A that has no record yet, and adds it to the history.",
    .examples = "relspeed record --run ./bench --runs 10 --output before.json\n"
                "relspeed record --run ./bench --suite nightly --append\n"
                "relspeed record --run ./bench --history --history-remote origin\n"
                "relspeed record --git v1.0..main --build make --run ./bench",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&rs_build_options, offsetof(settings, build)},
               {&rs_runner_options, offsetof(settings, runner)},
               {&rs_history_place_options, offsetof(settings, place)},
               {&rs_suite_options, offsetof(settings, suite)}},
    .run = run,
};
