#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/cuda/tune/contest.h"

/* A race takes a hundred steps or so. It is held only for a problem with this share of the cost of all. */
#define RACED_SHARE 0.01

/* A node and the one that it feeds are chosen together, so each one's name holds the other's. */
typedef struct {
    char name[2 * RN_PROBLEM_BYTES];
    const rn_node *node; /* the first that has it */
    bool fed;
} problem;

static void name_problem(problem *out, rn_cuda_plan *plan, const rn_node *node, const rn_node *partner) {
    rn_task task = rn_cuda_task(plan, node);
    rn_problem_name(out->name, &task);
    task.node = partner;
    if (partner) rn_problem_name(out->name + strlen(out->name), &task);
    out->node = node;
    out->fed = partner && partner < node;
}

/* Adds to the `count` problems so far, and returns how many there are then. */
static int find_problems(problem *problems, int count, const rn_kernel **kernels, rn_cuda_plan *plan,
                         const rn_nodes *list) {
    const rn_node *feeders[RN_STREAM_COUNT] = {0};
    for (int i = 0; i < list->count; i++) {
        const rn_node *node = &list->nodes[i];
        if (rn_op_is_collective(node->op)) continue;
        const rn_node *fed = rn_node_fed(plan->base.graph, node);
        problem *next = &problems[count];
        name_problem(next, plan, node, fed ? fed : feeders[node->stream]);
        feeders[node->stream] = fed ? node : NULL;
        int index = 0;
        while (strcmp(problems[index].name, next->name) != 0) index++;
        count += index == count;
        kernels[i] = &plan->kernels[index];
    }
    return count;
}

/* The contest's kernels are the plan's for that problem, and for the one that it feeds. */
static void describe_contest(rn_contest *contest, rn_cuda_plan *plan, const problem *problems, int index) {
    const rn_graph *graph = plan->base.graph;
    const rn_node *node = problems[index].node;
    *contest = (rn_contest){problems[index].name, {node}, {&plan->kernels[index]}, {0}};
    if (!rn_node_fed(graph, node)) return;
    contest->nodes[1] = rn_node_fed(graph, node);
    contest->kernels[1] = &plan->kernels[plan->step_kernels[contest->nodes[1] - graph->step.nodes] - plan->kernels];
}

/* What all the nodes of the step with that problem cost together, as far as is known. */
static double total_cost_us(const rn_contest *contest, const rn_cuda_plan *plan) {
    int uses = 0;
    for (int i = 0; i < plan->base.graph->step.count; i++) uses += plan->step_kernels[i] == contest->kernels[0];
    double cost_us = contest->shortlist.items[0].cost_us;
    return isnan(cost_us) ? 0 : uses * cost_us;
}

static void report(const rn_tuner *tuner, int done, int all) {
    const rn_plan_options *options = tuner->options;
    if (tuner->measured && options->progress) options->progress(options->progress_context, done, all);
}

static rs_status choose(rn_cuda_plan *plan, const problem *problems, const rn_plan_options *options, rs_error *err) {
    rn_contest *contests = calloc(plan->n_kernels + 1, sizeof *contests);
    if (!contests) return rs_fail_memory(err);
    int count = 0;
    for (int i = 0; i < plan->n_kernels; i++)
        if (!problems[i].fed) describe_contest(&contests[count++], plan, problems, i);
    rn_tuner tuner = {.options = options};
    rs_status status = RS_OK;
    double all_us = 0;
    for (int i = 0; i < count; i++) {
        rn_task task = rn_cuda_task(plan, contests[i].nodes[0]);
        RS_CHECK(rn_tuner_list(&contests[i].shortlist, &tuner, &task, err));
        RS_CHECK(rn_contest_install(&contests[i], 0, plan, err));
        all_us += total_cost_us(&contests[i], plan);
        report(&tuner, i + 1, 2 * count);
    }
    for (int i = 0; i < count && count > 1; i++) {
        bool may_race = total_cost_us(&contests[i], plan) >= RACED_SHARE * all_us;
        RS_CHECK(rn_contest_settle(&contests[i], may_race, &tuner, plan, err));
        report(&tuner, count + i + 1, 2 * count);
    }
    if (options->candidate && !tuner.reached)
        status = rs_fail(err, RS_UNSUPPORTED, "no node has %d candidates", options->candidate);
done:
    rn_stopwatch_close(&tuner.watch);
    free(contests);
    return status;
}

/* Gives the other ranks the kernels that rank 0 has chosen. */
static rs_status share(rn_cuda_plan *plan, const problem *problems, const rn_peers *peers, rs_error *err) {
    rn_candidate *choices = calloc(plan->n_kernels + 1, sizeof *choices);
    if (!choices) return rs_fail_memory(err);
    for (int i = 0; i < plan->n_kernels; i++) choices[i] = plan->kernels[i].candidate;
    rs_status status = peers->share(peers->context, choices, plan->n_kernels * sizeof *choices, err);
    for (int i = 0; i < plan->n_kernels && peers->rank != 0 && status == RS_OK; i++) {
        rn_task task = rn_cuda_task(plan, problems[i].node);
        status = rn_kernel_build(&plan->kernels[i], &choices[i], &task, err);
    }
    free(choices);
    return status;
}

rs_status rn_cuda_select_kernels(rn_cuda_plan *plan, const rn_plan_options *options, rs_error *err) {
    const rn_graph *graph = plan->base.graph;
    const rn_peers *peers = options->peers;
    size_t most = graph->setup.count + graph->step.count + 1;
    problem *problems = calloc(most, sizeof *problems);
    plan->kernels = calloc(most, sizeof *plan->kernels);
    rs_status status;
    RS_CHECK(problems && plan->kernels ? RS_OK : rs_fail_memory(err));
    int in_setup = find_problems(problems, 0, plan->setup_kernels, plan, &graph->setup);
    plan->n_kernels = find_problems(problems, in_setup, plan->step_kernels, plan, &graph->step);
    if (!peers || peers->rank == 0) RS_CHECK(choose(plan, problems, options, err));
    if (peers) status = share(plan, problems, peers, err);
done:
    free(problems);
    return status;
}
