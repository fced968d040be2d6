#include "tests/model/support/pretend_gpu.h"

#include "model/cuda/problem.h"
#include "tests/support/unit.h"

enum { OWN, LIBRARY };
enum { NUMBER, AFTER }; /* a candidate's settings */

pretend_source pretend_build;

static void offer_numbered(rn_offers *offers, const char *name, int count, int after) {
    for (int i = 0; i < count; i++) {
        rn_candidate *candidate = rn_offer(offers, "%s %d", name, i);
        candidate->settings[NUMBER] = i;
        candidate->settings[AFTER] = after;
    }
}

static rs_status offer_own(rn_offers *offers, const rn_task *task, rs_error *err) {
    (void)err;
    offer_numbered(offers, pretend_build.name_of_own, rn_op_is_conv(task->node->op) ? PRETEND_OWN : 1, 0);
    return RS_OK;
}

static void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *before) {
    rn_op second = task->group[1].op;
    bool in_turn = task->group_size == 2 && (second == RN_BN || second == RN_BN_GRAD);
    offer_numbered(offers, "fused", 2, before ? 1 + before->settings[NUMBER] : 0);
    for (int i = offers->count - 2; i < offers->count; i++) offers->items[i].in_turn = in_turn;
    if (!in_turn || before) return;
    rn_offer(offers, "at once")->settings[NUMBER] = 2;
}

static rs_status dry_run(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    (void)err;
    *queue->dry_run = (rn_footprint){queue->dry_run->fingerprint, 1, .blocks = 4, .threads = 128, .cluster = 1};
    if (task->node->op == RN_CONV_DGRAD && kernel->candidate.settings[NUMBER] == PRETEND_OWN - 1)
        queue->dry_run->fingerprint += pretend_build.code_of_last_own;
    return RS_OK;
}

static rs_status offer_library(rn_offers *offers, const rn_task *task, rs_error *err) {
    (void)task, (void)err;
    offer_numbered(offers, "library", PRETEND_LIBRARY, 0);
    offers->items[offers->count - PRETEND_LIBRARY].unordered = true;
    return RS_OK;
}

static uint64_t library_hash(void) { return rs_hash_text("library") + pretend_build.library_version; }

static const rn_family own = {"own", offer_own, offer_fused, .launch = dry_run};
static const rn_family library = {"library", offer_library, .library_hash = library_hash};
static const rn_family *const families[] = {[OWN] = &own, [LIBRARY] = &library, NULL};

/* Alone, a problem's candidates lie within a fifth of each other. The step moves each by up to a tenth more. */
static double true_us(const rn_candidate *candidate, const rn_task *task, bool in_step) {
    int number = candidate->settings[NUMBER];
    if (candidate->family == LIBRARY && number == PRETEND_LIBRARY - 1) return INFINITY;
    rs_random random = {rs_hash_text(rn_problem_of(task).text) + 10 * candidate->family + number};
    double us = 10 + 2 * rs_random_uniform(&random);
    if (candidate->family == LIBRARY && number == 0 && task->graph->tensors[task->node->out.y].shape.h == 1) us = 5;
    return in_step ? us * (0.9 + 0.2 * rs_random_uniform(&random)) : us;
}

static double true_step_us(const rn_site *site, const rn_candidate *choices, int first, int end) {
    double us = 0;
    for (int i = first; i < end; i++) {
        rn_group group = rn_site_group_of(site, i);
        rn_task task = rn_task_for(site, i, choices[i].fused);
        assert_int_equal(choices[i].fused, choices[group.first].fused);
        assert_int_equal(choices[i].in_turn, choices[group.first].in_turn);
        assert_false(group.in_turn && rn_candidate_runs_at_once(&choices[i]));
        if (i > group.first && rn_candidate_runs_at_once(&choices[i])) continue;
        if (choices[i].fused && i > group.first)
            assert_int_equal(choices[i].settings[AFTER], 1 + choices[i - 1].settings[NUMBER]);
        if (!rn_op_is_collective(task.node->op)) us += true_us(&choices[i], &task, true);
    }
    return us;
}

double pretend_step_us(const pretend_gpu *gpu) {
    return true_step_us(&gpu->site, gpu->choices, 0, gpu->graph->step.count);
}

static rn_disturbance disturbance_now(const pretend_gpu *gpu) {
    return gpu->disturbed_after && gpu->looks >= gpu->disturbed_after ? gpu->later : gpu->disturbance;
}

static double measured(pretend_gpu *gpu, double us, double spread) {
    double stall = disturbance_now(gpu) ? 1 + rs_random_uniform(&gpu->noise) : 1;
    return us * stall * (1 + spread * rs_random_normal(&gpu->noise));
}

static rs_status time_alone(double *us, void *context, const rn_candidate *candidate, const rn_task *task,
                            rs_error *err) {
    (void)err;
    pretend_gpu *gpu = context;
    gpu->timed_alone++;
    gpu->clock_s += 0.001;
    *us = measured(gpu, true_us(candidate, task, false), 0.02);
    return RS_OK;
}

static rs_status start_trial(void *context, const rn_candidate *choices, int first, int end, rs_error *err) {
    (void)err;
    pretend_gpu *gpu = context;
    assert_in_range(gpu->trials_under_way++, 0, 1);
    double us = measured(gpu, true_step_us(&gpu->site, choices, first, end), 0.002);
    gpu->trials_us[gpu->timed_steps % 2] = gpu->timed_steps % 50 == 49 ? 1.2 * us : us; /* now and then it stalls */
    gpu->timed_steps++;
    gpu->clock_s += 0.001;
    return RS_OK;
}

static rs_status finish_trial(double *us, void *context, rs_error *err) {
    (void)err;
    pretend_gpu *gpu = context;
    *us = gpu->trials_us[(gpu->timed_steps - gpu->trials_under_way--) % 2];
    return RS_OK;
}

static double now_s(void *context) { return ((pretend_gpu *)context)->clock_s; }

static rs_status watch(rn_disturbance *found, void *context, rs_error *err) {
    (void)err;
    pretend_gpu *gpu = context;
    assert_int_equal(gpu->trials_under_way, 0);
    *found = disturbance_now(gpu);
    gpu->looks++;
    return RS_OK;
}

void pretend_open(pretend_gpu *gpu, rn_model_config config) {
    rs_error err;
    *gpu = (pretend_gpu){.card = {.name = "A GPU", .capability = 90, .sms = 4}};
    pretend_build = (pretend_source){.name_of_own = "own"};
    assert_ok(rn_model_compile(&gpu->graph, &config, &err));
    gpu->site = (rn_site){.graph = gpu->graph, .gpu = &gpu->card, .families = families};
    gpu->choices = calloc(rn_site_node_count(&gpu->site), sizeof *gpu->choices);
    assert_non_null(gpu->choices);
}

void pretend_close(pretend_gpu *gpu) {
    free(gpu->choices);
    rn_graph_destroy(gpu->graph);
}

void pretend_tune(pretend_gpu *gpu) {
    rs_error err;
    gpu->looks = gpu->timed_alone = gpu->timed_steps = 0;
    rn_timer timer = {gpu, time_alone, start_trial, finish_trial, watch, now_s};
    assert_ok(rn_tune(gpu->choices, &gpu->site, &timer, &gpu->options, &err));
}
