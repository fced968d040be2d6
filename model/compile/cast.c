#include "model/compile/passes.h"

static void cast_operand(rn_graph *graph, const char *layer, rn_id *operand) {
    rn_dtype dtype = rn_precision_dtype(graph->precision);
    rn_tensor *source = &graph->tensors[*operand];
    if (!*operand || source->dtype == dtype) return;
    source->cast = rn_graph_add_tensor(graph, RN_KEPT, dtype, source->shape, "%s.cast", source->name);
    rn_nodes_append(&graph->setup, layer, (rn_node){.op = RN_CONVERT, .in.x = *operand, .out.y = source->cast});
    *operand = source->cast;
}

rs_status rn_cast_filters(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)options, (void)err;
    for (int i = 0; i < graph->step.count; i++) {
        rn_node *node = &graph->step.nodes[i];
        if (node->op != RN_CONV) continue;
        cast_operand(graph, node->layer, &node->in.w);
        cast_operand(graph, node->layer, &node->in.b);
    }
    return RS_OK;
}
