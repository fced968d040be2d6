#include "reporter/measure/rig.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/file.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "reporter/measure/gpu_watch.h"
#include "reporter/measure/variables.h"

#define CACHE_COPY "rn50-cache"
#define OUTPUT_FILE "result.json"

/* One command being run. */
typedef struct {
    rs_rig *rig;
    const rs_runner *runner;
    char name[64]; /* "the head's build" */
    rs_variables variables;
    rs_gpu_watch *watch;
    double start_s;
} step;

static rs_status copy_tuning_cache(const rs_rig *rig, rs_error *err) {
    rs_path original, copy;
    bool exists = rs_path_of_tuning_cache(&original, err) == RS_OK && access(original.text, F_OK) == 0;
    RS_TRY(rs_path_join(&copy, rig->scratch.text, CACHE_COPY, err));
    return exists ? rs_path_copy(copy.text, original.text, err) : rs_make_folders(copy.text, err);
}

rs_status rs_rig_open(rs_rig *rig, const rs_runner_flags *flags, rs_error *err) {
    *rig = (rs_rig){.flags = flags};
    rs_interrupt_catch();
    RS_TRY(rs_gpu_lease_plan(&rig->lease, flags->gpus, err));
    RS_TRY(rs_path_make_scratch(&rig->scratch, err));
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        rs_path folder;
        RS_TRY(rs_path_join(&folder, rig->scratch.text, rs_role_name(role), err));
        RS_TRY(rs_make_folders(folder.text, err));
    }
    return flags->private_cache ? copy_tuning_cache(rig, err) : RS_OK;
}

void rs_rig_close(rs_rig *rig) {
    rs_progress_clear();
    rs_gpu_lease_release(&rig->lease);
    rs_error left;
    if (rig->scratch.text[0] && rs_path_remove(rig->scratch.text, &left) != RS_OK) rs_note("%s", left.message);
    json_decref(rig->local_environment);
    free(rig->last.output);
}

rs_status rs_rig_take_gpus(rs_rig *rig, rs_error *err) {
    rig->last.tail[0] = '\0';
    return rs_gpu_lease_take(&rig->lease, rig->flags->gpu_wait_s, !rig->flags->keep_disturbed, err);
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
    if (runner->folder) rs_variables_add(&s->variables, "PWD=%s", runner->folder);
    if (runner->commit) rs_variables_add(&s->variables, "RELSPEED_COMMIT=%s", runner->commit);
    if (rig->flags->private_cache) rs_variables_add(&s->variables, "RN50_CACHE=%s/" CACHE_COPY, rig->scratch.text);
    rs_variables_add_gpus(&s->variables, &rig->lease);
}

/* A build is not told its side: it may be reused for another. */
static void tell_side(step *s) {
    const char *side = rs_role_name(s->runner->role);
    rs_variables_add(&s->variables, "RELSPEED_SIDE=%s", side);
    rs_variables_add(&s->variables, "RELSPEED_DIR=%s/%s", s->rig->scratch.text, side);
}

static void show_progress(const step *s) {
    if (s->rig->flags->verbose) return;
    rs_progress("%s%s, %s", s->rig->progress, s->name, rs_duration(rs_now_s() - s->start_s).text);
}

static void tick(void *context) {
    step *s = context;
    if (s->watch) rs_gpu_watch_tick(s->watch);
    show_progress(s);
}

static rs_status blame_step(const step *s, rs_status status, rs_error *err) {
    if (status == RS_OK || status == RS_INTERRUPTED) return status;
    return rs_fail(err, status, "%s %s", s->name, err->message);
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
    rs_status status = s->variables.failed ? rs_fail_memory(err) : rs_process_run(&rig->last, &spec, err);
    rs_variables_free(&s->variables);
    if (status == RS_TIMEOUT)
        rs_error_set(err, "did not end within %g s (%s), and was stopped", spec.timeout_s, timeout_flag);
    else if (status != RS_OK && status != RS_INTERRUPTED)
        rs_error_prefix(err, "failed");
    else if (status == RS_OK)
        status =
            rs_process_check(&(rs_process_result){.exit_code = rig->last.exit_code, .signal = rig->last.signal}, err);
    return blame_step(s, status, err);
}

rs_status rs_rig_build(rs_rig *rig, const rs_runner *runner, const rs_build_flags *build, rs_error *err) {
    if (!build->build) return RS_OK;
    step s;
    begin_step(&s, rig, runner, "build");
    rs_process_spec spec = {.shell = build->build, .output = RS_OUTPUT_TAIL, .timeout_s = build->build_timeout_s};
    return finish_step(&s, spec, "--build-timeout", err);
}

rs_status rs_rig_prepare(rs_rig *rig, const rs_runner *runner, rs_error *err) {
    if (!rig->flags->prepare) return RS_OK;
    step s;
    begin_step(&s, rig, runner, "preparation");
    tell_side(&s);
    rs_process_spec spec = {.shell = rig->flags->prepare, .output = RS_OUTPUT_TAIL, .timeout_s = rig->flags->timeout_s};
    return finish_step(&s, spec, "--timeout", err);
}

static rs_status read_wall_time(rs_reading *reading, const rs_rig *rig, rs_error *err) {
    rs_case *whole;
    reading->format = "wall time";
    RS_TRY(rs_result_add_case(&whole, &reading->result, "command", "ms", err));
    return rs_case_add_sample(whole, rig->last.wall_s * 1e3, err);
}

