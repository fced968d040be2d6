/* What follows from a node and its tensors: its shapes, its cost, and the memory that it touches. */
#pragma once

#include "model/graph/graph.h"

/* The input, filter and output, before any pool, of a convolution or of either of its gradients. */
typedef struct {
    rn_shape x, w, y;
} rn_conv_shapes;
rn_conv_shapes rn_node_conv_shapes(const rn_graph *graph, const rn_node *node);

/* Whether the node is a forward 1x1 convolution, of any stride. */
bool rn_node_is_pointwise(const rn_graph *graph, const rn_node *node);

/* Whether the node has any of the forms that op.h marks as merged. */
static inline bool rn_node_is_merged(const rn_node *node) {
    return node->pool || node->in.pw || (node->op == RN_CONV_DGRAD && node->in.mask) ||
           (node->op == RN_BN && !node->out.y) || (node->op == RN_BN_GRAD && !node->out.dx);
}

/* The values of x that a batch norm's sums are of. */
static inline rn_id rn_node_summed(const rn_node *norm) { return norm->in.picked ? norm->in.picked : norm->in.x; }

/* The matrix arithmetic of a node, and its traffic if each operand moves once. */
double rn_node_flops(const rn_graph *graph, const rn_node *node);
double rn_node_bytes(const rn_graph *graph, const rn_node *node);

/* Whether `id`, which may be 0, is one of the operands. */
bool rn_operands_have(const rn_operands *operands, rn_id id);

/* Whether any tensor of `a` shares a byte with any of `b`, in a compiled graph. */
bool rn_operands_overlap(const rn_graph *graph, const rn_operands *a, const rn_operands *b);
