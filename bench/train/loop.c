#include "bench/train/loop.h"

#include <math.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "bench/commands/commands.h"
#include "ddp/launch.h"
#include "ddp/replica.h"
#include "model/upload.h"

#define CHECKPOINT_EVERY_S 60

typedef struct {
    rn_checkpoint *progress;
    rn_training_data *data;
    const rn_session *session;
    const rn_loop_options *options;
    int step; /* which the plan has reached; `progress` lags behind it */
    double saved_s;
} loop;

static rs_status take_step(loop *l, rs_error *err) {
    rn_plan *plan = l->session->plan;
    float loss;
    RS_TRY(rn_training_data_write(l->data, l->session, l->step++, err));
    RS_TRY(plan->backend->step(plan, err));
    RS_TRY(rn_plan_read(&loss, plan, plan->graph->loss, err));
    if (!isfinite(loss))
        return rs_fail(err, RS_INVALID, "training diverged: the loss of step %d is not finite; lower --lr", l->step);
    if (rn_session_rank(l->session)) return RS_OK;
    rs_text line = {0};
    rs_text_addf(&line, "step %d loss %.7g\n", l->step, loss);
    return rn_print(&line, err);
}

/* The loss can stay finite after a running variance has overflowed, as training does not use that. */
static rs_status download(const loop *l, int new_steps, rs_error *err) {
    rn_weights *weights = &l->progress->weights;
    RS_TRY(rn_state_download(weights->state, l->session->plan, new_steps, err));
    if (weights->momenta) RS_TRY(rn_momenta_download(weights->momenta, l->session->plan, err));
    if (rn_weights_check(weights, err) == RS_OK) return RS_OK;
    return rs_fail(err, RS_INVALID, "training diverged: after step %d, %s; lower --lr", l->step, err->message);
}

static rs_status save(const loop *l, rs_error *err) {
    size_t place = rn_training_data_place(l->data, l->session, l->step);
    RS_TRY(rs_json_put(&l->progress->settings, "next_image", json_sprintf("%zu", place), err));
    return rn_checkpoint_save(l->options->checkpoint, l->progress, err);
}

/* Brings `progress` up to the plan, and saves it if there is a checkpoint. Rank 0's running statistics stand for all:
 * the others' are never saved, and no step depends on them. */
static rs_status catch_up(loop *l, rs_error *err) {
    rn_job *job = l->session->job;
    bool first = !rn_session_rank(l->session);
    if (first) RS_TRY(download(l, l->step - l->progress->step, err));
    l->progress->step = l->step;
    if (job) RS_TRY(rn_replica_verify(l->session->plan, job, err));
    if (!l->options->checkpoint) return RS_OK;
    if (first) RS_TRY(save(l, err));
    l->saved_s = rs_now_s();
    return job ? rn_job_await_rank_zero(job, err) : RS_OK;
}

typedef enum { GO_ON, SAVE, STOP } decision;

/* The ranks' clocks differ, and a signal may reach only one of them: so all do the most that any of them wants. */
static rs_status decide(decision *out, const loop *l, rs_error *err) {
    int every = l->options->checkpoint_every;
    bool is_due =
        l->step > l->progress->step && (every ? l->step % every == 0 : rs_now_s() - l->saved_s > CHECKPOINT_EVERY_S);
    double wish = rs_interrupt_signal() || rn_launch_asks_to_stop() ? STOP : is_due ? SAVE : GO_ON;
    if (l->session->job) RS_TRY(rn_job_maximum(l->session->job, &wish, 1, err));
    *out = (decision)wish;
    return RS_OK;
}

rs_status rn_train_loop(rn_checkpoint *progress, rn_training_data *data, const rn_session *session,
                        const rn_loop_options *options, rs_error *err) {
    loop l = {progress, data, session, options, progress->step, rs_now_s()};
    if (options->checkpoint) rn_defer_stops();
    while (l.step < options->steps) {
        decision next = GO_ON;
        if (options->checkpoint) RS_TRY(decide(&next, &l, err));
        if (next == STOP) break;
        if (next == SAVE) RS_TRY(catch_up(&l, err));
        RS_TRY(take_step(&l, err));
    }
    return catch_up(&l, err);
}
