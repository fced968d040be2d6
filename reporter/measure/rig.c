#include "reporter/measure/rig.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "reporter/measure/injection.h"
#include "reporter/measure/run_result.h"
#include "reporter/measure/variables.h"
#include "reporter/secrets/data.h"
#include "reporter/secrets/text.h"

#define CACHE_COPY "rn50-cache"
#define FILE_LOG "files.log"
#define OUTPUT_FILE "result.json"

/* One command being run. */
typedef struct {
    rs_rig *rig;
    const rs_runner *runner;
    char name[64]; /* "the head's build" */
    rs_variables variables;
    bool is_run;
    rs_footprint *footprint;    /* NULL: the files that it uses do not matter */
    const char *versioned_file; /* see rs_process_spec; or NULL */
    double start_s;
} step;

static rs_status copy_tuning_cache(const rs_rig *rig, rs_error *err) {
    rs_path original, copy;
    bool exists = rs_path_of_tuning_cache(&original, err) == RS_OK && access(original.text, F_OK) == 0;
    RS_TRY(rs_path_join(&copy, rig->scratch.path.text, CACHE_COPY, err));
    return exists ? rs_path_copy(copy.text, original.text, err) : rs_make_folders(copy.text, err);
}

rs_status rs_rig_open(rs_rig *rig, const rs_runner_flags *flags, rs_error *err) {
    *rig = (rs_rig){.flags = flags};
    rs_interrupt_catch();
    RS_TRY(rs_check_tables(flags->tables, err));
    RS_TRY(rs_gpu_guard_open(&rig->gpus, flags, err));
    RS_TRY(rs_scratch_open(&rig->scratch, err));
    rig->rewrites = rs_rewrites_watch(rig->scratch.path.text, OUTPUT_FILE);
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        rs_path folder;
        RS_TRY(rs_path_join(&folder, rig->scratch.path.text, rs_role_name(role), err));
        RS_TRY(rs_make_folders(folder.text, err));
    }
    return flags->private_cache ? copy_tuning_cache(rig, err) : RS_OK;
}

void rs_rig_close(rs_rig *rig) {
    rs_progress_clear();
    rs_gpu_guard_close(&rig->gpus);
    rs_rewrites_destroy(rig->rewrites);
    rs_scratch_close(&rig->scratch);
    for (rs_rig_side *side = rig->sides; side < rig->sides + RS_N_ROLES; side++) {
        rs_redirect_free(&side->redirect);
        rs_footprint_free(&side->traced.built);
        rs_footprint_free(&side->traced.ran);
    }
    json_decref(rig->local_environment);
    free(rig->last.output);
}

rs_status rs_rig_take_gpus(rs_rig *rig, rs_error *err) {
    rig->last.tail[0] = '\0';
    return rs_gpu_guard_take(&rig->gpus, err);
}

rs_status rs_rig_drop(rs_rig *rig, const char *why, rs_error *err) {
    if (rig->flags->verbose) rs_note("dropped: %s", why);
    if (++rig->n_dropped <= rig->flags->max_dropped) return RS_OK;
    rig->last.tail[0] = '\0';
    return rs_fail(err, RS_DEVICE, "%s; gave up after dropping %d measurements (see --max-dropped, --keep-disturbed)",
                   why, rig->n_dropped);
}

static void begin_step(step *s, rs_rig *rig, const rs_runner *runner, const char *name) {
    *s = (step){.rig = rig, .runner = runner, .start_s = rs_now_s()};
    if (runner->alone)
        snprintf(s->name, sizeof s->name, "the %s", name);
    else
        snprintf(s->name, sizeof s->name, "the %s's %s", rs_role_name(runner->role), name);
    rs_variables_init(&s->variables, runner->folder != NULL);
    const json_t *redirected = rig->sides[runner->role].redirect.variables;
    for (size_t i = 0; i < json_array_size(redirected); i++)
        rs_variables_add(&s->variables, "%s", json_string_value(json_array_get(redirected, i)));
    if (runner->folder) rs_variables_add(&s->variables, "PWD=%s", runner->folder);
    if (runner->commit) rs_variables_add(&s->variables, "RELSPEED_COMMIT=%s", runner->commit);
    if (rig->flags->private_cache) rs_variables_add(&s->variables, "RN50_CACHE=%s/" CACHE_COPY, rig->scratch.path.text);
    if (!rig->gpus.detects) rs_variables_add_gpus(&s->variables, &rig->gpus.lease);
}

