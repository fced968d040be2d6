/* What a probe's node should write. */
#include "model/check/probe.h"
#include "model/reference/reference.h"

static void replace_by_squares(rn_array *array, float *squares) {
#pragma omp parallel for simd
    for (size_t i = 0; i < array->count; i++) squares[i] = array->values[i] * array->values[i];
    array->values = squares;
}

/* The sum of the products' squares is the same convolution, of the operands' squares. */
static void take_sums(rn_host_node bare, const rn_probe *probe, const rn_cpu_workspace *workspace) {
    rn_node node = *bare.node;
    node.relu = false;
    bare.node = &node;
    bare.in.b = bare.in.z = bare.in.dx = (rn_array){0};
    rn_cpu_run(&bare, workspace);
    replace_by_squares(node.op == RN_CONV_DGRAD ? &bare.in.dy : &bare.in.x, probe->spare[0]);
    replace_by_squares(node.op == RN_CONV_WGRAD ? &bare.in.dy : &bare.in.w, probe->spare[1]);
    for (int role = 0; role < RN_ROLE_COUNT; role++) bare.out.all[role].values = bare.out.all[role].slack;
    rn_cpu_run(&bare, workspace);
}

/* Leaves out a merged layer. */
static void predict(const rn_host_node *host, const rn_probe *probe, double flops, const rn_cpu_workspace *workspace) {
    double needed = rn_node_flops(host->graph, host->node);
    if (needed > flops) {
        take_sums(*host, probe, workspace);
        rn_reference_complete_conv(host, flops / needed);
    } else {
        rn_reference_run(host);
    }
}

/* A maximum is off by no more than the worst of its values may be. */
static void predict_pooled(const rn_probe *probe, double flops, const rn_cpu_workspace *workspace) {
    rn_host_node conv = probe->host;
    conv.out.y = probe->between;
    predict(&conv, probe, flops, workspace);
    rn_host_node pool = {conv.graph, &(rn_node){.op = RN_MAX_POOL}, .in.x = probe->between, .out.y = probe->host.out.y};
    pool.out.y.slack = NULL;
    rn_reference_run(&pool);
    pool.in.x.values = probe->between.slack;
    pool.out.y.values = probe->host.out.y.slack;
    rn_reference_run(&pool);
}

static void predict_projected(const rn_probe *probe, double flops, const rn_cpu_workspace *workspace) {
    rn_host_node conv = probe->host;
    const rn_node *merged = conv.node;
    rn_node node = {RN_CONV, .in = {.x = merged->in.px, .w = merged->in.pw}, .out = merged->out,
                    .stride = merged->projection_stride};
    rn_host_node projection = {conv.graph, &node, .in = {.x = conv.in.px, .w = conv.in.pw, .b = conv.in.pb},
                               .out.y = probe->between};
    predict(&projection, probe, flops, workspace);
    conv.in.z = probe->between;
    predict(&conv, probe, flops, workspace);
    for (size_t i = 0; i < conv.out.y.count; i++) conv.out.y.slack[i] += probe->between.slack[i];
}

static void predict_projected_gradient(const rn_probe *probe, double flops, const rn_cpu_workspace *workspace) {
    rn_host_node dgrad = probe->host;
    const rn_node *merged = dgrad.node;
    rn_node node = {RN_CONV_DGRAD, .in = {.dy = merged->in.dz, .w = merged->in.pw}, .out = merged->out,
                    .stride = merged->projection_stride};
    rn_host_node projection = {dgrad.graph, &node, .in = {.dy = dgrad.in.dz, .w = dgrad.in.pw},
                               .out.dx = probe->between};
    predict(&projection, probe, flops, workspace);
    dgrad.in.dx = probe->between;
    predict(&dgrad, probe, flops, workspace);
    for (size_t i = 0; i < dgrad.out.dx.count; i++)
        if (rn_mask_passes(&dgrad.in.mask, i)) dgrad.out.dx.slack[i] += probe->between.slack[i];
}

static void predict_whole_layer(const rn_probe *probe, double flops, const rn_cpu_workspace *workspace) {
    rn_host_node part = probe->host;
    rn_reference_merged_bn_grad(&probe->between, &part.in);
    /* The kernel rounds that gradient to the step's type, as one that is stored would be. */
    rn_from_float(probe->spare[0], probe->between.dtype, probe->between.values, probe->between.count);
    rn_to_float(probe->between.values, probe->spare[0], probe->between.dtype, probe->between.count);
    part.in.dy = probe->between;
    part.in.mask = (rn_array){0};
    rn_node dgrad = *part.node, wgrad = *part.node;
    dgrad.out.dw = wgrad.out.dx = 0;
    wgrad.op = RN_CONV_WGRAD;
    part.node = &dgrad;
    if (dgrad.out.dx) predict(&part, probe, flops, workspace);
    part.node = &wgrad;
    predict(&part, probe, flops, workspace);
}

void rn_probe_predict(rn_probe *probe, double flops, const rn_cpu_workspace *workspace) {
    const rn_node *node = probe->host.node;
    if (node->op == RN_CONV && node->pool) {
        predict_pooled(probe, flops, workspace);
    } else if (node->op == RN_CONV && node->in.px) {
        predict_projected(probe, flops, workspace);
    } else if (node->in.dz) {
        predict_projected_gradient(probe, flops, workspace);
    } else if (rn_op_is_conv(node->op) && node->in.px) {
        predict_whole_layer(probe, flops, workspace);
    } else {
        predict(&probe->host, probe, flops, workspace);
    }
}
