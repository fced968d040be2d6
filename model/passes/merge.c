/* Fusion across layers, which only some back ends have kernels for. Each saves a launch, and a trip of a large tensor
 * through memory. */
#include "model/passes/passes.h"

/* A smaller copy costs less than a mask adds to the convolution's latency. */
enum { WORTH_MASKING_BYTES = 3 << 20 };

static bool is_pointwise(const rn_graph *graph, const rn_node *node) {
    return node->op == RN_CONV && graph->tensors[node->in.w].shape.h == 1;
}

/* A block's last 1x1 convolution plus its projection is one product with a longer reduction. */
static bool merge_projection(const rn_graph *graph, rn_node *conv, const rn_node *projection) {
    if (!is_pointwise(graph, conv) || conv->in.z != projection->out.y) return false;
    if (!is_pointwise(graph, projection) || projection->relu || projection->in.z) return false;
    conv->in.z = 0;
    conv->in.px = projection->in.x;
    conv->in.pw = projection->in.w;
    conv->in.pb = projection->in.b;
    conv->projection_stride = projection->stride;
    return true;
}

static bool merge_pool(rn_node *pool, const rn_node *stem) {
    if (pool->op != RN_MAX_POOL || stem->op != RN_CONV || !stem->relu || pool->in.x != stem->out.y) return false;
    rn_id pooled = pool->out.y;
    *pool = *stem;
    pool->pool = true;
    pool->out.y = pooled;
    return true;
}

void rn_merge_layers(rn_graph *graph) {
    rn_nodes *step = &graph->step;
    /* Fusion leaves both kinds of pair side by side, and nothing else reads what passes between them. */
    for (int i = 1; i < step->count; i++) {
        rn_node *node = &step->nodes[i];
        if (merge_projection(graph, node, node - 1) || merge_pool(node, node - 1)) rn_nodes_remove(step, --i);
    }
}

/* The skip connection's gradient is the block's own, masked. If the node before masks what it writes, the batch norm
 * need not write a copy. */
static void move_mask(rn_nodes *step, rn_node *dgrad, rn_node *norm) {
    dgrad->in.mask = norm->in.mask;
    rn_id copy = norm->out.dz;
    norm->in.mask = norm->out.dz = 0;
    for (rn_node *node = norm; node < step->nodes + step->count; node++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            if (node->in.all[role] == copy) node->in.all[role] = norm->in.dy;
            if (node->out.all[role] == copy) node->out.all[role] = norm->in.dy;
        }
    }
}

void rn_merge_norms(rn_graph *graph) {
    rn_nodes *step = &graph->step;
    for (rn_node *node = step->nodes; node < step->nodes + step->count; node++) {
        const rn_node *norm = rn_node_fed_norm(graph, node);
        node->feeds_norm = norm;
        if (norm && norm->out.dz && rn_tensor_bytes(&graph->tensors[norm->out.dz]) >= WORTH_MASKING_BYTES)
            move_mask(step, node, &step->nodes[norm - step->nodes]);
    }
}
