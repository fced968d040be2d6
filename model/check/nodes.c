#include "model/check/nodes.h"

#include <stdio.h>

#include "model/check/finding.h"
#include "model/check/probe.h"

/* What the slow reference may spend on one convolution. The CPU's kernels do the rest, and they would agree with
 * themselves, so a CPU plan gets more. */
#define REFERENCE_FLOPS 2e6
#define REFERENCE_FLOPS_FOR_CPU 4e7

typedef struct {
    rn_check_part *part;
    rn_plan *plan;
    rn_probe probe;
    rn_cpu_workspace workspace;
} checker;

static rs_status check_node(checker *c, const rn_node *node, const char *kernel, rs_error *err) {
    rn_plan *plan = c->plan;
    RS_TRY(rn_probe_aim(&c->probe, plan->graph, node, err));
    RS_TRY(rn_probe_read_inputs(&c->probe, plan, err));
    RS_TRY(plan->backend->run_node(plan, node, err));
    rn_probe_predict(&c->probe, plan->backend == &rn_cpu_backend ? REFERENCE_FLOPS_FOR_CPU : REFERENCE_FLOPS,
                     &c->workspace);
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        if (!node->out.all[role]) continue;
        rn_deviation deviation;
        RS_TRY(rn_probe_compare(&deviation, &c->probe, plan, role, err));
        rn_finding finding = {.error = deviation.error, .tolerance = deviation.allowed};
        snprintf(finding.name, sizeof finding.name, "%s %s %s", node->layer, rn_op_name(node->op), rn_role_name(role));
        snprintf(finding.kernel, sizeof finding.kernel, "%s", kernel);
        rn_check_part_add(c->part, &finding);
    }
    return RS_OK;
}

rs_status rn_check_nodes(rn_check_part *part, rn_plan *plan, const rn_state *state, rs_error *err) {
    const rn_graph *graph = plan->graph;
    checker c = {.part = part, .plan = plan};
    rs_status status;
    RS_CHECK(rn_cpu_workspace_init(&c.workspace, graph, err));
    for (int i = 0; i < graph->setup.count; i++) {
        RS_CHECK(rn_state_stage(plan, state, &graph->setup.nodes[i], err));
        RS_CHECK(check_node(&c, &graph->setup.nodes[i], "", err));
    }
    for (int i = 0; i < graph->step.count; i++)
        RS_CHECK(check_node(&c, &graph->step.nodes[i], plan->backend->kernel_name(plan, i), err));
done:
    rn_cpu_workspace_free(&c.workspace);
    rn_probe_free(&c.probe);
    return status;
}
