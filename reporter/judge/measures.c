#include "reporter/judge/measures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PROBLEM_KEY "relspeed_trace_problem"

static const char *const metric_names[] = {"runner_figure", "gpu_ms", "cpu_ms"};

static bool is_in(const rs_case *c, rs_measure measure) {
    const char *name = rs_json_get_string(c->settings, RS_MEASURE_SETTING);
    return name ? strcmp(name, rs_measure_name(measure)) == 0 : measure == RS_MEASURE_RUNNER;
}

double rs_case_figure(const rs_case *c, rs_measure measure) {
    double figure = is_in(c, measure) ? rs_case_value(c) : rs_json_get_number(c->metrics, metric_names[measure]);
    return figure > 0 ? figure : NAN;
}

/* Cases may share these objects. */
static rs_status put_own(json_t **object, const char *key, json_t *value, rs_error *err) {
    json_t *shared = *object;
    *object = json_copy(shared);
    json_decref(shared);
    return rs_json_put(object, key, value, err);
}

static rs_status replace_samples(rs_case *c, rs_measure measure, const double *ms, size_t count, rs_error *err) {
    free(c->samples);
    free(c->means);
    c->samples = c->means = NULL;
    c->n_samples = 0;
    c->better = RS_BETTER_LOWER;
    for (size_t i = 0; i < count; i++) RS_TRY(rs_case_add_sample(c, ms[i], err));
    RS_TRY(rs_string_set(&c->unit, "ms", err));
    return put_own(&c->settings, RS_MEASURE_SETTING, json_string(rs_measure_name(measure)), err);
}

static rs_status keep_own_figure(rs_case *c, rs_error *err) {
    return put_own(&c->metrics, metric_names[RS_MEASURE_RUNNER], rs_json_number(rs_case_value(c)), err);
}

static rs_status keep_step_work(rs_case *c, const rs_case *traced, rs_error *err) {
    json_t *work = json_object_get(traced->metrics, "step_work");
    return work ? put_own(&c->metrics, "step_work", json_incref(work), err) : RS_OK;
}

rs_status rs_case_take_trace(rs_case *c, const rs_case *traced, bool timed, rs_error *err) {
    if (traced->error) {
        RS_TRY(put_own(&c->settings, RS_MEASURE_SETTING, json_string("none"), err));
        return put_own(&c->health, PROBLEM_KEY, rs_json_string(traced->error), err);
    }
    if (timed) RS_TRY(keep_own_figure(c, err));
    RS_TRY(keep_step_work(c, traced, err));
    return replace_samples(c, RS_MEASURE_GPU, traced->samples, traced->n_samples, err);
}

rs_status rs_case_note_trace(rs_case *c, const rs_case *traced, rs_error *err) {
    if (traced->error) return put_own(&c->health, PROBLEM_KEY, rs_json_string(traced->error), err);
    RS_TRY(keep_step_work(c, traced, err));
    return put_own(&c->metrics, metric_names[RS_MEASURE_GPU], rs_json_number(rs_case_value(traced)), err);
}

const char *rs_case_trace_problem(const rs_case *c) { return rs_json_get_string(c->health, PROBLEM_KEY); }

rs_status rs_result_apply_measures(rs_result *result, const rs_rules *rules, rs_error *err) {
    if (!rs_rules_use(rules, RS_MEASURE_GPU) && !rs_rules_use(rules, RS_MEASURE_CPU)) return RS_OK;
    for (rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        rs_measure measure = rs_rules_limits(rules, c->name).measure;
        double ms = rs_case_figure(c, measure);
        if (measure == RS_MEASURE_RUNNER || !is_in(c, RS_MEASURE_RUNNER) || c->error || isnan(ms)) continue;
        RS_TRY(keep_own_figure(c, err));
        RS_TRY(replace_samples(c, measure, &ms, 1, err));
    }
    return RS_OK;
}

const char *rs_measure_problem(rs_pool *pool, const rs_case *c, rs_measure measure) {
    if (is_in(c, measure)) return NULL;
    const char *measured = rs_json_get_string(c->settings, RS_MEASURE_SETTING);
    const char *untraced = rs_case_trace_problem(c);
    if (untraced && (measured || measure == RS_MEASURE_GPU))
        return rs_pool_format(pool, "its GPU time is unknown: %s", untraced);
    if (!measured && measure == RS_MEASURE_CPU)
        return "its result gives no CPU time for each process; give this case another \"measure\" in a threshold";
    return rs_pool_format(pool,
                          "it was taken with --measure %.20s, and cannot be judged with --measure %s; measure it again",
                          measured ? measured : rs_measure_name(RS_MEASURE_RUNNER), rs_measure_name(measure));
}

rs_status rs_result_check_measures(const rs_result *result, const rs_rules *rules, rs_error *err) {
    rs_pool *pool = rs_pool_create();
    rs_status status = pool ? RS_OK : rs_fail_memory(err);
    for (const rs_case *c = result->cases; status == RS_OK && c < result->cases + result->n_cases; c++) {
        const char *problem = c->error ? NULL : rs_measure_problem(pool, c, rs_rules_limits(rules, c->name).measure);
        if (problem) status = rs_fail(err, RS_INVALID, "case %.200s: %s", c->name, problem);
    }
    rs_pool_destroy(pool);
    return status;
}

/* A rate does not tell how long a step is. But the rate times a step's length is the work in it, which must agree. */
const char *rs_unlike_steps(const rs_case *a, const rs_case *b) {
    double ratio = rs_json_get_number(a->metrics, "step_work") / rs_json_get_number(b->metrics, "step_work");
    if (!(ratio > 1.5 || ratio < 1 / 1.5)) return NULL;
    return "the launches that repeat hold unlike amounts of work from one run to another; mark its steps, or report a "
           "time";
}