/* A build is not told its side: it may be reused for another. */
static void tell_side(step *s) {
    const char *side = rs_role_name(s->runner->role);
    rs_variables_add(&s->variables, "RELSPEED_SIDE=%s", side);
    rs_variables_add(&s->variables, "RELSPEED_DIR=%s/%s", s->rig->scratch.path.text, side);
}

static void show_progress(const step *s) {
    if (s->rig->flags->verbose) return;
    rs_progress("%s%s, %s", s->rig->progress, s->name, rs_duration(rs_now_s() - s->start_s).text);
}

static void tick(void *context) {
    step *s = context;
    if (s->is_run) rs_gpu_guard_tick(&s->rig->gpus);
    show_progress(s);
}

/* A terminal's codes are clutter in a comment, and one inside a secret would keep it from being found. */
static void remove_colors(char *text) {
    for (char *code = text; (code = strstr(code, "\033["));) {
        const char *end = code + 2 + strspn(code + 2, "0123456789;?");
        end += isalpha((unsigned char)*end) != 0;
        memmove(code, end, strlen(end) + 1);
    }
}

/* A tail that is full starts in the middle of a word, where the end of a secret could not be known for one. */
static void clean_tail(char *tail, size_t capacity) {
    size_t broken = strlen(tail) == capacity - 1 ? strcspn(tail, " \t\r\n") : 0;
    if (tail[broken]) memmove(tail, tail + broken, strlen(tail + broken) + 1);
    remove_colors(tail);
    rs_hide_secrets(tail);
}

static rs_status blame_step(const step *s, rs_status status, rs_error *err) {
    if (status == RS_OK || status == RS_INTERRUPTED) return status;
    rs_process_join_tails(&s->rig->last);
    return rs_fail(err, status, "%s %s", s->name, err->message);
}

/* A command that works in the checkout often fails in a worktree for want of an ignored file. */
static void explain_missing_file(const char *command, const char *folder, const char *complaint, rs_error *err) {
    for (const char *at = command; *at; at += *at != '\0') {
        rs_path word, in_tree;
        int length = (int)strcspn(at, " \t\n;&|()<>=\"'");
        snprintf(word.text, sizeof word.text, "%.*s", length, at);
        at += length;
        if (*word.text == '/' || !strchr(word.text, '/') || !strstr(complaint, word.text)) continue;
        if (access(word.text, F_OK) != 0) continue;
        if (rs_path_join(&in_tree, folder, word.text, &(rs_error){0}) != RS_OK || access(in_tree.text, F_OK) == 0)
            continue;
        rs_error_set(err,
                     "%s; %.200s is in your checkout but not in the side's tree: let --build make it, or name an "
                     "environment or data by its absolute path",
                     err->message, word.text);
        return;
    }
}

static rs_status run_process(const step *s, rs_process_spec spec, rs_error *err) {
    rs_rig *rig = s->rig;
    if (!s->footprint && !s->versioned_file) return rs_process_run(&rig->last, &spec, err);
    rs_path log;
    RS_TRY(rs_path_join(&log, rig->scratch.path.text, FILE_LOG, err));
    spec.file_log = log.text;
    spec.versioned_file = s->versioned_file;
    rs_traced_command command = {.home = rig->sides[s->runner->role].traced.home, .is_build = !s->is_run};
    clock_gettime(CLOCK_REALTIME, &command.start);
    RS_TRY(rs_process_run(&rig->last, &spec, err));
    if (s->versioned_file && rig->last.files_logged) rs_rewrites_take_saved(rig->rewrites);
    command.log = rig->last.files_logged ? log.text : NULL;
    return s->footprint ? rs_footprint_add(s->footprint, &command, err) : RS_OK;
}

