#include "reporter/measure/tracing.h"

#include <string.h>

#include "reporter/judge/measures.h"
#include "reporter/measure/injection.h"
#include "reporter/measure/names.h"
#include "reporter/trace/profile.h"

typedef struct {
    rs_result *profile;
    rs_outcome *out;
    rs_rig *rig;
    const rs_runner *runner;
    rs_names cases; /* all that are wanted */
    size_t at_once; /* how many of them the next run is asked for */
} tracing;

static bool is_asked_for(rs_text_list wanted, const char *name) {
    for (size_t i = 0; i < wanted.count; i++)
        if (strcmp(wanted.items[i], name) == 0) return true;
    return !wanted.count;
}

static bool is_pending(const tracing *t, const char *name) {
    return json_object_get(t->cases.owner, name) && !rs_result_find(t->profile, name);
}

static rs_status list_pending(rs_names *names, const tracing *t, size_t most, rs_error *err) {
    for (size_t i = 0; i < t->cases.list.count && names->list.count < most; i++)
        if (is_pending(t, t->cases.list.items[i])) RS_TRY(rs_names_add(names, t->cases.list.items[i], err));
    return RS_OK;
}

/* A case is settled by its marks, or once asking for fewer cases would show no more. */
static rs_status list_settled(rs_names *settled, const tracing *t, const rs_trace *trace, const rs_result *reported,
                              rs_text_list asked, rs_error *err) {
    bool is_last_try = asked.count == 1 || reported->n_cases == 1 || rs_trace_problem(trace);
    for (size_t i = 0; i < t->cases.list.count; i++) {
        const char *name = t->cases.list.items[i];
        bool ran = rs_result_find(reported, name);
        if (is_pending(t, name) && (ran ? is_last_try || rs_trace_names_case(trace, name) : is_asked_for(asked, name)))
            RS_TRY(rs_names_add(settled, name, err));
    }
    return RS_OK;
}

/* The first run's result stands for all, and later ones add the cases that it lacks. */
static rs_status keep_reported(rs_outcome *out, rs_outcome *run, rs_error *err) {
    if (run->disturbed[0]) memcpy(out->disturbed, run->disturbed, sizeof out->disturbed);
    if (!out->reading.format) {
        out->reading = run->reading;
        run->reading = (rs_reading){0};
    }
    rs_result *kept = &out->reading.result, *more = &run->reading.result;
    for (size_t i = 0; i < more->n_cases; i++)
        if (!rs_result_find(kept, more->cases[i].name)) RS_TRY(rs_result_take_case(kept, &more->cases[i], err));
    return RS_OK;
}

static rs_status trace_once(tracing *t, rs_text_list asked, rs_error *err) {
    rs_outcome run;
    RS_TRY(rs_rig_run(&run, t->rig, t->runner, RS_RUN_TRACED, asked, err));
    const rs_result *reported = &run.reading.result;
    rs_trace trace = {0};
    rs_names settled = {0};
    rs_status status;
    RS_CHECK(rs_load_trace_folder(&trace, &t->rig->scratch, err));
    for (size_t i = 0; !asked.count && i < reported->n_cases; i++)
        RS_CHECK(rs_names_add(&t->cases, reported->cases[i].name, err));
    RS_CHECK(list_settled(&settled, t, &trace, reported, asked, err));
    RS_CHECK(rs_trace_profile(t->profile, &trace, reported, settled.list, err));
    /* Of a long run only the end is kept, so ask for no more cases than have just fitted. */
    if (settled.list.count < (asked.count ? asked.count : reported->n_cases))
        t->at_once = settled.list.count ? settled.list.count : 1;
    RS_CHECK(keep_reported(t->out, &run, err));
done:
    rs_names_free(&settled);
    rs_trace_free(&trace);
    rs_reading_free(&run.reading);
    return status;
}

static rs_status trace_all(tracing *t, rs_text_list wanted, rs_error *err) {
    rs_path tracer;
    RS_TRY(rs_find_tracer(&tracer, err));
    for (size_t i = 0; i < wanted.count; i++) RS_TRY(rs_names_add(&t->cases, wanted.items[i], err));
    if (!wanted.count) RS_TRY(trace_once(t, wanted, err));
    rs_status status = RS_OK;
    for (size_t n_asked = 1; status == RS_OK && n_asked;) {
        rs_names asked = {0};
        status = list_pending(&asked, t, t->at_once, err);
        n_asked = asked.list.count;
        if (status == RS_OK && n_asked) status = trace_once(t, asked.list, err);
        rs_names_free(&asked);
    }
    return status;
}

