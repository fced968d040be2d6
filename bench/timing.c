#include "bench/timing.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/progress.h"
#include "bench/health.h"
#include "bench/latency.h"
#include "bench/outputs.h"
#include "bench/record.h"
#include "ddp/replica.h"
#include "model/upload.h"

/* Times differ more between processes than within one, so a case is kept short and relspeed starts more processes. */
#define COLD_WARMUP_S 0.15
#define WARMUP_S 0.03
#define TIMED_S 0.1
/* Steps too slow to fit WANTED_STEPS into TIMED_S may take this long. */
#define PATIENCE_S 1.0

/* A sustained run looks at the GPU at least this often. */
#define LOOK_S 1.0

enum { WANTED_STEPS = 20, FEWEST_STEPS = 3, TIMELINE_ROWS = 10 };

typedef struct {
    rn_session *session;
    int done;      /* steps so far */
    double step_s; /* the mean of the latest run of steps */
} stepper;

/* Keeps each step's time unless `ms` is NULL. */
static rs_status run_steps(stepper *s, int count, double *ms, rs_error *err) {
    rn_plan *plan = s->session->plan;
    double total_s = 0;
    for (int i = 0; i < count; i++, s->done++) {
        if (plan->graph->labels)
            RS_TRY(rn_seeded_write_labels(plan, s->session->options.seed, rn_session_rank(s->session), s->done, err));
        double start = rs_now_s();
        RS_TRY(plan->backend->step(plan, err));
        double seconds = rs_now_s() - start;
        total_s += seconds;
        if (ms) ms[i] = 1e3 * seconds;
    }
    if (count) s->step_s = total_s / count;
    return RS_OK;
}

static int steps_within(const stepper *s, double seconds) { return (int)fmin(seconds / s->step_s, RN_MAX_STEPS); }

static rs_status warm_up(stepper *s, rn_schedule schedule, rs_error *err) {
    if (schedule.warmup != RN_AUTOMATIC) return run_steps(s, schedule.warmup, NULL, err);
    /* The first step loaded the kernels, so only a second one tells how long a step takes. */
    RS_TRY(run_steps(s, 1, NULL, err));
    int more = steps_within(s, schedule.cold ? COLD_WARMUP_S : WARMUP_S);
    RS_TRY(rn_session_agree(s->session, &more, err));
    return run_steps(s, more, NULL, err);
}

static int choose_steps(const stepper *s) {
    double steps = fmax(steps_within(s, TIMED_S), fmin(WANTED_STEPS, steps_within(s, PATIENCE_S)));
    return (int)fmax(steps, FEWEST_STEPS);
}

/* The ranks start together, and each step counts as long as its slowest rank took. */
static rs_status run_timed_steps(stepper *s, int count, double *ms, rs_error *err) {
    rn_job *job = s->session->job;
    if (job) RS_TRY(rn_job_barrier(job, err));
    RS_TRY(run_steps(s, count, ms, err));
    return job ? rn_job_maximum(job, ms, count, err) : RS_OK;
}

/* The timed steps of a case so far. */
typedef struct {
    stepper stepper;
    rs_case *result;
    double *ms;
    size_t count;
    double start_s, elapsed_s; /* the latter is the same in all ranks */
} recording;

/* Times more steps, and looks at the GPU as soon as they have ended. `row` may be NULL. */
static rs_status record_steps(recording *r, int count, json_t **row, rs_error *err) {
    double *grown = reallocarray(r->ms, r->count + count, sizeof *grown);
    if (!grown) return rs_fail_memory(err);
    r->ms = grown;
    RS_TRY(run_timed_steps(&r->stepper, count, r->ms + r->count, err));
    r->count += count;
    json_t *reading = rn_health_read(r->stepper.session);
    rs_status status = rn_health_merge(&r->result->health, reading, err);
    if (status == RS_OK && row) status = rn_health_merge(row, reading, err);
    json_decref(reading);
    return status;
}

