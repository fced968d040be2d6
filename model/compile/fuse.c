#include "model/compile/passes.h"

static int producer_of(const rn_nodes *step, rn_id id) {
    for (int i = 0; i < step->count; i++)
        if (step->nodes[i].out.y == id) return i;
    return -1;
}

static int count_readers(const rn_nodes *step, rn_id id) {
    int readers = 0;
    for (int i = 0; i < step->count; i++)
        for (int role = 0; role < RN_ROLE_COUNT; role++) readers += step->nodes[i].in.all[role] == id;
    return readers;
}

static void fold(rn_graph *graph, rn_node *conv, const rn_node *norm) {
    rn_dtype dtype = rn_precision_dtype(graph->precision);
    rn_shape filter = graph->tensors[conv->in.w].shape;
    rn_node node = {.op = RN_FOLD, .in = norm->in};
    node.in.x = conv->in.w;
    conv->in.w = node.out.w = rn_graph_add_tensor(graph, RN_KEPT, dtype, filter, "%s.folded_weight", conv->layer);
    conv->in.b = node.out.b =
        rn_graph_add_tensor(graph, RN_KEPT, dtype, rn_vector(filter.n), "%s.folded_bias", conv->layer);
    rn_nodes_append(&graph->setup, conv->layer, node);
}

/* Makes `first` do the work of `second` as well, if it can. */
static bool absorb(rn_graph *graph, rn_node *first, const rn_node *second) {
    if ((first->op != RN_CONV && first->op != RN_BN) || first->relu) return false;
    if (second->op == RN_BN_FROZEN && first->op == RN_CONV && !first->in.b && !first->in.z) {
        fold(graph, first, second);
    } else if (second->op == RN_ADD && !first->in.z) {
        first->in.z = second->in.z;
    } else if (second->op == RN_RELU) {
        first->relu = true;
    } else {
        return false;
    }
    first->out.y = second->out.y;
    return true;
}

rs_status rn_fuse(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)err;
    if (options->no_fusion) return RS_OK;
    rn_nodes *step = &graph->step;
    for (int i = 0; i < step->count; i++) {
        rn_node *node = &step->nodes[i];
        int first = producer_of(step, node->in.x);
        if (first < 0 || count_readers(step, node->in.x) > 1 || !absorb(graph, &step->nodes[first], node)) continue;
        /* The fused node takes the later place, where the other addend of a sum is ready too. */
        *node = step->nodes[first];
        rn_nodes_remove(step, first);
        i--;
    }
    return RS_OK;
}
