#include "model/check/nodes.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/check/finding.h"
#include "model/check/probe.h"

/* What the slow reference may spend on one convolution. The CPU's kernels do the rest, and they would agree with
 * themselves, so a CPU plan gets more. */
#define REFERENCE_FLOPS 2e6
#define REFERENCE_FLOPS_FOR_CPU 4e7

typedef struct {
    rn_check_part *part;
    rn_plan *plan;
    rn_probe *probes; /* for the nodes of a group */
    rn_cpu_workspace workspace;
} checker;

static rs_status read_inputs(checker *c, rn_probe *probe, const rn_node *node, rs_error *err) {
    RS_TRY(rn_probe_aim(probe, c->plan->graph, node, err));
    return rn_probe_read_inputs(probe, c->plan, err);
}

static rs_status run_and_compare(checker *c, rn_probe *probe, const char *kernel, rs_error *err) {
    rn_plan *plan = c->plan;
    const rn_node *node = probe->host.node;
    RS_TRY(plan->backend->run_node(plan, node, err));
    rn_probe_predict(probe, plan->backend == &rn_cpu_backend ? REFERENCE_FLOPS_FOR_CPU : REFERENCE_FLOPS,
                     &c->workspace);
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        if (!node->out.all[role]) continue;
        rn_deviation deviation;
        RS_TRY(rn_probe_compare(&deviation, probe, plan, role, err));
        rn_finding finding = {.error = deviation.error, .tolerance = deviation.allowed};
        snprintf(finding.name, sizeof finding.name, "%s %s %s", node->layer, rn_op_name(node->op), rn_role_name(role));
        snprintf(finding.kernel, sizeof finding.kernel, "%s", kernel);
        rn_check_part_add(c->part, &finding);
    }
    return RS_OK;
}

static rs_status check_node(checker *c, const rn_node *node, const char *kernel, rs_error *err) {
    RS_TRY(read_inputs(c, &c->probes[0], node, err));
    return run_and_compare(c, &c->probes[0], kernel, err);
}

/* The first node's kernel may do the work of all, and a later node may overwrite its inputs, as a batch norm does. */
static rs_status check_group(checker *c, rn_group group, rs_error *err) {
    rn_plan *plan = c->plan;
    const rn_node *nodes = plan->graph->step.nodes + group.first;
    for (int i = 0; i < group.count; i++) RS_TRY(read_inputs(c, &c->probes[i], &nodes[i], err));
    for (int i = 0; i < group.count; i++) {
        RS_TRY(run_and_compare(c, &c->probes[i], plan->backend->kernel_name(plan, group.first + i), err));
        for (int later = i + 1; later < group.count; later++)
            RS_TRY(rn_probe_read_results_of(&c->probes[later], plan, &nodes[i], err));
    }
    return RS_OK;
}

rs_status rn_check_nodes(rn_check_part *part, rn_plan *plan, const rn_state *state, rs_error *err) {
    const rn_graph *graph = plan->graph;
    checker c = {.part = part, .plan = plan, .probes = calloc(graph->step.count, sizeof *c.probes)};
    if (!c.probes) return rs_fail_memory(err);
    rs_status status;
    RS_CHECK(rn_cpu_workspace_init(&c.workspace, graph, err));
    for (int i = 0; i < graph->setup.count; i++) {
        RS_CHECK(rn_state_stage(plan, state, &graph->setup.nodes[i], err));
        RS_CHECK(check_node(&c, &graph->setup.nodes[i], "", err));
    }
    for (int i = 0; i < graph->step.count;) {
        rn_group group = rn_nodes_group_of(&graph->step, i);
        if (group.in_turn) group = (rn_group){.first = i, .count = 1};
        RS_CHECK(check_group(&c, group, err));
        i += group.count;
    }
done:
    rn_cpu_workspace_free(&c.workspace);
    for (int i = 0; i < graph->step.count; i++) rn_probe_free(&c.probes[i]);
    free(c.probes);
    return status;
}
