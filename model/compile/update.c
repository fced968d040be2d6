/* Parameters lie end to end in the order that their gradients become ready, and so do their momenta and casts. A bucket
 * is then one range of each, and one tensor of gradients, which can take memory that the backward pass has freed by
 * then. Filters and vectors are kept apart, as their gradients differ in type. */
#include <stdio.h>

#include "model/compile/passes.h"

enum {
    LOCAL_BUCKET_BYTES = 4 << 20,
    SHARED_BUCKET_BYTES = 25 << 20, /* as in PyTorch's DDP */
    SMALLEST_TAPERED_BYTES = 1 << 20,
};

/* Tensors with one element for each parameter. `gradients` are the open bucket's. */
typedef struct {
    const char *name;
    rn_id weights, velocities, casts, gradients;
    size_t count, closed; /* elements so far, and those already in a bucket */
} flat_store;

typedef struct {
    rn_graph *graph;
    const rn_compile_options *options;
    float scale;
    flat_store filters, vectors;
    int buckets;
    int position; /* where the next node goes */
} update;

/* Keeps what follows aligned in any type. */
static size_t slot_size(const rn_tensor *tensor) {
    size_t count = rn_shape_count(tensor->shape), unit = RN_ALIGNMENT / 2;
    return (count + unit - 1) / unit * unit;
}

/* The parent grows to hold `slot` elements from `start` on. */
static void put_inside(rn_graph *graph, rn_id id, rn_id parent, size_t start, size_t slot) {
    if (!id) return;
    rn_tensor *tensor = &graph->tensors[id], *whole = &graph->tensors[parent];
    if (tensor->storage == RN_SCRATCH) tensor->storage = whole->storage;
    tensor->parent = parent;
    tensor->start = start;
    if (start + slot > rn_shape_count(whole->shape)) whole->shape = rn_vector(start + slot);
}

static flat_store create_store(rn_graph *graph, const char *name) {
    rn_dtype dtype = rn_precision_dtype(graph->precision);
    rn_shape empty = rn_vector(0);
    flat_store store = {.name = name};
    store.weights = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, empty, "%s", name);
    store.velocities = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, empty, "%s.velocity", name);
    if (dtype != RN_F32) store.casts = rn_graph_add_tensor(graph, RN_KEPT, dtype, empty, "%s.cast", name);
    return store;
}

/* Gaps must hold zeros, so the memory of vectors' gradients is never reused. That of filters' is, so they have no gaps:
 * each but the last must fill its slot. */
static void add_parameter(update *u, rn_id id, bool is_filter) {
    rn_graph *graph = u->graph;
    flat_store *store = is_filter ? &u->filters : &u->vectors;
    const rn_tensor *parameter = &graph->tensors[id];
    size_t slot = is_filter ? rn_shape_count(parameter->shape) : slot_size(parameter);
    RS_ASSERT(store->count % (RN_ALIGNMENT / 2) == 0);
    if (!store->gradients)
        store->gradients =
            rn_graph_add_tensor(graph, is_filter ? RN_RESULT : RN_KEPT, graph->tensors[parameter->gradient].dtype,
                                rn_vector(0), "%s[%zu:].grad", store->name, store->closed);
    put_inside(graph, id, store->weights, store->count, slot);
    put_inside(graph, parameter->cast, store->casts, store->count, slot);
    put_inside(graph, parameter->gradient, store->gradients, store->count - store->closed, slot);
    store->count += slot;
}

/* The part of `whole` that no bucket has yet. */
static rn_id open_range(update *u, const flat_store *store, rn_id whole) {
    if (!whole) return 0;
    const rn_tensor *parent = &u->graph->tensors[whole];
    rn_id view = rn_graph_add_tensor(u->graph, RN_KEPT, parent->dtype, rn_vector(store->count - store->closed),
                                     "%s[%zu:%zu]", parent->name, store->closed, store->count);
    put_inside(u->graph, view, whole, store->closed, store->count - store->closed);
    return view;
}

static void emit(update *u, const char *layer, rn_node node) {
    rn_nodes_insert(&u->graph->step, u->position++, layer, node);
}

static void emit_sgd(update *u, const char *layer, flat_store *store, rn_id gradients) {
    rn_id w = open_range(u, store, store->weights), velocity = open_range(u, store, store->velocities);
    emit(u, layer,
         (rn_node){.op = RN_SGD,
                   .in = {.w = w, .dw = gradients, .velocity = velocity},
                   .out = {.w = w, .velocity = velocity, .y = open_range(u, store, store->casts)},
                   .scale = u->scale,
                   .lr = u->options->lr,
                   .momentum = u->options->momentum,
                   .stream = RN_STREAM_UPDATE});
    store->closed = store->count;
    store->gradients = 0;
}

