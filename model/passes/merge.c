/* Fusion across layers, which only some back ends have kernels for. Each saves a launch, or a trip of a large tensor
 * through memory. */
#include "model/passes/passes.h"

/* From here on a kernel's time is its traffic. Below, it is latency, which more work in one kernel adds to. */
enum { LARGE_BYTES = 3 << 20 };

static bool is_large(const rn_graph *graph, rn_id id) { return rn_tensor_bytes(&graph->tensors[id]) >= LARGE_BYTES; }

/* A block's last 1x1 convolution plus its projection is one product with a longer reduction. */
static bool merge_projection(const rn_graph *graph, rn_node *conv, const rn_node *projection) {
    if (!rn_node_is_pointwise(graph, conv) || conv->in.z != projection->out.y) return false;
    if (!rn_node_is_pointwise(graph, projection) || projection->relu || projection->in.z) return false;
    conv->in.z = 0;
    conv->in.px = projection->in.x;
    conv->in.pw = projection->in.w;
    conv->in.pb = projection->in.b;
    conv->projection_stride = projection->stride;
    return true;
}

static bool merge_stem_pool(rn_node *pool, const rn_node *stem) {
    if (pool->op != RN_MAX_POOL || stem->op != RN_CONV || !stem->relu || pool->in.x != stem->out.y) return false;
    rn_id pooled = pool->out.y;
    *pool = *stem;
    pool->pool = true;
    pool->out.y = pooled;
    return true;
}

/* The projection's node is left to take its statistics. */
static void merge_projected_norm(const rn_graph *graph, rn_node *norm, rn_node *projection) {
    if (norm->op != RN_BN || projection->op != RN_BN || norm->in.z != projection->out.y) return;
    if (!is_large(graph, norm->in.z)) return;
    norm->in.z = projection->out.y = 0;
    norm->in.px = projection->in.x;
    norm->in.pw = projection->in.w;
    norm->in.pb = projection->in.b;
    norm->in.stats = projection->out.stats;
}

static bool merge_norm_pool(rn_graph *graph, rn_node *pool, const rn_node *norm) {
    if (pool->op != RN_MAX_POOL || norm->op != RN_BN || pool->in.x != norm->out.y) return false;
    rn_operands pooled = pool->out;
    const rn_tensor *y = &graph->tensors[pooled.y];
    *pool = *norm;
    pool->pool = true;
    pool->out.y = pooled.y;
    pool->out.taps = pooled.mask;
    pool->out.picked = rn_graph_add_tensor(graph, RN_SCRATCH, y->dtype, y->shape, "%s.picked", norm->layer);
    graph->tensors[norm->out.mask].shape = (rn_shape){y->shape.n, y->shape.h, y->shape.w, y->shape.c / 8};
    return true;
}

static bool merge_pool_gradient(const rn_nodes *step, rn_node *norm, const rn_node *pool) {
    if (pool->op != RN_MAX_POOL_GRAD || norm->op != RN_BN_GRAD || norm->in.dy != pool->out.dx) return false;
    const rn_node *forward = step->nodes;
    while (forward->out.taps != pool->in.mask) forward++;
    norm->pool = true;
    norm->in.dy = pool->in.dy;
    norm->in.taps = forward->out.taps;
    norm->in.picked = forward->out.picked;
    return true;
}

/* Makes `first` and the nodes after it use the tensor `to` for `from`. */
static void replace(rn_nodes *step, rn_node *first, rn_id from, rn_id to) {
    for (rn_node *node = first; node < step->nodes + step->count; node++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            if (node->in.all[role] == from) node->in.all[role] = to;
            if (node->out.all[role] == from) node->out.all[role] = to;
        }
    }
}

/* The skip connection's gradient is the block's own, masked. If the node before masks what it writes, the batch norm
 * need not write a copy. */
static void move_mask(rn_nodes *step, rn_node *dgrad, rn_node *norm) {
    dgrad->in.mask = norm->in.mask;
    rn_id copy = norm->out.dz;
    norm->in.mask = norm->out.dz = 0;
    replace(step, norm, copy, norm->in.dy);
}

/* A result that goes over an operand which nothing reads again takes no more of the cache. */
static void work_in_place(rn_graph *graph, rn_node *node) {
    if (node->op == RN_CONV && is_large(graph, node->in.z)) replace(&graph->step, node, node->out.y, node->in.z);
    if (node->op == RN_BN_GRAD) replace(&graph->step, node, node->out.dx, node->in.x);
}

void rn_merge_layers(rn_graph *graph) {
    rn_nodes *step = &graph->step;
    /* Fusion leaves each kind of pair side by side, and nothing else reads what passes between them. */
    for (int i = 1; i < step->count; i++) {
        rn_node *node = &step->nodes[i], *before = node - 1;
        merge_projected_norm(graph, node, before);
        if (merge_projection(graph, node, before) || merge_stem_pool(node, before) ||
            merge_norm_pool(graph, node, before) || merge_pool_gradient(step, node, before))
            rn_nodes_remove(step, --i);
    }
    for (rn_node *node = step->nodes; node < step->nodes + step->count; node++) {
        work_in_place(graph, node);
        const rn_node *fed = rn_node_fed(graph, node);
        node->feeds = fed && (fed->op != RN_CONV || is_large(graph, node->out.y));
        if (fed && is_large(graph, fed->out.dz)) move_mask(step, node, &step->nodes[fed - step->nodes]);
    }
}