static rs_status read_result(rs_reading *reading, rs_rig *rig, const char *output_path, rs_error *err) {
    if (rig->flags->time_command) return read_wall_time(reading, rig, err);
    struct stat info;
    bool wrote_file = stat(output_path, &info) == 0 && info.st_size > 0;
    if (wrote_file) {
        RS_TRY(rs_string_set(&rig->last.output, NULL, err));
        RS_TRY(rs_file_read(&rig->last.output, &rig->last.output_size, output_path, RS_MAX_TEXT_BYTES, err));
    }
    rs_status status = rs_read_bytes(reading, rig->last.output, rig->last.output_size, err);
    if (status == RS_OK) return RS_OK;
    return rs_fail(err, status, "gave no usable result %s: %s%s", wrote_file ? "in $RELSPEED_OUTPUT" : "on stdout",
                   err->message, status == RS_UNSUPPORTED ? "; to time the command whole, add --time-command" : "");
}

static rs_status fill_environment(rs_result *result, rs_rig *rig, rs_error *err) {
    if (json_object_size(result->environment) > 0) {
        rs_host_describe_gpus(result->environment, rig->lease.gpus, rig->lease.count);
        return RS_OK;
    }
    if (!rig->local_environment) {
        rs_gpu visible[RS_MAX_GPUS];
        rig->local_environment = json_object();
        if (rig->lease.count)
            rs_host_describe_gpus(rig->local_environment, rig->lease.gpus, rig->lease.count);
        else
            rs_host_describe_gpus(rig->local_environment, visible, rs_gpu_list(visible));
        rs_host_describe(rig->local_environment);
    }
    json_decref(result->environment);
    result->environment = json_incref(rig->local_environment);
    return result->environment ? RS_OK : rs_fail_memory(err);
}

/* Leaves `out->disturbed` alone if `health` gives no cause. */
static void judge_health(rs_outcome *out, const json_t *health) {
    char gpu[32] = "the GPU", clocks[64] = "";
    double index = rs_json_get_number(health, "gpu"), others = rs_json_get_number(health, "other_processes");
    double mhz = rs_json_get_number(health, "sm_mhz"), nominal_mhz = rs_json_get_number(health, "nominal_sm_mhz");
    const char *throttle = rs_json_get_string(health, "throttled");
    if (index >= 0) snprintf(gpu, sizeof gpu, "GPU %.0f", index);
    if (mhz > 0 && nominal_mhz > 0) snprintf(clocks, sizeof clocks, ", %.0f of %.0f MHz", mhz, nominal_mhz);
    if (others > 0)
        snprintf(out->disturbed, sizeof out->disturbed, "%s is busy: %.0f other %s ran on it", gpu, others,
                 others > 1 ? "processes" : "process");
    else if (throttle && *throttle)
        snprintf(out->disturbed, sizeof out->disturbed, "%s was throttled (%.100s%s)", gpu, throttle, clocks);
}

static void note_health(rs_outcome *out, const rs_rig *rig, const rs_gpu_watch *watch) {
    json_t *watched = rs_gpu_watch_health(watch);
    const rs_result *result = &out->reading.result;
    for (rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        judge_health(out, c->health);
        if (!c->health) c->health = json_incref(watched);
    }
    judge_health(out, watched);
    json_decref(watched);
    if (rig->flags->keep_disturbed) out->disturbed[0] = '\0';
}

rs_status rs_rig_run(rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_run_purpose purpose, rs_text_list wanted,
                     rs_error *err) {
    static const char *const names[] = {
        [RS_RUN_TIMED] = "run", [RS_RUN_WARMUP] = "warm-up run", [RS_RUN_PROFILE] = "profiling run"};
    *out = (rs_outcome){0};
    rs_path output;
    RS_TRY(rs_path_join(&output, rig->scratch.text, OUTPUT_FILE, err));
    RS_TRY(rs_path_remove(output.text, err));
    step s;
    begin_step(&s, rig, runner, names[purpose]);
    tell_side(&s);
    rs_variables_add(&s.variables, "RELSPEED_OUTPUT=%s", output.text);
    rs_variables_add_cases(&s.variables, wanted);
    /* With a decimal comma, printf would turn the samples [7.48] into [7,48], which is valid JSON too. */
    if (!rig->flags->time_command) rs_variables_add(&s.variables, "LC_NUMERIC=C");
    if (purpose == RS_RUN_PROFILE) rs_variables_add(&s.variables, "RELSPEED_PROFILE=1");
    rs_gpu_watch watch;
    rs_gpu_watch_begin(&watch, &rig->lease);
    s.watch = &watch;
    rs_process_spec spec = {.shell = runner->command,
                            .output = rig->flags->time_command ? RS_OUTPUT_TAIL : RS_OUTPUT_CAPTURE,
                            .timeout_s = rig->flags->timeout_s};
    RS_TRY(finish_step(&s, spec, "--timeout", err));
    rs_gpu_watch_end(&watch);
    rs_status status = blame_step(&s, read_result(&out->reading, rig, output.text, err), err);
    if (status == RS_OK) status = fill_environment(&out->reading.result, rig, err);
    if (status == RS_OK)
        note_health(out, rig, &watch);
    else
        rs_reading_free(&out->reading);
    return status;
}
