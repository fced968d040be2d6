#include "model/graph/node.h"

rn_conv_shapes rn_node_conv_shapes(const rn_graph *graph, const rn_node *node) {
    RS_ASSERT(rn_op_is_conv(node->op));
    rn_conv_shapes shapes = {.x = graph->tensors[node->op == RN_CONV_DGRAD ? node->out.dx : node->in.x].shape,
                             .w = graph->tensors[node->op == RN_CONV_WGRAD ? node->out.dw : node->in.w].shape,
                             .y = graph->tensors[node->op == RN_CONV ? node->out.y : node->in.dy].shape};
    if (node->pool) {
        shapes.y.h = (shapes.x.h + 2 * node->pad - shapes.w.h) / node->stride + 1;
        shapes.y.w = (shapes.x.w + 2 * node->pad - shapes.w.w) / node->stride + 1;
    }
    return shapes;
}

bool rn_node_is_pointwise(const rn_graph *graph, const rn_node *node) {
    return node->op == RN_CONV && graph->tensors[node->in.w].shape.h == 1;
}

double rn_node_flops(const rn_graph *graph, const rn_node *node) {
    if (!rn_op_is_conv(node->op)) return 0;
    rn_conv_shapes shapes = rn_node_conv_shapes(graph, node);
    int terms = shapes.w.h * shapes.w.w * shapes.w.c;
    if (node->op == RN_CONV) terms += graph->tensors[node->in.pw].shape.c;
    if (node->out.dx && node->out.dw) terms *= 2;
    double projected = (double)rn_shape_count(graph->tensors[node->in.dz].shape) * shapes.x.c;
    return 2 * ((double)rn_shape_count(shapes.y) * terms + projected);
}

double rn_node_bytes(const rn_graph *graph, const rn_node *node) {
    size_t bytes = 0;
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        bytes += rn_tensor_bytes(&graph->tensors[node->in.all[role]]) +
                 rn_tensor_bytes(&graph->tensors[node->out.all[role]]);
    return (double)bytes;
}

bool rn_operands_have(const rn_operands *operands, rn_id id) {
    for (int role = 0; id && role < RN_ROLE_COUNT; role++)
        if (operands->all[role] == id) return true;
    return false;
}

bool rn_operands_overlap(const rn_graph *graph, const rn_operands *a, const rn_operands *b) {
    for (int i = 0; i < RN_ROLE_COUNT; i++) {
        if (!a->all[i]) continue;
        const rn_tensor *first = &graph->tensors[a->all[i]];
        size_t end = first->offset + rn_tensor_bytes(first);
        for (int j = 0; j < RN_ROLE_COUNT; j++) {
            const rn_tensor *second = &graph->tensors[b->all[j]];
            if (b->all[j] && second->offset < end && first->offset < second->offset + rn_tensor_bytes(second))
                return true;
        }
    }
    return false;
}
