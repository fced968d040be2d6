#include <stdlib.h>

#include "model/compile/passes.h"

typedef struct {
    rn_graph *graph;
    bool *trainable; /* by tensor: it depends on a parameter, and so has a gradient */
    rn_stream wgrad_stream;
} backward;

/* Creates the gradient of `id`. Vectors' are float32; all others have their tensor's type, as under autocast. */
static rn_id new_gradient(rn_graph *graph, rn_id id, bool vector) {
    rn_tensor *tensor = &graph->tensors[id];
    RS_ASSERT(!tensor->gradient);
    tensor->gradient =
        rn_graph_add_tensor(graph, RN_SCRATCH, vector ? RN_F32 : tensor->dtype, tensor->shape, "%s.grad", tensor->name);
    return tensor->gradient;
}

static void emit(rn_graph *graph, const rn_node *forward, rn_node node) {
    node.stride = forward->stride;
    node.pad = forward->pad;
    if (node.stream == RN_STREAM_MAIN) node.stream = forward->stream;
    rn_nodes_append(&graph->step, forward->layer, node);
}

/* The common case: one input, whose gradient nothing else adds to. */
static void emit_unary(rn_graph *graph, const rn_node *forward, rn_op op, rn_operands in) {
    emit(graph, forward, (rn_node){.op = op, .in = in, .out.dx = new_gradient(graph, forward->in.x, false)});
}

static void conv_backward(backward *b, const rn_node *conv, rn_id dy) {
    rn_graph *graph = b->graph;
    RS_ASSERT(!conv->relu && !conv->in.z);
    if (b->trainable[conv->in.x]) {
        rn_id so_far = graph->tensors[conv->in.x].gradient; /* from the skip connection */
        emit(graph, conv,
             (rn_node){.op = RN_CONV_DGRAD,
                       .in = {.dy = dy, .w = conv->in.w, .dx = so_far},
                       .out.dx = so_far ? so_far : new_gradient(graph, conv->in.x, false)});
    }
    /* Nothing in the main stream waits for a filter's gradient, so these alternate between two streams beside it. */
    rn_stream stream = b->wgrad_stream == RN_STREAM_WGRAD_A ? RN_STREAM_WGRAD_B : RN_STREAM_WGRAD_A;
    b->wgrad_stream = stream;
    if (conv->in.b)
        emit(graph, conv,
             (rn_node){
                 .op = RN_BIAS_GRAD, .in.dy = dy, .out.db = new_gradient(graph, conv->in.b, true), .stream = stream});
    emit(graph, conv,
         (rn_node){.op = RN_CONV_WGRAD,
                   .in = {.x = conv->in.x, .dy = dy},
                   .out.dw = new_gradient(graph, conv->in.w, false),
                   .stream = stream});
}

static rn_id add_mask(rn_graph *graph, rn_node *node, int elements_a_byte) {
    rn_shape shape = graph->tensors[node->out.y].shape;
    shape.c /= elements_a_byte;
    return node->out.mask = rn_graph_add_tensor(graph, RN_SCRATCH, RN_U8, shape, "%s.mask", node->layer);
}

static void norm_backward(rn_graph *graph, rn_node *norm, rn_id dy) {
    rn_node node = {.op = RN_BN_GRAD, .in = {.dy = dy, .x = norm->in.x, .w = norm->in.w, .stats = norm->out.stats}};
    if (norm->relu) node.in.mask = add_mask(graph, norm, 8);
    node.out.dx = new_gradient(graph, norm->in.x, false);
    node.out.dw = new_gradient(graph, norm->in.w, true);
    node.out.db = new_gradient(graph, norm->in.b, true);
    if (norm->in.z) node.out.dz = new_gradient(graph, norm->in.z, false);
    emit(graph, norm, node);
}

static void node_backward(backward *b, rn_node *node) {
    rn_graph *graph = b->graph;
    rn_id dy = graph->tensors[node->out.y].gradient;
    switch (node->op) {
    case RN_CONV: conv_backward(b, node, dy); break;
    case RN_BN: norm_backward(graph, node, dy); break;
    case RN_ADD: graph->tensors[node->in.x].gradient = graph->tensors[node->in.z].gradient = dy; break;
    case RN_RELU: emit_unary(graph, node, RN_RELU_GRAD, (rn_operands){.dy = dy, .y = node->out.y}); break;
    case RN_MAX_POOL:
        emit_unary(graph, node, RN_MAX_POOL_GRAD, (rn_operands){.dy = dy, .mask = add_mask(graph, node, 1)});
        break;
    case RN_AVG_POOL: emit_unary(graph, node, RN_AVG_POOL_GRAD, (rn_operands){.dy = dy}); break;
    default: RS_ASSERT(!"the op has no gradient");
    }
}

static void mark_trainable(backward *b) {
    const rn_graph *graph = b->graph;
    for (rn_id id = 1; id < graph->n_tensors; id++) {
        const rn_tensor *tensor = &graph->tensors[id];
        if (tensor->storage == RN_PARAMETER) b->trainable[tensor->cast ? tensor->cast : id] = true;
    }
    for (int i = 0; i < graph->step.count; i++) {
        const rn_node *node = &graph->step.nodes[i];
        for (int role = 0; role < RN_ROLE_COUNT; role++) b->trainable[node->out.y] |= b->trainable[node->in.all[role]];
    }
}

static void add_loss(rn_graph *graph) {
    int batch = graph->tensors[graph->logits].shape.n;
    graph->labels = rn_graph_add_tensor(graph, RN_KEPT, RN_I32, rn_vector(batch), "labels");
    graph->loss = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, rn_vector(1), "loss");
    rn_nodes_append(&graph->step, "loss",
                    (rn_node){.op = RN_LOSS,
                              .in = {.x = graph->logits, .labels = graph->labels},
                              .out = {.y = graph->loss, .dx = new_gradient(graph, graph->logits, false)},
                              .scale = rn_precisions[graph->precision].loss_scale});
}

rs_status rn_add_backward(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    if (!options->train) return RS_OK;
    backward b = {.graph = graph, .trainable = calloc(graph->n_tensors, sizeof(bool))};
    if (!b.trainable) return rs_fail_memory(err);
    mark_trainable(&b);
    int forward_count = graph->step.count;
    add_loss(graph);
    for (int i = forward_count - 1; i >= 0; i--)
        if (b.trainable[graph->step.nodes[i].out.y]) node_backward(&b, &graph->step.nodes[i]);
    for (rn_id id = 1; id < graph->n_tensors; id++) {
        rn_tensor *tensor = &graph->tensors[id];
        if (tensor->cast) tensor->gradient = graph->tensors[tensor->cast].gradient;
    }
    free(b.trainable);
    return RS_OK;
}
