#include <stdlib.h>
#include <string.h>

#include "model/cuda/plan.h"
#include "model/cuda/tuning/tuner.h"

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
    const rn_node *feeders[RN_LANE_COUNT] = {0};
    for (int i = 0; i < list->count; i++) {
        const rn_node *node = &list->nodes[i];
        if (rn_op_is_collective(node->op)) continue;
        problem *next = &problems[count];
        name_problem(next, plan, node, node->feeds ? rn_node_fed(plan->base.graph, node) : feeders[node->lane]);
        feeders[node->lane] = node->feeds ? node : NULL;
        int index = 0;
        while (strcmp(problems[index].name, next->name) != 0) index++;
        count += index == count;
        kernels[i] = &plan->kernels[index];
    }
    return count;
}

static rs_status choose(rn_candidate *choices, rn_cuda_plan *plan, const problem *problems,
                        const rn_plan_options *options, rs_error *err) {
    rn_tuner tuner = {.options = options};
    rs_status status = RS_OK;
    for (int i = 0; i < plan->n_kernels; i++) {
        rn_task task = rn_cuda_task(plan, problems[i].node);
        if (task.node->feeds) {
            const rn_kernel *fed = plan->step_kernels[rn_node_fed(task.graph, task.node) - task.graph->step.nodes];
            RS_CHECK(rn_tuner_choose_pair(&choices[i], &choices[fed - plan->kernels], &tuner, &task, err));
        } else if (!problems[i].fed) {
            RS_CHECK(rn_tuner_choose(&choices[i], &tuner, &task, err));
        }
        if (tuner.measured && options->progress) options->progress(options->progress_context, i + 1, plan->n_kernels);
    }
    if (options->candidate && !tuner.reached)
        status = rs_fail(err, RS_UNSUPPORTED, "no node has %d candidates", options->candidate);
done:
    rn_stopwatch_close(&tuner.watch);
    return status;
}

static rs_status allocate_workspaces(rn_cuda_plan *plan, rs_error *err) {
    const rn_graph *graph = plan->base.graph;
    for (rn_lane lane = 0; lane < RN_LANE_COUNT; lane++) {
        size_t bytes = 0;
        for (int i = 0; i < graph->step.count; i++) {
            const rn_kernel *kernel = plan->step_kernels[i];
            if (kernel && graph->step.nodes[i].lane == lane && kernel->workspace_bytes > bytes)
                bytes = kernel->workspace_bytes;
        }
        RS_TRY(rn_cuda_allocate(&plan->workspaces[lane], bytes, "a workspace", err));
        plan->base.memory_bytes += bytes;
    }
    return RS_OK;
}

rs_status rn_cuda_select_kernels(rn_cuda_plan *plan, const rn_plan_options *options, rs_error *err) {
    const rn_graph *graph = plan->base.graph;
    const rn_peers *peers = options->peers;
    size_t most = graph->setup.count + graph->step.count + 1;
    problem *problems = calloc(most, sizeof *problems);
    rn_candidate *choices = calloc(most, sizeof *choices);
    plan->kernels = calloc(most, sizeof *plan->kernels);
    rs_status status;
    RS_CHECK(problems && choices && plan->kernels ? RS_OK : rs_fail_memory(err));
    int in_setup = find_problems(problems, 0, plan->setup_kernels, plan, &graph->setup);
    plan->n_kernels = find_problems(problems, in_setup, plan->step_kernels, plan, &graph->step);
    if (!peers || peers->rank == 0) RS_CHECK(choose(choices, plan, problems, options, err));
    if (peers) RS_CHECK(peers->share(peers->context, choices, plan->n_kernels * sizeof *choices, err));
    for (int i = 0; i < plan->n_kernels; i++) {
        rn_task task = rn_cuda_task(plan, problems[i].node);
        status = rn_kernel_build(&plan->kernels[i], &choices[i], &task, err);
        if (status == RS_OK) continue;
        rs_error_prefix(err, "%s (%s)", task.node->layer, choices[i].name);
        goto done;
    }
    status = allocate_workspaces(plan, err);
done:
    free(problems);
    free(choices);
    return status;
}
