/* rn50 bench: times cases, and writes a native result. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/progress.h"
#include "bench/commands/commands.h"
#include "bench/profile.h"
#include "bench/table.h"
#include "bench/timing.h"

typedef struct {
    rn_case_options cases;
    rn_session_options session;
    rn_schedule schedule;
    bool profile;
    const char *trace, *output;
    rn_format format;
} settings;

static const rs_option options[] = {
    {"steps", RS_OPTION_INT, offsetof(settings, schedule.steps), .min = 1, .max = RN_MAX_STEPS,
     .help = "timed steps; without it, enough for a steady median"},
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
    rs_result result;
    rs_text text;   /* for stdout */
    json_t *events; /* for --trace */
} benchmark;

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static rs_status profile_case(benchmark *b, rs_case *c, rs_error *err) {
    rn_profile profile;
    const rn_plan *plan = b->session.plan;
    RS_TRY(rn_profile_measure(&profile, &b->session, rs_case_value(c), err));
    RS_TRY(rn_profile_add_parts(c, &profile, plan, err));
    if (b->settings->profile && b->settings->format == RN_FORMAT_TABLE)
        rn_profile_write_table(&b->text, &profile, plan, c->name);
    if (!b->settings->trace) return RS_OK;
    return rn_profile_add_events(&b->events, &profile, plan, c->name, (int)b->result.n_cases, err);
}

/* A failure of the case itself goes into the result, so that the other cases still run. */
static rs_status run_case(benchmark *b, size_t index, rs_error *err) {
    const rn_case *wanted = &b->suite.cases[index];
    if (!rn_session_rank(&b->session)) rs_progress("%s (%zu of %zu)", wanted->name, index + 1, b->suite.count);
    rs_case *c;
    RS_TRY(rs_result_add_case(&c, &b->result, wanted->name, "ms", err));
    rn_schedule schedule = b->settings->schedule;
    schedule.cold = index == 0;
    rs_status status = rn_time_case(c, &b->session, wanted, b->suite.state, schedule, err);
    if (status == RS_OK && (b->settings->profile || b->settings->trace)) status = profile_case(b, c, err);
    if (status == RS_OK || status == RS_INTERRUPTED) return status;
    c->n_samples = 0;
    return rs_string_set(&c->error, err->message, err);
}

static rs_status write_result(benchmark *b, rs_error *err) {
    const settings *s = b->settings;
    json_t *json = NULL, *trace = NULL;
    rs_status status;
    RS_CHECK(rs_result_to_json(&json, &b->result, err));
    if (s->format == RN_FORMAT_JSON) {
        rs_json_write(&b->text, json);
    } else {
        rn_write_table(&b->text, &b->result);
    }
    RS_CHECK(rn_print(&b->text, err));
    if (s->output) RS_CHECK(rs_json_save(s->output, json, err));
    if (variable("RELSPEED_OUTPUT")) RS_CHECK(rs_json_save(variable("RELSPEED_OUTPUT"), json, err));
    if (s->trace && b->events) {
        RS_CHECK(rs_json_put(&trace, "traceEvents", json_incref(b->events), err));
        RS_CHECK(rs_json_save(s->trace, trace, err));
    }
done:
    json_decref(trace);
    json_decref(json);
    return status;
}

/* relspeed finds failed cases in the result; a failing exit would make it drop the sound ones too. */
static rs_status report_failures(const rs_result *result, rs_error *err) {
    const rs_case *first = NULL;
    size_t failed = 0;
    for (size_t i = 0; i < result->n_cases; i++)
        if (result->cases[i].error && !failed++) first = &result->cases[i];
    if (!first || (variable("RELSPEED_OUTPUT") && failed < result->n_cases)) return RS_OK;
    if (failed == 1) return rs_fail(err, RS_INVALID, "%s: %s", first->name, first->error);
    return rs_fail(err, RS_INVALID, "%zu cases failed, first %s: %s", failed, first->name, first->error);
}

static rs_status complete_settings(settings *s, const rs_args *args, rs_error *err) {
    if (rs_args_source(args, "steps") == RS_FROM_DEFAULT) s->schedule.steps = RN_AUTOMATIC;
    if (rs_args_source(args, "warmup") == RS_FROM_DEFAULT) s->schedule.warmup = RN_AUTOMATIC;
    const char *profile = variable("RELSPEED_PROFILE");
    if (profile && strcmp(profile, "0") != 0) s->profile = true;
    const char *paths[] = {s->output, s->trace, variable("RELSPEED_OUTPUT")};
    for (size_t i = 0; i < RS_COUNT(paths); i++)
        if (paths[i]) RS_TRY(rs_file_check_writable(paths[i], err));
    return RS_OK;
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code;
    settings *s = given;
    benchmark b = {.settings = s};
    rs_status status;
    RS_CHECK(complete_settings(s, args, err));
    RS_CHECK(rn_session_open(&b.session, &s->session, err));
    RS_CHECK(rn_suite_create(&b.suite, &s->cases, &b.session, err));
    RS_CHECK(rs_string_set(&b.result.label, "rn50", err));
    b.result.environment = json_incref(b.session.environment);
    for (size_t i = 0; i < b.suite.count; i++) RS_CHECK(run_case(&b, i, err));
    if (!rn_session_rank(&b.session)) RS_CHECK(write_result(&b, err));
    status = report_failures(&b.result, err);
done:
    json_decref(b.events);
    rs_text_free(&b.text);
    rs_result_free(&b.result);
    rn_suite_free(&b.suite);
    rn_session_close(&b.session);
    return status;
}

const rs_command rn_bench_command = {
    .name = "bench",
    .summary = "Time training and inference steps",
    .details = "Runs every combination of workload, batch, precision and world on seeded random data.",
    .examples = "rn50 bench --workload train,infer --batch 1,2,4,8,16 --precision tf32,bf16\n"
                "rn50 bench --config configs/quick.json --output result.json\n"
                "rn50 bench --workload infer --batch 1 --profile --trace trace.json",
    .settings_size = sizeof(settings),
    .groups = {{&rn_case_group, offsetof(settings, cases)},
               {&group, 0},
               {&rn_session_group, offsetof(settings, session)}},
    .run = run,
};
