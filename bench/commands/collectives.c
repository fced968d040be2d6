/* rn50 collectives: checks and times each collective by itself, and writes a native result. */
#include <limits.h>
#include <stdlib.h>

#include "base/progress.h"
#include "bench/cases.h"
#include "bench/commands/commands.h"
#include "bench/ranks.h"
#include "bench/sizes.h"
#include "bench/table.h"
#include "ddp/launch.h"
#include "ddp/trial.h"

/* In the order of rn_call_kind, and then MIXED. */
#define COLLECTIVES                                                                                                    \
    "all-reduce|all-gather|reduce-scatter|broadcast|reduce|gather|scatter|all-to-all|send-receive|barrier|mixed"
#define FIELD(name) offsetof(settings, name)

enum { MIXED = RN_CALL_KINDS, MAX_SAMPLES = 10000 };

typedef struct {
    rs_int_list collectives, types;
    rn_size_options sizes;
    int world;
    rn_trial trial;
    rn_format format;
    const char *output;
    rn_session_options session;
    rn_rank_options ranks;
} settings;

static const char *const type_names[] = {
    [RN_F32] = "fp32", [RN_BF16] = "bf16", [RN_F16] = "fp16", [RN_I32] = "int32", [RN_U8] = "uint8"};

static const rs_option options[] = {
    {"collective", RS_OPTION_CHOICES, FIELD(collectives), .choices = COLLECTIVES,
     .help = "without it, all; mixed is one group of several types and operations"},
    {"type", RS_OPTION_CHOICES, FIELD(types), .choices = "fp32|bf16|fp16|int32|uint8", .fallback = "fp32,bf16",
     .help = "of the elements"},
    {"world", RS_OPTION_INT, FIELD(world), .min = 2, .max = RN_MAX_RANKS, .fallback = "2", .help = "ranks"},
    {"steps", RS_OPTION_INT, FIELD(trial.samples), .min = 1, .max = MAX_SAMPLES, .fallback = "5", .help = "samples"},
    {"calls", RS_OPTION_INT, FIELD(trial.repeats), .min = 1, .max = INT_MAX, .fallback = "10",
     .help = "calls in a row, whose mean is a sample"},
    {"warmup", RS_OPTION_INT, FIELD(trial.warmup), .max = INT_MAX, .fallback = "2",
     .help = "untimed calls after the checked one"},
    RN_DEVICE_OPTION(FIELD(session.device)),
    RN_FORMAT_OPTION(FIELD(format)),
    {"output", RS_OPTION_TEXT, FIELD(output), "FILE", .help = "also save the result as JSON"},
};
static const rs_option_group group = RS_OPTION_GROUP("Collectives", options);

typedef struct {
    const settings *settings;
    rn_sizes sizes;
    rn_session session;
    rs_result result;
    int failed;
} survey;

typedef struct {
    char name[RN_NAME_BYTES];
    const char *collective, *type; /* the type is NULL for a barrier and a mixed group */
    rn_trial trial;
} collective_case;

/* What crashed NCCL 2.10.3: neighbours in one group that differ in type, in operation and in kind. */
static void mix_calls(rn_trial *trial, size_t bytes, int ranks) {
    static const rn_call mixture[] = {
        {RN_CALL_ALL_REDUCE, .dtype = RN_F32},
        {RN_CALL_ALL_REDUCE, .dtype = RN_F16},
        {RN_CALL_ALL_REDUCE, .dtype = RN_F16, .reduction = RN_MAXIMUM},
        {RN_CALL_ALL_REDUCE, .dtype = RN_BF16},
        {RN_CALL_BROADCAST, .dtype = RN_I32},
    };
    trial->n_calls = RS_COUNT(mixture);
    for (int i = 0; i < trial->n_calls; i++) {
        trial->calls[i] = rn_trial_call(mixture[i].kind, mixture[i].dtype, bytes, ranks);
        trial->calls[i].reduction = mixture[i].reduction;
    }
}

static collective_case make_case(const settings *s, int collective, rn_dtype dtype, size_t bytes, int ranks) {
    collective_case c = {.collective = "mixed", .trial = s->trial};
    if (collective == MIXED) {
        mix_calls(&c.trial, bytes, ranks);
    } else {
        c.collective = rn_call_shape_of(collective)->name;
        c.trial.calls[c.trial.n_calls++] = rn_trial_call(collective, dtype, bytes, ranks);
    }
    if (collective < RN_CALL_BARRIER) c.type = type_names[dtype];
    char type[16] = "", size[24] = "";
    if (c.type) snprintf(type, sizeof type, "/%s", c.type);
    if (collective != RN_CALL_BARRIER) snprintf(size, sizeof size, "/%zuB", bytes);
    snprintf(c.name, sizeof c.name, "%s%s%s/ddp%d", c.collective, type, size, ranks);
    return c;
}

static rs_status record(rs_case *out, const collective_case *c, const rn_job *job, rs_error *err) {
    double bytes = 0, bus_bytes = 0, us = rs_case_value(out);
    for (const rn_call *call = c->trial.calls; call < c->trial.calls + c->trial.n_calls; call++) {
        bytes += (double)rn_trial_bytes(call, job->size);
        bus_bytes += (double)rn_trial_bytes(call, job->size) * rn_bus_factor(call->kind, job->size);
    }
    out->settings = json_pack("{ss ss* sI si}", "collective", c->collective, "type", c->type, "bytes",
                              (json_int_t)bytes, "world", job->size);
    if (!out->settings) return rs_fail_memory(err);
    if (job->shared_gpu) RS_TRY(rs_json_put(&out->settings, "shared_gpu", json_true(), err));
    if (out->error) return RS_OK;
    RS_TRY(rs_json_put(&out->metrics, "algbw_gb_s", rs_json_number(bytes / us / 1e3), err));
    return rs_json_put(&out->metrics, "busbw_gb_s", rs_json_number(bus_bytes / us / 1e3), err);
}

