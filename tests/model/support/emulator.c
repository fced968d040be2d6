#include "tests/model/support/emulator.h"

#include "model/check/probe.h"
#include "tests/support/unit.h"

typedef struct {
    rn_plan base;
    char *arena;
    rn_probe operands;
    rn_cpu_workspace workspace;
} emulator;

static rs_status prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    (void)options;
    emulator *e = calloc(1, sizeof *e);
    assert_that(e, "out of memory");
    *e = (emulator){.base = {.backend = &emulator_backend, .graph = graph}, .arena = calloc(1, graph->arena_bytes)};
    assert_that(e->arena, "out of memory");
    *out = &e->base;
    return rn_cpu_workspace_init(&e->workspace, graph, err);
}

static rs_status write_arena(rn_plan *plan, size_t offset, const void *host, size_t bytes, rs_error *err) {
    (void)err;
    memcpy(((emulator *)plan)->arena + offset, host, bytes);
    return RS_OK;
}

static rs_status read_arena(void *host, rn_plan *plan, size_t offset, size_t bytes, rs_error *err) {
    (void)err;
    memcpy(host, ((emulator *)plan)->arena + offset, bytes);
    return RS_OK;
}

static void truncate_to_tf32(const rn_array *array) {
    for (size_t i = 0; i < array->count; i++) array->labels[i] &= ~0x1fff;
}

static rs_status run_node(rn_plan *plan, const rn_node *node, rs_error *err) {
    emulator *e = (emulator *)plan;
    RS_TRY(rn_probe_aim(&e->operands, plan->graph, node, err));
    RS_TRY(rn_probe_read_inputs(&e->operands, plan, err));
    rn_host_node *host = &e->operands.host;
    if (plan->graph->precision == RN_PRECISION_TF32 && rn_op_is_conv(node->op)) {
        truncate_to_tf32(&host->in.x);
        truncate_to_tf32(&host->in.w);
        truncate_to_tf32(&host->in.dy);
        truncate_to_tf32(&host->in.px);
        truncate_to_tf32(&host->in.pw);
    }
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        host->in.all[role].dtype = host->out.all[role].dtype = RN_F32;
        if (node->in.all[role] == node->out.all[role] && !rn_node_is_merged(node))
            host->out.all[role] = host->in.all[role];
    }
    if (rn_node_is_merged(node)) {
        rn_probe_predict(&e->operands, 0, &e->workspace);
    } else {
        rn_cpu_run(host, &e->workspace);
    }
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        if (node->out.all[role]) RS_TRY(rn_plan_write(plan, node->out.all[role], host->out.all[role].data, err));
    return RS_OK;
}

static rs_status step(rn_plan *plan, rs_error *err) {
    for (int i = 0; i < plan->graph->step.count; i++) RS_TRY(run_node(plan, &plan->graph->step.nodes[i], err));
    return RS_OK;
}

static const char *kernel_name(const rn_plan *plan, int node) { return rn_op_name(plan->graph->step.nodes[node].op); }

static void destroy(rn_plan *plan) {
    emulator *e = (emulator *)plan;
    rn_probe_free(&e->operands);
    rn_cpu_workspace_free(&e->workspace);
    free(e->arena);
    free(e);
}

const rn_backend emulator_backend = {.name = "emulator",
                                     .prepare = prepare,
                                     .write = write_arena,
                                     .read = read_arena,
                                     .run_node = run_node,
                                     .step = step,
                                     .kernel_name = kernel_name,
                                     .destroy = destroy};