/* One row of the timeline: steps until `end_s` has passed. */
static rs_status record_until(json_t **row, recording *r, double end_s, rs_error *err) {
    rn_session *session = r->stepper.session;
    size_t first = r->count;
    while (r->elapsed_s < end_s) {
        int steps = 1 + steps_within(&r->stepper, fmin(end_s - r->elapsed_s, LOOK_S));
        RS_TRY(rn_session_agree(session, &steps, err));
        RS_TRY(record_steps(r, steps, row, err));
        r->elapsed_s = rs_now_s() - r->start_s;
        if (session->job) RS_TRY(rn_job_maximum(session->job, &r->elapsed_s, 1, err));
        if (!rn_session_rank(session)) rs_progress("%s: timed for %s", r->result->name, rs_duration(r->elapsed_s).text);
    }
    RS_TRY(rs_json_put(row, "end_s", rs_json_number(r->elapsed_s), err));
    RS_TRY(rs_json_put(row, "steps", rs_json_number((double)(r->count - first)), err));
    return rs_json_put(row, "p50_ms", rs_json_number(rs_median(r->ms + first, r->count - first)), err);
}

static rs_status record_sustained(recording *r, double duration_s, rs_error *err) {
    json_t *timeline = json_array();
    RS_TRY(rs_json_put(&r->result->health, "timeline", timeline, err));
    r->start_s = rs_now_s();
    for (int i = 1; i <= TIMELINE_ROWS; i++) {
        double end_s = duration_s * i / TIMELINE_ROWS;
        if (r->elapsed_s >= end_s) continue; /* a step took longer than a row */
        json_t *row = json_object();
        RS_TRY(rs_json_push(&timeline, row, err));
        RS_TRY(record_until(&row, r, end_s, err));
    }
    return RS_OK;
}

/* A neighbour that is there before the timed steps counts. A low clock does not, as the GPU may be waking up. */
static rs_status record_health_before(rs_case *result, const rn_session *session, rs_error *err) {
    json_t *before = rn_health_read(session);
    if (!before) return RS_OK;
    json_object_del(before, "throttled");
    result->health = before;
    return rs_json_put(&result->health, "sm_mhz_before", json_incref(json_object_get(before, "sm_mhz")), err);
}

static rs_status record_case(recording *r, const rn_case *c, rn_schedule schedule, rs_error *err) {
    stepper *s = &r->stepper;
    rn_session *session = s->session;
    RS_TRY(rn_record_settings(r->result, session, &c->config, err));
    RS_TRY(rn_case_prepare(session, c, err));
    RS_TRY(run_steps(s, 1, NULL, err));
    RS_TRY(rn_outputs_record(r->result, session, c, err));
    RS_TRY(record_health_before(r->result, session, err));
    RS_TRY(warm_up(s, schedule, err));
    int steps = schedule.steps == RN_AUTOMATIC ? choose_steps(s) : schedule.steps;
    RS_TRY(rn_session_agree(session, &steps, err));
    RS_TRY(schedule.duration_s ? record_sustained(r, schedule.duration_s, err) : record_steps(r, steps, NULL, err));
    RS_TRY(rn_outputs_require_finite(session->plan, c->state->net, err));
    if (session->job) RS_TRY(rn_replica_verify(session->plan, session->job, err));
    RS_TRY(rn_latency_record(r->result, r->ms, r->count, schedule.max_samples, err));
    return rn_record_plan(r->result, session->plan, &c->config, err);
}

rs_status rn_time_case(rs_case *result, rn_session *session, const rn_case *c, rn_schedule schedule, rs_error *err) {
    recording r = {.stepper.session = session, .result = result};
    rs_status status = record_case(&r, c, schedule, err);
    free(r.ms);
    return status;
}

static rs_status prepare_again(stepper *s, const rn_case *c, rn_schedule schedule, rs_error *err) {
    RS_TRY(rn_case_prepare(s->session, c, err));
    RS_TRY(run_steps(s, 1, NULL, err));
    return warm_up(s, schedule, err);
}

rs_status rn_warm_case(rn_session *session, const rn_case *c, rn_schedule schedule, rs_error *err) {
    return prepare_again(&(stepper){.session = session}, c, schedule, err);
}

rs_status rn_time_exposed_communication(rs_case *result, rn_session *session, const rn_case *c, rn_schedule schedule,
                                        rs_error *err) {
    stepper s = {.session = session};
    double ms[WANTED_STEPS];
    int steps = result->n_samples < WANTED_STEPS ? (int)result->n_samples : WANTED_STEPS;
    rs_status status;
    session->peers = rn_replica_silent_peers(session->job);
    RS_CHECK(prepare_again(&s, c, schedule, err));
    RS_CHECK(run_timed_steps(&s, steps, ms, err));
    double exposed_ms = fmax(0, rs_case_value(result) - rs_median(ms, steps));
    status = rs_json_put(&result->metrics, "exposed_communication_ms", rs_json_number(exposed_ms), err);
done:
    session->peers = session->job->peers;
    return status;
}
