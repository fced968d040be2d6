/* rn50 bench: times cases, and writes a native result. */
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "bench/commands/commands.h"
#include "bench/delegate.h"
#include "bench/profile.h"
#include "bench/ranks.h"
#include "bench/table.h"
#include "bench/timing.h"
#include "ddp/launch.h"

/* These keep a result, however long the run, well within what relspeed reads. */
enum { MAX_CASE_SAMPLES = 100000, MAX_RUN_SAMPLES = 4000000 };

typedef struct {
    rn_case_options cases;
    rn_session_options session;
    rn_rank_options ranks;
    rn_sharing_options sharing;
    rn_schedule schedule;
    bool profile;
    const char *trace, *output;
    rn_format format;
} settings;

static const rs_option options[] = {
    {"steps", RS_OPTION_INT, offsetof(settings, schedule.steps), .min = 1, .max = RN_MAX_STEPS,
     .help = "timed steps; without it, enough for a steady median"},
    {"duration", RS_OPTION_SECONDS, offsetof(settings, schedule.duration_s), .min = 0.01, .max = 4 * 3600,
     .help = "in place of --steps: time each case for this long, and show how its speed held up"},
    {"warmup", RS_OPTION_INT, offsetof(settings, schedule.warmup), .max = RN_MAX_STEPS,
     .help = "untimed steps after the first; without it, enough to reach full clocks"},
    {"profile", RS_OPTION_FLAG, offsetof(settings, profile),
     .help = "also trace each case, and give the time by layer"},
    {"trace", RS_OPTION_TEXT, offsetof(settings, trace), "FILE", .help = "write one step of each case for Perfetto"},
    RN_FORMAT_OPTION(offsetof(settings, format)),
    {"output", RS_OPTION_TEXT, offsetof(settings, output), "FILE", .help = "also save the result as JSON"},
};
static const rs_option_group group = RS_OPTION_GROUP("Timing", options);

typedef struct {
    const settings *settings;
    rn_session session;
    rn_suite suite;
    rn_findings found;
    size_t timed; /* cases so far, by this process */
} benchmark;

/* One pass over the cases. `c` is the entry in the result for the suite's case `index`. */
typedef rs_status case_pass(benchmark *b, rs_case *c, size_t index, rs_error *err);

static rs_status time_case(benchmark *b, rs_case *c, size_t index, rs_error *err) {
    const rn_case *wanted = &b->suite.cases[index];
    rn_schedule schedule = b->settings->schedule;
    schedule.cold = b->timed++ == 0;
    size_t share = MAX_RUN_SAMPLES / b->suite.count;
    schedule.max_samples = share < MAX_CASE_SAMPLES ? share : MAX_CASE_SAMPLES;
    RS_TRY(rn_time_case(c, &b->session, wanted, schedule, err));
    return b->session.job ? rn_time_exposed_communication(c, &b->session, wanted, schedule, err) : RS_OK;
}

static rs_status report_profile(benchmark *b, rs_case *c, size_t index, const rn_profile *profile, rs_error *err) {
    const rn_plan *plan = b->session.plan;
    RS_TRY(rn_profile_add_parts(c, profile, plan, err));
    if (b->settings->profile && b->settings->format == RN_FORMAT_TABLE)
        rn_profile_write_table(&b->found.text, profile, plan, c->name);
    if (!b->settings->trace) return RS_OK;
    return rn_profile_add_events(&b->found.events, profile, plan, c->name, (int)index + 1, err);
}

static rs_status profile_case(benchmark *b, rs_case *c, size_t index, rs_error *err) {
    RS_TRY(rn_warm_case(&b->session, &b->suite.cases[index], b->settings->schedule, err));
    rn_profile profile = {0};
    rs_status status = rn_profile_measure(&profile, &b->session, rs_case_value(c), err);
    if (status == RS_OK) status = report_profile(b, c, index, &profile, err);
    rn_profile_free(&profile);
    return status;
}

/* A failure of the case itself goes into the result, so that the other cases still run; but it ends a job of ranks. */
static rs_status run_case(benchmark *b, case_pass *pass, size_t index, rs_error *err) {
    rs_case *c = rs_result_find(&b->found.result, b->suite.cases[index].name);
    if (c->error) return RS_OK;
    if (!rn_session_rank(&b->session))
        rs_progress("%s%s (%zu of %zu)", pass == profile_case ? "tracing " : "", c->name, index + 1, b->suite.count);
    rs_status status = pass(b, c, index, err);
    if (status == RS_OK || status == RS_INTERRUPTED || b->session.job) return status;
    c->n_samples = 0;
    return rs_string_set(&c->error, err->message, err);
}

static int ranks_of(const benchmark *b, size_t index) {
    return rn_sharing_ranks(&b->suite.cases[index].config.sharing);
}

/* Ranks go first, while this process holds nothing on their GPUs. */
static rs_status delegate_cases(benchmark *b, rs_error *err) {
    int most = 0, latest = 0;
    for (size_t i = 0; i < b->suite.count; i++) most = ranks_of(b, i) > most ? ranks_of(b, i) : most;
    if (most) RS_TRY(rn_job_check_node(b->session.backend, most, &b->settings->ranks.job, err));
    for (size_t i = 0; i < b->suite.count; i++) {
        if (!ranks_of(b, i) || ranks_of(b, i) == latest) continue;
        latest = ranks_of(b, i);
        RS_TRY(rn_delegate(&b->found, &b->session, &b->suite, latest, err));
    }
    return RS_OK;
}

