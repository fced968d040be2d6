/* Parameters lie end to end in the order that their gradients become ready, and so do gradients, momenta and casts.
 * A bucket is then one range of each. Filters and vectors are kept apart, as their gradients differ in type. */
#include <stdio.h>

#include "model/passes/passes.h"

enum {
    SLOT_ELEMENTS = RN_ALIGNMENT / 2, /* keeps every type aligned; the gaps hold zeros */
    LOCAL_BUCKET_BYTES = 8 << 20,
    SHARED_BUCKET_BYTES = 25 << 20, /* as in PyTorch's DDP */
};

/* Tensors with one element for each parameter. `sum` is where gradients are averaged, if in another type. */
typedef struct {
    rn_id weights, gradients, velocities, casts, sum;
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

static size_t slot_size(const rn_tensor *tensor) {
    return (rn_shape_count(tensor->shape) + SLOT_ELEMENTS - 1) / SLOT_ELEMENTS * SLOT_ELEMENTS;
}

static void put_inside(rn_graph *graph, rn_id id, rn_id parent, size_t start) {
    if (!id) return;
    rn_tensor *tensor = &graph->tensors[id];
    if (tensor->storage == RN_SCRATCH) tensor->storage = RN_KEPT;
    tensor->parent = parent;
    tensor->start = start;
    graph->tensors[parent].shape = rn_vector(start + slot_size(tensor));
}

static flat_group create_group(update *u, const char *name, rn_dtype gradient_type, rn_dtype sum_type) {
    rn_graph *graph = u->graph;
    rn_dtype dtype = rn_precision_dtype(graph->precision);
    rn_shape empty = rn_vector(0);
    flat_group group = {0};
    group.weights = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, empty, "%s", name);
    group.gradients = rn_graph_add_tensor(graph, RN_KEPT, gradient_type, empty, "%s.grad", name);
    group.velocities = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, empty, "%s.velocity", name);
    if (dtype != RN_F32) group.casts = rn_graph_add_tensor(graph, RN_KEPT, dtype, empty, "%s.cast", name);
    if (u->config->sharing.world > 1 && sum_type != gradient_type)
        group.sum = rn_graph_add_tensor(graph, RN_KEPT, sum_type, empty, "%s.sum", name);
    return group;
}

static void add_parameter(rn_graph *graph, flat_group *group, rn_id id) {
    const rn_tensor *parameter = &graph->tensors[id];
    put_inside(graph, id, group->weights, group->count);
    put_inside(graph, parameter->gradient, group->gradients, group->count);
    put_inside(graph, parameter->cast, group->casts, group->count);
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
}

static void close_bucket(update *u, bool with_vectors) {
    const rn_sharing *sharing = &u->config->sharing;
    char layer[RN_NAME_BYTES];
    snprintf(layer, sizeof layer, "bucket%d", u->buckets++);
    rn_id filters = open_range(u, &u->filters, u->filters.gradients);
    rn_id vectors = with_vectors ? open_range(u, &u->vectors, u->vectors.gradients) : 0;
    if (sharing->world > 1) {
        rn_lane lane = sharing->blocking_reduce ? RN_LANE_MAIN : RN_LANE_NETWORK;
        rn_id sum = open_range(u, &u->filters, u->filters.sum);
        if (sum) {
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
        add_parameter(u->graph, is_filter ? &u->filters : &u->vectors, id);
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
    u.filters =
        create_group(&u, "filters", rn_precision_dtype(graph->precision), sharing->bf16_gradients ? RN_BF16 : RN_F32);
    u.vectors = create_group(&u, "vectors", RN_F32, RN_F32);
    for (int left = count_filters(graph); left > 0;) {
        if (!collect(&u, &graph->step.nodes[u.position++])) continue;
        left--;
        /* Nothing hides the last bucket, so it holds only the last filter, and the vectors. */
        if (left <= 1 || (u.filters.count - u.filters.closed) * sizeof(float) >= bucket_bytes) close_bucket(&u, !left);
    }
    if (shared && !sharing->local_buffers) share_buffers(graph, sharing);
}
