/* Timing and replays on the CPU back end, with faults planted in its step. */
#include <math.h>

#include "bench/replay.h"
#include "bench/timing.h"
#include "tests/support/unit.h"

enum { BATCH = 2, STEPS = 3 };

static rn_case training = {
    "train",
    .config = {
        .train = true, .batch = BATCH, .height = 32, .width = 32, .lr = 0.001f, .momentum = 0.9f, .sharing.world = 1}};

static rs_error err;
static rn_state *state;
static rn_session session;
static rs_result result;
static rn_backend faulty;
static enum { SOUND, DEVICE_LOST, NOT_A_NUMBER, IDLE, RACE } fault;
static int steps_taken;
static int32_t labels_seen[STEPS][BATCH];

static rs_status faulty_step(rn_plan *plan, rs_error *error) {
    RS_TRY(rn_plan_read(labels_seen[steps_taken % STEPS], plan, plan->graph->labels, error));
    bool last = ++steps_taken == STEPS;
    if (fault == IDLE) return RS_OK;
    if (last && fault == DEVICE_LOST) return rs_fail(error, RS_DEVICE, "the device was lost");
    RS_TRY(rn_cpu_backend.step(plan, error));
    if (!last || fault == SOUND) return RS_OK;
    float wrong = fault == RACE ? 1 : NAN;
    return rn_plan_write(plan, plan->graph->loss, &wrong, error);
}

static rs_status faulty_prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *error) {
    RS_TRY(rn_cpu_backend.prepare(out, graph, options, error));
    (*out)->backend = &faulty;
    return RS_OK;
}

static rs_status time_with(int planted) {
    rs_case *c;
    fault = planted;
    steps_taken = 0;
    rs_result_free(&result);
    assert_ok(rs_result_add_case(&c, &result, "case", "ms", &err));
    return rn_time_case(c, &session, &training, (rn_schedule){.steps = STEPS - 1, .max_samples = STEPS}, &err);
}

static void labels_change_between_steps(void **unused) {
    (void)unused;
    assert_ok(time_with(SOUND));
    assert_int_equal(steps_taken, STEPS);
    assert_int_equal(result.cases[0].n_samples, STEPS - 1);
    for (int i = 1; i < STEPS; i++) assert_memory_not_equal(labels_seen[i], labels_seen[i - 1], sizeof *labels_seen);
}

static void failed_work_gets_no_time(void **unused) {
    (void)unused;
    static const char *const causes[] = {
        [DEVICE_LOST] = "was lost", [NOT_A_NUMBER] = "not finite", [IDLE] = "unchanged"};
    for (int planted = DEVICE_LOST; planted <= IDLE; planted++) {
        assert_refused(time_with(planted), causes[planted]);
        assert_int_equal(result.cases[0].n_samples, 0);
    }
}

static void replays_find_the_one_that_differs(void **unused) {
    (void)unused;
    rn_replay_outcome outcome;
    fault = RACE;
    steps_taken = 0;
    assert_ok(rn_case_prepare(&session, &training, &err));
    assert_ok(rn_replay(&outcome, session.plan, STEPS, &err));
    assert_int_equal(outcome.differing, 1);
    assert_string_equal(outcome.tensor->name, "loss");
}

static int set_up(void **unused) {
    (void)unused;
    assert_ok(rn_state_create(&state, rn_resnet50, RN_IMAGENET_CLASSES, &err));
    rn_state_initialise(state, 0, RN_CONDITIONED_SCALE);
    training.state = state;
    assert_ok(rn_session_open(&session, &(rn_session_options){.device = RN_DEVICE_CPU}, &err));
    faulty = rn_cpu_backend;
    faulty.prepare = faulty_prepare;
    faulty.step = faulty_step;
    session.backend = &faulty;
    return 0;
}

static int tear_down(void **unused) {
    (void)unused;
    rs_result_free(&result);
    rn_session_close(&session);
    rn_state_destroy(state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(labels_change_between_steps),
                                       cmocka_unit_test(failed_work_gets_no_time),
                                       cmocka_unit_test(replays_find_the_one_that_differs)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