static rs_status run_pass(benchmark *b, case_pass *pass, rs_error *err) {
    int ranks = b->session.job ? b->session.job->size : 0;
    for (size_t i = 0; i < b->suite.count; i++)
        if (ranks_of(b, i) == ranks) RS_TRY(run_case(b, pass, i, err));
    return RS_OK;
}

/* A rank takes only the cases of its job's size. All are timed before any is traced, because CUPTI slows every launch
 * once it has been loaded. */
static rs_status run_cases(benchmark *b, rs_error *err) {
    const rn_job *job = b->session.job;
    rs_case *added;
    for (size_t i = 0; i < b->suite.count; i++)
        if (!job || ranks_of(b, i) == job->size)
            RS_TRY(rs_result_add_case(&added, &b->found.result, b->suite.cases[i].name, "ms", err));
    if (!job) RS_TRY(delegate_cases(b, err));
    RS_TRY(run_pass(b, time_case, err));
    return b->settings->profile || b->settings->trace ? run_pass(b, profile_case, err) : RS_OK;
}

static rs_status write_result(rn_findings *found, const settings *s, rs_error *err) {
    if (rn_launch_is_rank()) return rn_delegate_answer(found, err);
    if (s->format == RN_FORMAT_TABLE) rn_write_table(&found->text, &found->result);
    RS_TRY(rn_deliver_result(&found->text, &found->result, s->format, s->output, err));
    if (!s->trace || !found->events) return RS_OK;
    json_t *trace = json_pack("{sO}", "traceEvents", found->events);
    rs_status status = trace ? rs_json_save(s->trace, trace, err) : rs_fail_memory(err);
    json_decref(trace);
    return status;
}

/* relspeed finds failed cases in the result; a failing exit would make it drop the sound ones too. */
static rs_status report_failures(const rs_result *result, rs_error *err) {
    const rs_case *first = NULL;
    size_t failed = 0;
    for (size_t i = 0; i < result->n_cases; i++)
        if (result->cases[i].error && !failed++) first = &result->cases[i];
    if (!first || (rn_requested_output() && failed < result->n_cases)) return RS_OK;
    if (failed == 1) return rs_fail(err, RS_INVALID, "%s: %s", first->name, first->error);
    return rs_fail(err, RS_INVALID, "%zu cases failed, first %s: %s", failed, first->name, first->error);
}

static rs_status complete_settings(settings *s, const rs_args *args, rs_error *err) {
    if (s->schedule.duration_s && rs_args_source(args, "steps") == rs_args_source(args, "duration"))
        return rs_fail(err, RS_INVALID, "--steps and --duration both say how long a case is timed; give one of them");
    if (rs_args_source(args, "steps") == RS_FROM_FLAG) s->schedule.duration_s = 0; /* a suite's */
    if (rs_args_source(args, "steps") == RS_FROM_DEFAULT) s->schedule.steps = RN_AUTOMATIC;
    if (rs_args_source(args, "warmup") == RS_FROM_DEFAULT) s->schedule.warmup = RN_AUTOMATIC;
    const char *profile = getenv("RELSPEED_PROFILE");
    if (profile && *profile && strcmp(profile, "0") != 0) s->profile = true;
    return RS_OK;
}

static rs_status open_session(rn_session *session, settings *s, const rs_args *args, rs_error *err) {
    RS_TRY(rn_ranks_set_sharing(session, &s->sharing, args, err));
    RS_TRY(rn_session_open(session, &s->session, err));
    RS_TRY(rn_ranks_join(session, &s->ranks, &rn_bench_command, s, err));
    RS_TRY(rn_ranks_check_world(session, args, s->cases.worlds.items, s->cases.worlds.count, err));
    if (session->job && rs_args_source(args, "world") == RS_FROM_DEFAULT) s->cases.worlds.items[0] = session->job->size;
    return rn_session_rank(session) ? RS_OK : rn_check_result_files(s->output, s->trace, err);
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code;
    settings *s = given;
    benchmark b = {.settings = s};
    rs_status status;
    RS_CHECK(complete_settings(s, args, err));
    RS_CHECK(open_session(&b.session, s, args, err));
    RS_CHECK(rn_suite_create(&b.suite, &s->cases, &b.session, err));
    RS_CHECK(rs_string_set(&b.found.result.label, "rn50", err));
    b.found.result.environment = json_incref(b.session.environment);
    RS_CHECK(run_cases(&b, err));
    if (!rn_session_rank(&b.session)) RS_CHECK(write_result(&b.found, s, err));
    status = report_failures(&b.found.result, err);
done:
    status = rn_session_leave_job(&b.session, status, err);
    json_decref(b.found.events);
    rs_text_free(&b.found.text);
    rs_result_free(&b.found.result);
    rn_suite_free(&b.suite);
    rn_session_close(&b.session);
    return status;
}

const rs_command rn_bench_command = {
    .name = "bench",
    .summary = "Time training and inference steps",
    .details = "Runs every combination of model, workload, batch, precision and world on seeded random data.",
    .examples = "rn50 bench --workload train,infer --batch 1,2,4,8,16 --precision tf32,bf16\n"
                "rn50 bench --config configs/quick.json --output result.json\n"
                "rn50 bench --workload infer --batch 16 --duration 5m\n"
                "rn50 bench --workload infer --batch 1 --profile --trace trace.json",
    .settings_size = sizeof(settings),
    .groups = {{&rn_case_group, offsetof(settings, cases)},
               {&group, 0},
               {&rn_session_group, offsetof(settings, session)},
               {&rn_sharing_group, offsetof(settings, sharing)},
               {&rn_rank_group, offsetof(settings, ranks)}},
    .run = run,
};