static rs_footprint *footprint_of_builds(rs_rig *rig, const rs_runner *runner) {
    rs_rig_side *side = &rig->sides[runner->role];
    return side->traces_builds ? &side->traced.built : NULL;
}

/* Runs the step's command, and frees its variables. The tail stays out of the message, in `rig->last`. */
static rs_status finish_step(step *s, rs_process_spec spec, const char *timeout_flag, rs_error *err) {
    rs_rig *rig = s->rig;
    spec.folder = s->runner->folder;
    spec.environment = s->variables.changes;
    spec.echo = rig->flags->verbose;
    spec.max_output_bytes = RS_MAX_TEXT_BYTES;
    spec.tick = tick;
    spec.context = s;
    if (spec.echo) rs_note("%s%s: %s", rig->progress, s->name, spec.shell);
    show_progress(s);
    free(rig->last.output);
    rig->last = (rs_process_result){0};
    rs_status status = s->variables.failed ? rs_fail_memory(err) : run_process(s, spec, err);
    rs_variables_free(&s->variables);
    rs_secrets_learn_command(spec.shell);
    clean_tail(rig->last.tail, sizeof rig->last.tail);
    clean_tail(rig->last.output_tail, sizeof rig->last.output_tail);
    if (status == RS_TIMEOUT)
        rs_error_set(err, "did not end within %g s (%s), and was stopped", spec.timeout_s, timeout_flag);
    else if (status != RS_OK && status != RS_INTERRUPTED)
        rs_error_prefix(err, "failed");
    else if (status == RS_OK)
        status =
            rs_process_check(&(rs_process_result){.exit_code = rig->last.exit_code, .signal = rig->last.signal}, err);
    if (status != RS_OK && rig->last.exit_code && !rig->last.signal && s->is_run && spec.folder)
        explain_missing_file(spec.shell, spec.folder, rig->last.tail, err);
    return blame_step(s, status, err);
}

rs_status rs_rig_build(rs_rig *rig, const rs_runner *runner, const rs_build_flags *build, rs_error *err) {
    if (!build->build) return RS_OK;
    step s;
    begin_step(&s, rig, runner, "build");
    s.footprint = footprint_of_builds(rig, runner);
    rs_process_spec spec = {.shell = build->build, .output = RS_OUTPUT_TAIL, .timeout_s = build->build_timeout_s};
    return finish_step(&s, spec, "--build-timeout", err);
}

rs_status rs_rig_prepare(rs_rig *rig, const rs_runner *runner, rs_error *err) {
    if (!rig->flags->prepare) return RS_OK;
    step s;
    begin_step(&s, rig, runner, "preparation");
    s.footprint = footprint_of_builds(rig, runner);
    tell_side(&s);
    rs_process_spec spec = {.shell = rig->flags->prepare, .output = RS_OUTPUT_TAIL, .timeout_s = rig->flags->timeout_s};
    return finish_step(&s, spec, "--timeout", err);
}

