/* Parameters lie end to end in the order that their gradients become ready, and so do their momenta and casts. A bucket
 * is then one range of each, and one tensor of gradients, which can take memory that the backward pass has freed by
 * then. Filters and vectors are kept apart, as their gradients differ in type. */
#include <stdio.h>

#include "model/passes/passes.h"

enum {
    LOCAL_BUCKET_BYTES = 4 << 20,
    SHARED_BUCKET_BYTES = 25 << 20, /* as in PyTorch's DDP */
};

/* Tensors with one element for each parameter. `gradients` are the open bucket's. */
typedef struct {
    const char *name;
    rn_id weights, velocities, casts, gradients;
    size_t count, closed; /* elements so far, and those already in a bucket */
} flat_group;

typedef struct {
    rn_graph *graph;
    const rn_model_config *config;
    float scale;
    flat_group filters, vectors;
    int buckets;
    int position; /* where the next node goes */
} update;

/* Keeps what follows aligned in any type. Only the stem's filter needs no gap: it comes last. */
static size_t slot_size(const rn_tensor *tensor) {
    size_t count = rn_shape_count(tensor->shape), unit = RN_ALIGNMENT / 2;
    return tensor->shape.n > 1 ? count : (count + unit - 1) / unit * unit;
}

static void put_inside(rn_graph *graph, rn_id id, rn_id parent, size_t start) {
    if (!id) return;
    rn_tensor *tensor = &graph->tensors[id], *whole = &graph->tensors[parent];
    if (tensor->storage == RN_SCRATCH) tensor->storage = whole->storage;
    tensor->parent = parent;
    tensor->start = start;
    size_t end = start + slot_size(tensor);
    if (end > rn_shape_count(whole->shape)) whole->shape = rn_vector(end);
}

static flat_group create_group(rn_graph *graph, const char *name) {
    rn_dtype dtype = rn_precision_dtype(graph->precision);
    rn_shape empty = rn_vector(0);
    flat_group group = {.name = name};
    group.weights = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, empty, "%s", name);
    group.velocities = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, empty, "%s.velocity", name);
    if (dtype != RN_F32) group.casts = rn_graph_add_tensor(graph, RN_KEPT, dtype, empty, "%s.cast", name);
    return group;
}

/* The gaps between vectors must hold zeros, so their gradients' memory is never reused. */
static void add_parameter(rn_graph *graph, flat_group *group, rn_id id, rn_storage gradient_storage) {
    const rn_tensor *parameter = &graph->tensors[id];
    if (!group->gradients)
        group->gradients = rn_graph_add_tensor(graph, gradient_storage, graph->tensors[parameter->gradient].dtype,
                                               rn_vector(0), "%s[%zu:].grad", group->name, group->closed);
    put_inside(graph, id, group->weights, group->count);
    put_inside(graph, parameter->cast, group->casts, group->count);
    put_inside(graph, parameter->gradient, group->gradients, group->count - group->closed);
    group->count += slot_size(parameter);
}

/* The part of `whole` that no bucket has yet. */
static rn_id open_range(update *u, const flat_group *group, rn_id whole) {
    if (!whole) return 0;
    const rn_tensor *parent = &u->graph->tensors[whole];
    rn_id view = rn_graph_add_tensor(u->graph, RN_KEPT, parent->dtype, rn_vector(group->count - group->closed),
                                     "%s[%zu:%zu]", parent->name, group->closed, group->count);
    put_inside(u->graph, view, whole, group->closed);
    return view;
}

static void emit(update *u, const char *layer, rn_node node) {
    rn_nodes_insert(&u->graph->step, u->position++, layer, node);
}

static void emit_sgd(update *u, const char *layer, flat_group *group, rn_id gradients) {
    rn_id w = open_range(u, group, group->weights), velocity = open_range(u, group, group->velocities);
    emit(u, layer,
         (rn_node){.op = RN_SGD,
                   .in = {.w = w, .dw = gradients, .velocity = velocity},
                   .out = {.w = w, .velocity = velocity, .y = open_range(u, group, group->casts)},
                   .scale = u->scale,
                   .lr = u->config->lr,
                   .momentum = u->config->momentum,
                   .lane = RN_LANE_UPDATE});
    group->closed = group->count;
    group->gradients = 0;
}

