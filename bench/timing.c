#include "bench/timing.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "bench/outputs.h"
#include "bench/record.h"
#include "ddp/replica.h"
#include "model/seeded.h"

/* Times differ more between processes than within one, so a case is kept short and relspeed starts more processes. */
#define COLD_WARMUP_S 0.15
#define WARMUP_S 0.03
#define TIMED_S 0.1
/* Steps too slow to fit WANTED_STEPS into TIMED_S may take this long. */
#define PATIENCE_S 1.0

enum { WANTED_STEPS = 20, FEWEST_STEPS = 3 };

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

static rs_status take_samples(rs_case *result, stepper *s, int steps, const rs_gpu_status *before, rs_error *err) {
    double *ms = malloc(steps * sizeof *ms);
    if (!ms) return rs_fail_memory(err);
    rs_status status;
    RS_CHECK(run_timed_steps(s, steps, ms, err));
    if (s->session->gpu.handle) RS_CHECK(rn_record_health(result, s->session, before, err));
    RS_CHECK(rn_outputs_require_finite(s->session->plan, err));
    if (s->session->job) RS_CHECK(rn_replica_verify(s->session->plan, s->session->job, err));
    for (int i = 0; i < steps; i++) RS_CHECK(rs_case_add_sample(result, ms[i], err));
done:
    free(ms);
    return status;
}

rs_status rn_time_case(rs_case *result, rn_session *session, const rn_case *c, const rn_state *state,
                       rn_schedule schedule, rs_error *err) {
    stepper s = {.session = session};
    rs_gpu_status before = {0};
    RS_TRY(rn_record_settings(result, session, &c->config, err));
    RS_TRY(rn_case_prepare(session, c, state, err));
    RS_TRY(run_steps(&s, 1, NULL, err));
    RS_TRY(rn_outputs_record(result, session, c, state, err));
    if (session->gpu.handle) rs_gpu_read(&before, &session->gpu);
    RS_TRY(warm_up(&s, schedule, err));
    int steps = schedule.steps == RN_AUTOMATIC ? choose_steps(&s) : schedule.steps;
    RS_TRY(rn_session_agree(session, &steps, err));
    RS_TRY(take_samples(result, &s, steps, &before, err));
    return rn_record_plan(result, session->plan, &c->config, err);
}

static rs_status prepare_again(stepper *s, const rn_case *c, const rn_state *state, rn_schedule schedule,
                               rs_error *err) {
    RS_TRY(rn_case_prepare(s->session, c, state, err));
    RS_TRY(run_steps(s, 1, NULL, err));
    return warm_up(s, schedule, err);
}

rs_status rn_warm_case(rn_session *session, const rn_case *c, const rn_state *state, rn_schedule schedule,
                       rs_error *err) {
    return prepare_again(&(stepper){.session = session}, c, state, schedule, err);
}

rs_status rn_time_exposed_communication(rs_case *result, rn_session *session, const rn_case *c, const rn_state *state,
                                        rn_schedule schedule, rs_error *err) {
    stepper s = {.session = session};
    double ms[WANTED_STEPS];
    int steps = result->n_samples < WANTED_STEPS ? (int)result->n_samples : WANTED_STEPS;
    rs_status status;
    session->peers = rn_replica_silent_peers(session->job);
    RS_CHECK(prepare_again(&s, c, state, schedule, err));
    RS_CHECK(run_timed_steps(&s, steps, ms, err));
    double exposed_ms = fmax(0, rs_case_value(result) - rs_median(ms, steps));
    status = rs_json_put(&result->metrics, "exposed_communication_ms", rs_json_number(exposed_ms), err);
done:
    session->peers = session->job->peers;
    return status;
}