static rs_status run_command(step *s, rs_run_purpose purpose, rs_text_list wanted, const char *output, rs_error *err) {
    const rs_runner_flags *flags = s->rig->flags;
    tell_side(s);
    rs_variables_add(&s->variables, "RELSPEED_OUTPUT=%s", output);
    rs_variables_add_cases(&s->variables, wanted);
    if (!flags->time_command) rs_variables_add_decimal_point(&s->variables);
    if (purpose == RS_RUN_PROFILE) rs_variables_add(&s->variables, "RELSPEED_PROFILE=1");
    rs_inject_python(&s->variables);
    if (purpose >= RS_RUN_PROBED) rs_inject_tracer(&s->variables, &s->rig->scratch, purpose != RS_RUN_TRACED);
    s->is_run = true;
    rs_rig_side *side = &s->rig->sides[s->runner->role];
    if (purpose == RS_RUN_WARMUP && side->traces_run) s->footprint = &side->traced.ran;
    if (s->footprint || purpose == RS_RUN_OUTPUT_CHECK) {
        s->versioned_file = output;
        side->output_traced = true;
    }
    rs_process_spec spec = {.shell = s->runner->command,
                            .output = flags->time_command ? RS_OUTPUT_TAIL : RS_OUTPUT_CAPTURE,
                            .timeout_s = flags->timeout_s};
    return finish_step(s, spec, "--timeout", err);
}

/* A run beside another job may also have failed for that, as for want of the GPU's memory. */
static rs_status run_guarded(step *s, rs_rig *rig, const rs_runner *runner, rs_run_purpose purpose, rs_text_list wanted,
                             const char *output, rs_error *err) {
    static const char *const names[] = {
        [RS_RUN_TIMED] = "run",  [RS_RUN_WARMUP] = "warm-up run",    [RS_RUN_OUTPUT_CHECK] = "run",
        [RS_RUN_PROBED] = "run", [RS_RUN_PROFILE] = "profiling run", [RS_RUN_TRACED] = "traced run"};
    rs_status status = RS_OK;
    for (bool again = true; again;) {
        rig->last.tail[0] = '\0';
        RS_TRY(rs_path_remove(output, err));
        if (purpose >= RS_RUN_PROBED) RS_TRY(rs_empty_trace_folder(&rig->scratch, err));
        rs_rewrites_forget(rig->rewrites);
        RS_TRY(rs_gpu_guard_begin_run(&rig->gpus, runner->role, err));
        begin_step(s, rig, runner, names[purpose]);
        status = run_command(s, purpose, wanted, output, err);
        if (status == RS_INTERRUPTED) break;
        RS_TRY(rs_gpu_guard_end_run(&again, &rig->gpus, err));
    }
    return status;
}

static rs_status run_once(rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_run_purpose purpose,
                          rs_text_list wanted, rs_error *err) {
    *out = (rs_outcome){0};
    rs_path output;
    step s;
    RS_TRY(rs_path_join(&output, rig->scratch.path.text, OUTPUT_FILE, err));
    RS_TRY(run_guarded(&s, rig, runner, purpose, wanted, output.text, err));
    rs_finished_run finished = {rig->flags, &rig->last, output.text, rig->rewrites};
    rs_status status = blame_step(&s, rs_read_run(&out->reading, &finished, err), err);
    if (status == RS_OK) status = rs_fill_environment(&out->reading.result, &rig->local_environment, &rig->gpus, err);
    if (status == RS_OK) status = blame_step(&s, rs_hide_secrets_in_result(&out->reading.result, err), err);
    if (status == RS_OK)
        snprintf(out->disturbed, sizeof out->disturbed, "%s",
                 rs_gpu_guard_judge_run(&rig->gpus, &out->reading.result).text);
    else
        rs_reading_free(&out->reading);
    return status;
}

rs_status rs_rig_run(rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_run_purpose purpose, rs_text_list wanted,
                     rs_error *err) {
    RS_TRY(run_once(out, rig, runner, purpose, wanted, err));
    if (rig->flags->time_command || rig->sides[runner->role].output_traced || !rs_rewrites_missed(rig->rewrites))
        return RS_OK;
    rs_outcome checked;
    rs_status status = run_once(&checked, rig, runner, RS_RUN_OUTPUT_CHECK, wanted, err);
    rs_reading_free(status == RS_OK ? &checked.reading : &out->reading);
    return status;
}
