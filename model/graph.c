#include "model/graph.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/passes/passes.h"

rn_graph *rn_graph_create(rn_precision precision) {
    rn_graph *graph = calloc(1, sizeof *graph);
    if (!graph) return NULL;
    graph->precision = precision;
    graph->n_tensors = 1;
    return graph;
}

void rn_graph_destroy(rn_graph *graph) { free(graph); }

rn_id rn_graph_add_tensor(rn_graph *graph, rn_storage storage, rn_dtype dtype, rn_shape shape, const char *format,
                          ...) {
    assert(graph->n_tensors < RN_MAX_TENSORS);
    rn_tensor tensor = {.storage = storage, .dtype = dtype, .shape = shape};
    va_list args;
    va_start(args, format);
    vsnprintf(tensor.name, sizeof tensor.name, format, args);
    va_end(args);
    graph->tensors[graph->n_tensors] = tensor;
    return graph->n_tensors++;
}

rn_node *rn_nodes_insert(rn_nodes *list, int position, const char *layer, rn_node node) {
    assert(list->count < RN_MAX_NODES);
    snprintf(node.layer, sizeof node.layer, "%s", layer);
    rn_node *slot = &list->nodes[position];
    memmove(slot + 1, slot, (size_t)(list->count++ - position) * sizeof *slot);
    *slot = node;
    return slot;
}

rn_node *rn_nodes_append(rn_nodes *list, const char *layer, rn_node node) {
    return rn_nodes_insert(list, list->count, layer, node);
}

void rn_nodes_remove(rn_nodes *list, int position) {
    rn_node *slot = &list->nodes[position];
    memmove(slot, slot + 1, (size_t)(--list->count - position) * sizeof *slot);
}

void rn_graph_finish(rn_graph *graph) {
    rn_plan_memory(graph);
    rn_order_lanes(graph);
}

rn_id rn_graph_find(const rn_graph *graph, const char *name) {
    for (rn_id id = 1; id < graph->n_tensors; id++)
        if (!strcmp(graph->tensors[id].name, name)) return id;
    return 0;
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

const char *rn_op_name(rn_op op) {
    static const char *const names[RN_OP_COUNT] = {
        [RN_CONV] = "conv",
        [RN_CONV_DGRAD] = "dgrad",
        [RN_CONV_WGRAD] = "wgrad",
        [RN_BIAS_GRAD] = "bias_grad",
        [RN_BN] = "bn",
        [RN_BN_GRAD] = "bn_grad",
        [RN_BN_FROZEN] = "bn_frozen",
        [RN_FOLD] = "fold",
        [RN_ADD] = "add",
        [RN_RELU] = "relu",
        [RN_RELU_GRAD] = "relu_grad",
        [RN_MAX_POOL] = "max_pool",
        [RN_MAX_POOL_GRAD] = "max_pool_grad",
        [RN_AVG_POOL] = "avg_pool",
        [RN_AVG_POOL_GRAD] = "avg_pool_grad",
        [RN_SPACE_TO_DEPTH] = "space_to_depth",
        [RN_SPACE_TO_DEPTH_GRAD] = "space_to_depth_grad",
        [RN_LOSS] = "loss",
        [RN_SGD] = "sgd",
        [RN_CONVERT] = "convert",
        [RN_ALL_REDUCE] = "all_reduce",
        [RN_BROADCAST] = "broadcast",
    };
    return names[op];
}

const char *rn_role_name(int role) {
    static const char *const names[RN_ROLE_COUNT] = {"x",      "w",        "b",  "z",    "y",   "dx",     "dw",
                                                     "db",     "dz",       "dy", "mean", "var", "stats",  "mask",
                                                     "labels", "velocity", "px", "pw",   "pb",  "picked", "taps"};
    return names[role];
}

rn_conv_shapes rn_node_conv_shapes(const rn_graph *graph, const rn_node *node) {
    assert(rn_op_is_conv(node->op));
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

static bool is_plain_pointwise(const rn_graph *graph, const rn_node *node) {
    return rn_node_is_pointwise(graph, node) && node->stride == 1;
}

static bool has_skip(const rn_node *node) { return node->in.z || node->in.px; }

const rn_node *rn_node_fed(const rn_graph *graph, const rn_node *node) {
    for (const rn_node *next = node + 1; next < graph->step.nodes + graph->step.count; next++) {
        if (next->lane != node->lane) continue;
        bool forward = node->op == RN_CONV && next->op == RN_BN && next->in.x == node->out.y;
        bool backward = node->op == RN_CONV_DGRAD && next->op == RN_BN_GRAD && next->in.dy == node->out.dx;
        bool junction = is_plain_pointwise(graph, node) && has_skip(node) && is_plain_pointwise(graph, next) &&
                        !has_skip(next) && next->in.x == node->out.y;
        return forward || backward || junction ? next : NULL;
    }
    return NULL;
}

double rn_node_flops(const rn_graph *graph, const rn_node *node) {
    if (!rn_op_is_conv(node->op)) return 0;
    rn_conv_shapes shapes = rn_node_conv_shapes(graph, node);
    int terms = shapes.w.h * shapes.w.w * shapes.w.c + graph->tensors[node->in.pw].shape.c;
    return 2.0 * (double)rn_shape_count(shapes.y) * terms;
}

double rn_node_bytes(const rn_graph *graph, const rn_node *node) {
    size_t bytes = 0;
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        bytes += rn_tensor_bytes(&graph->tensors[node->in.all[role]]) +
                 rn_tensor_bytes(&graph->tensors[node->out.all[role]]);
    return (double)bytes;
}