rs_status rs_rig_trace(rs_result *profile, rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_text_list wanted,
                       rs_error *err) {
    tracing t = {profile, out, rig, runner, .at_once = SIZE_MAX};
    rs_status status = trace_all(&t, wanted, err);
    rs_names_free(&t.cases);
    return status;
}

bool rs_rig_used_cuda(const rs_rig *rig) {
    rs_trace trace = {0};
    rs_error ignored;
    bool used = rs_load_trace_folder(&trace, &rig->scratch, &ignored) != RS_OK || rs_trace_uses_cuda(&trace);
    rs_trace_free(&trace);
    return used;
}

static bool wants_gpu_time(const rs_rules *rules, const char *name) {
    return rs_rules_limits(rules, name).measure == RS_MEASURE_GPU;
}

static bool wants_gpu_time_alone(const rs_rules *rules, rs_text_list wanted) {
    for (size_t i = 0; i < wanted.count; i++)
        if (!wants_gpu_time(rules, wanted.items[i])) return false;
    return wanted.count || !(rs_rules_use(rules, RS_MEASURE_RUNNER) || rs_rules_use(rules, RS_MEASURE_CPU));
}

/* Leaves the cases that were traced. A runner may have reported others, whose times must not count. */
static rs_status measure_traced(rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_text_list wanted,
                                rs_error *err) {
    rs_result profile = {0}, kept = {0}, *result = &out->reading.result;
    rs_status status;
    RS_CHECK(rs_rig_trace(&profile, out, rig, runner, wanted, err));
    for (rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        const rs_case *traced = rs_result_find(&profile, c->name);
        if (traced && !c->error) RS_CHECK(rs_case_take_trace(c, traced, false, err));
        if (traced) RS_CHECK(rs_result_take_case(&kept, c, err));
    }
    kept.label = result->label;
    kept.environment = json_incref(result->environment);
    kept.notes = json_incref(result->notes);
    result->label = NULL;
    rs_result_free(result);
    *result = kept;
    kept = (rs_result){0};
done:
    rs_result_free(&kept);
    rs_result_free(&profile);
    return status;
}

/* Traces the cases of an untraced run that need it. */
static rs_status add_gpu_times(rs_outcome *out, rs_rig *rig, const rs_runner *runner, const rs_rules *rules,
                               rs_text_list wanted, bool every_case, rs_error *err) {
    rs_result profile = {0}, *result = &out->reading.result;
    rs_outcome traced = {0};
    rs_names names = {0};
    rs_status status = RS_OK;
    for (const rs_case *c = result->cases; c < result->cases + result->n_cases; c++)
        if (!c->error && is_asked_for(wanted, c->name) && (every_case || wants_gpu_time(rules, c->name)))
            RS_CHECK(rs_names_add(&names, c->name, err));
    if (names.list.count) status = rs_rig_trace(&profile, &traced, rig, runner, names.list, err);
    if (every_case && status != RS_OK && status != RS_INTERRUPTED) /* the other measures are still worth knowing */
        status = rs_profile_give_up(&profile, names.list, err->message, err);
    RS_CHECK(status);
    if (traced.disturbed[0]) memcpy(out->disturbed, traced.disturbed, sizeof out->disturbed);
    for (const rs_case *found = profile.cases; found < profile.cases + profile.n_cases; found++) {
        rs_case *c = rs_result_find(result, found->name);
        RS_CHECK(wants_gpu_time(rules, c->name) ? rs_case_take_trace(c, found, true, err)
                                                : rs_case_note_trace(c, found, err));
    }
done:
    rs_names_free(&names);
    rs_reading_free(&traced.reading);
    rs_result_free(&profile);
    return status;
}

rs_status rs_rig_measure(rs_outcome *out, rs_rig *rig, const rs_runner *runner, const rs_rules *rules,
                         rs_text_list wanted, bool every_measure, rs_error *err) {
    *out = (rs_outcome){0};
    rs_status status;
    if (!every_measure && wants_gpu_time_alone(rules, wanted)) {
        RS_CHECK(measure_traced(out, rig, runner, wanted, err));
    } else {
        RS_CHECK(rs_rig_run(out, rig, runner, every_measure ? RS_RUN_PROBED : RS_RUN_TIMED, wanted, err));
        if (every_measure ? rs_rig_used_cuda(rig) : rs_rules_use(rules, RS_MEASURE_GPU))
            RS_CHECK(add_gpu_times(out, rig, runner, rules, wanted, every_measure, err));
    }
    RS_CHECK(rs_result_apply_measures(&out->reading.result, rules, err));
done:
    if (status != RS_OK) rs_reading_free(&out->reading);
    return status;
}