static void close_bucket(update *u, bool with_vectors) {
    const rn_sharing *sharing = &u->options->sharing;
    char layer[RN_NAME_BYTES];
    snprintf(layer, sizeof layer, "bucket%d", u->buckets++);
    rn_id filters = u->filters.gradients, vectors = with_vectors ? u->vectors.gradients : 0;
    if (rn_sharing_ranks(sharing)) {
        rn_stream stream = sharing->blocking_reduce ? RN_STREAM_MAIN : RN_STREAM_NETWORK;
        const rn_tensor *own = &u->graph->tensors[filters];
        rn_dtype sent = sharing->bf16_gradients ? RN_BF16 : RN_F32;
        if (sent != own->dtype) {
            rn_id sum = rn_graph_add_tensor(u->graph, RN_RESULT, sent, own->shape, "%s.sum", layer);
            emit(u, layer, (rn_node){.op = RN_CONVERT, .in.x = filters, .out.y = sum, .stream = stream});
            filters = sum;
        }
        rn_operands both = {.x = filters, .z = vectors};
        emit(u, layer, (rn_node){.op = RN_ALL_REDUCE, .in = both, .out = both, .stream = stream});
    }
    if (vectors) emit_sgd(u, "vectors", &u->vectors, vectors);
    emit_sgd(u, layer, &u->filters, filters);
}

/* Adds the parameters whose gradients `node` writes. Returns how many filters were among them. */
static int collect(update *u, const rn_node *node) {
    bool of_filter = rn_op_is_conv(node->op) || node->op == RN_SPACE_TO_DEPTH_GRAD;
    int filters = 0;
    for (rn_id id = 1; id < u->graph->n_tensors; id++) {
        const rn_tensor *tensor = &u->graph->tensors[id];
        if (tensor->storage != RN_PARAMETER || !rn_operands_have(&node->out, tensor->gradient)) continue;
        add_parameter(u, id, of_filter);
        filters += of_filter;
    }
    return filters;
}

/* The same for the next group of nodes, which it passes. */
static int collect_group(update *u) {
    const rn_nodes *step = &u->graph->step;
    int filters = 0;
    for (int left = rn_nodes_group_of(step, u->position).count; left > 0; left--)
        filters += collect(u, &step->nodes[u->position++]);
    return filters;
}

/* Also gives the number of their values. */
static int count_filters(size_t *values, const rn_graph *graph) {
    int filters = 0;
    *values = 0;
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        if (!rn_op_is_conv(node->op) || !node->out.dw) continue;
        filters++;
        *values += rn_shape_count(graph->tensors[node->out.dw].shape);
    }
    return filters;
}

/* Nothing hides the all-reduce of what becomes ready last. So between ranks the buckets shrink toward the end: one also
 * closes once it holds three times as much as is still to come. */
static bool is_tapered_off(const update *u, size_t all_values) {
    size_t open = u->filters.count - u->filters.closed;
    return open * sizeof(float) >= SMALLEST_TAPERED_BYTES && u->filters.count + open / 3 >= all_values;
}

static void share_buffers(rn_graph *graph, const rn_sharing *sharing) {
    rn_id all = rn_graph_add_tensor(graph, RN_KEPT, RN_F32, rn_vector(0), "buffers");
    for (rn_id id = 1; id < graph->n_tensors; id++) {
        const rn_tensor *tensor = &graph->tensors[id];
        if (tensor->storage == RN_BUFFER) put_inside(graph, id, all, graph->tensors[all].shape.c, slot_size(tensor));
    }
    rn_stream stream = sharing->blocking_broadcast ? RN_STREAM_MAIN : RN_STREAM_NETWORK;
    rn_nodes_insert(&graph->step, 0, "buffers",
                    (rn_node){.op = RN_BROADCAST, .in.x = all, .out.x = all, .stream = stream});
}

rs_status rn_add_update(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)err;
    if (!options->train) return RS_OK;
    const rn_sharing *sharing = &options->sharing;
    int ranks = rn_sharing_ranks(sharing);
    size_t bucket_bytes = sharing->bucket_bytes ? sharing->bucket_bytes
                          : ranks               ? SHARED_BUCKET_BYTES
                                                : LOCAL_BUCKET_BYTES;
    float scale = 1 / (rn_precisions[graph->precision].loss_scale * (float)(ranks ? ranks : 1));
    update u = {.graph = graph, .options = options, .scale = scale};
    u.filters = create_store(graph, "filters");
    u.vectors = create_store(graph, "vectors");
    size_t all_values;
    for (int left = count_filters(&all_values, graph); left > 0;) {
        int filters = collect_group(&u);
        left -= filters;
        /* Nothing hides the last bucket, so it holds only the last filter, and the vectors. */
        bool full = left <= 1 || (u.filters.count - u.filters.closed) * sizeof(float) >= bucket_bytes;
        full |= ranks && is_tapered_off(&u, all_values);
        if (filters && full) close_bucket(&u, !left);
    }
    if (ranks && !sharing->local_buffers) share_buffers(graph, sharing);
    return RS_OK;
}