static rs_status print_row(const survey *v, const rs_case *c, rs_error *err) {
    rs_text text = {0};
    if (v->result.n_cases == 1) {
        rn_write_hardware(&text, v->result.environment);
        rs_text_addf(&text, "%-40s %12s %11s %11s  %s\n", "case", "median us", "algbw GB/s", "busbw GB/s", "check");
    }
    if (c->error)
        rs_text_addf(&text, "%-40s FAILED: %s\n", c->name, c->error);
    else
        rs_text_addf(&text, "%-40s %12.1f %11.3f %11.3f  ok%s\n", c->name, rs_case_value(c),
                     rs_json_get_number(c->metrics, "algbw_gb_s"), rs_json_get_number(c->metrics, "busbw_gb_s"),
                     v->session.job->shared_gpu ? "  shared GPU" : "");
    return rn_print(&text, err);
}

static rs_status run_case(survey *v, const collective_case *c, rs_error *err) {
    if (!rn_case_is_wanted(c->name) || rs_result_find(&v->result, c->name)) return RS_OK;
    rn_job *job = v->session.job;
    double us[MAX_SAMPLES], wrong;
    rs_case *out;
    RS_TRY(rn_trial_run(us, &wrong, job, &c->trial, err));
    RS_TRY(rs_result_add_case(&out, &v->result, c->name, "us", err));
    v->failed += wrong > 0;
    if (wrong > 0) RS_TRY(rs_string_format(&out->error, err, "wrong elements on one rank: %.0f", wrong));
    for (int i = 0; !out->error && i < c->trial.samples; i++) RS_TRY(rs_case_add_sample(out, us[i], err));
    RS_TRY(record(out, c, job, err));
    return job->rank == 0 && v->settings->format == RN_FORMAT_TABLE ? print_row(v, out, err) : RS_OK;
}

static rs_status run_cases(survey *v, rs_error *err) {
    const settings *s = v->settings;
    size_t collectives = s->collectives.count ? s->collectives.count : MIXED + 1;
    for (size_t i = 0; i < collectives * s->types.count * v->sizes.count; i++) {
        size_t size = i % v->sizes.count, type = i / v->sizes.count % s->types.count;
        size_t collective = i / v->sizes.count / s->types.count;
        collective_case c = make_case(s, s->collectives.count ? s->collectives.items[collective] : (int)collective,
                                      s->types.items[type], v->sizes.bytes[size], v->session.job->size);
        RS_TRY(run_case(v, &c, err));
    }
    return RS_OK;
}

static rs_status work_as_rank(survey *v, rs_error *err) {
    const settings *s = v->settings;
    bool first = v->session.job->rank == 0;
    if (first) RS_TRY(rn_check_result_files(s->output, NULL, err));
    RS_TRY(rs_string_set(&v->result.label, "rn50", err));
    v->result.environment = json_incref(v->session.environment);
    RS_TRY(run_cases(v, err));
    if (!first) return RS_OK;
    RS_TRY(rn_deliver_result(&(rs_text){0}, &v->result, s->format, s->output, err));
    if (!rn_launch_is_rank()) return RS_OK;
    json_t *answer = json_pack("{si}", "failed", v->failed);
    rs_status status = answer ? rn_launch_answer(answer, err) : rs_fail_memory(err);
    json_decref(answer);
    return status;
}

static rs_status start_ranks(survey *v, rs_error *err) {
    json_t *answer = NULL;
    RS_TRY(rn_job_check_node(v->session.backend, v->settings->world, &v->settings->ranks.job, err));
    RS_TRY(rn_ranks_launch(&answer, &v->session, v->settings->world, RN_END_RANKS, err));
    v->failed = (int)json_integer_value(json_object_get(answer, "failed"));
    json_decref(answer);
    return RS_OK;
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    const settings *s = given;
    survey v = {.settings = s};
    rs_status status;
    RS_CHECK(rn_sizes_list(&v.sizes, &s->sizes, args, err));
    RS_CHECK(rn_session_open(&v.session, &s->session, err));
    RS_CHECK(rn_ranks_join(&v.session, &s->ranks, &rn_collectives_command, s, err));
    RS_CHECK(rn_ranks_check_world(&v.session, args, &s->world, 1, err));
    status = v.session.job ? work_as_rank(&v, err) : start_ranks(&v, err);
    if (v.failed && !rn_launch_is_rank()) *exit_code = RN_EXIT_WRONG;
done:
    status = rn_session_leave_job(&v.session, status, err);
    rs_result_free(&v.result);
    rn_session_close(&v.session);
    return status;
}

const rs_command rn_collectives_command = {
    .name = "collectives",
    .summary = "Check and time each collective",
    .details = "Checks every element that each rank receives, then times the call. Exits with 1 if any is wrong.",
    .examples = "rn50 collectives --world 2\n"
                "mpirun -n 8 rn50 collectives --collective all-reduce --type bf16 --min-bytes 8 --max-bytes 128M",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0}, {&rn_size_group, FIELD(sizes)}, {&rn_rank_group, FIELD(ranks)}},
    .run = run,
};