static void close_bucket(update *u, bool with_vectors) {
    const rn_sharing *sharing = &u->config->sharing;
    char layer[RN_NAME_BYTES];
    snprintf(layer, sizeof layer, "bucket%d", u->buckets++);
    rn_id filters = u->filters.gradients, vectors = with_vectors ? u->vectors.gradients : 0;
    if (sharing->world > 1) {
        rn_lane lane = sharing->blocking_reduce ? RN_LANE_MAIN : RN_LANE_NETWORK;
        const rn_tensor *own = &u->graph->tensors[filters];
        rn_dtype sent = sharing->bf16_gradients ? RN_BF16 : RN_F32;
        if (sent != own->dtype) {
            rn_id sum = rn_graph_add_tensor(u->graph, RN_RESULT, sent, own->shape, "%s.sum", layer);
            emit(u, layer, (rn_node){.op = RN_CONVERT, .in.x = filters, .out.y = sum, .lane = lane});
            filters = sum;
        }
        rn_operands both = {.x = filters, .z = vectors};
        emit(u, layer, (rn_node){.op = RN_ALL_REDUCE, .in = both, .out = both, .lane = lane});
    }
    if (vectors) emit_sgd(u, "vectors", &u->vectors, vectors);
    emit_sgd(u, layer, &u->filters, filters);
}

/* Adds the parameters whose gradients `node` writes. Returns how many filters were among them. */
static int collect(update *u, const rn_node *node) {
    int filters = 0;
    for (rn_id id = 1; id < u->graph->n_tensors; id++) {
        const rn_tensor *tensor = &u->graph->tensors[id];
        if (tensor->storage != RN_PARAMETER) continue;
        if (tensor->gradient != node->out.dw && tensor->gradient != node->out.db && tensor->gradient != node->out.dx)
            continue;
        bool is_filter = tensor->shape.n > 1;
        add_parameter(u->graph, is_filter ? &u->filters : &u->vectors, id, is_filter ? RN_RESULT : RN_KEPT);
        filters += is_filter;
    }
    return filters;
}

static int count_filters(const rn_graph *graph) {
    int filters = 0;
    for (int i = 0; i < graph->step.count; i++) filters += graph->step.nodes[i].op == RN_CONV_WGRAD;
    return filters;
}

static void share_buffers(rn_graph *graph, const rn_sharing *sharing) {
    rn_id all = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, rn_vector(0), "buffers");
    for (rn_id id = 1; id < graph->n_tensors; id++)
        if (graph->tensors[id].storage == RN_BUFFER) put_inside(graph, id, all, graph->tensors[all].shape.c);
    rn_lane lane = sharing->blocking_broadcast ? RN_LANE_MAIN : RN_LANE_NETWORK;
    rn_nodes_insert(&graph->step, 0, "buffers", (rn_node){.op = RN_BROADCAST, .in.x = all, .out.x = all, .lane = lane});
}

void rn_add_update(rn_graph *graph, const rn_model_config *config, float loss_scale) {
    const rn_sharing *sharing = &config->sharing;
    bool shared = sharing->world > 1;
    size_t bucket_bytes = sharing->bucket_bytes ? sharing->bucket_bytes
                          : shared              ? SHARED_BUCKET_BYTES
                                                : LOCAL_BUCKET_BYTES;
    update u = {.graph = graph, .config = config, .scale = 1 / (loss_scale * (float)(shared ? sharing->world : 1))};
    u.filters = create_group(graph, "filters");
    u.vectors = create_group(graph, "vectors");
    for (int left = count_filters(graph); left > 0;) {
        if (!collect(&u, &graph->step.nodes[u.position++])) continue;
        left--;
        /* Nothing hides the last bucket, so it holds only the last filter, and the vectors. */
        if (left > 1 && (u.filters.count - u.filters.closed) * sizeof(float) < bucket_bytes) continue;
        /* An all-reduce in the main lane must not come between a batch norm and the node that feeds it. Parting
         * them instead would change their kernels, and with those the step's bits. */
        const rn_node *next = &graph->step.nodes[u.position];
        if (sharing->blocking_reduce && left && next->op == RN_BN_GRAD) collect(&u, next), u.position++;
        close_bucket(&u, !left);
    }
    if (shared && !sharing->local_buffers) share_buffers(graph, sharing);
}
