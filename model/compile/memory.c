/* Places the largest tensors first, each in the lowest gap that is free for as long as it lives. */
#include <limits.h>
#include <stdlib.h>

#include "model/compile/passes.h"

/* A side stream runs ahead of or behind its place in the list. Reusing its operands' memory too near that place would
 * be safe, as streams are ordered afterwards, but would make one stream wait for the other. */
enum { SIDE_STREAM_LEAD = 4, SIDE_STREAM_LAG = 4, WGRAD_STREAM_LAG = 24 };

typedef struct {
    rn_id id;
    int first, last; /* the nodes between which it lives: the step's from 0 on, the setup's before */
    size_t bytes, offset;
} block;

static void extend(block *b, int first, int last) {
    if (first < b->first) b->first = first;
    if (last > b->last) b->last = last;
}

static rn_id owner_of(const rn_graph *graph, rn_id id) {
    return graph->tensors[id].parent ? graph->tensors[id].parent : id;
}

static void extend_operands(block *blocks, const rn_graph *graph, const rn_operands *operands, int first, int last) {
    for (int role = 0; role < RN_ROLE_COUNT; role++) extend(&blocks[owner_of(graph, operands->all[role])], first, last);
}

static void follow_step(block *blocks, const rn_graph *graph) {
    for (int i = 0; i < graph->step.count; i++) {
        const rn_node *node = &graph->step.nodes[i];
        rn_group group = rn_nodes_group_of(&graph->step, i);
        int first = group.in_turn ? i : group.first, last = group.in_turn ? i : group.first + group.count - 1;
        bool beside = node->stream != RN_STREAM_MAIN;
        int lag = node->op == RN_CONV_WGRAD ? WGRAD_STREAM_LAG : beside ? SIDE_STREAM_LAG : 0;
        extend_operands(blocks, graph, &node->in, first, last + lag);
        extend_operands(blocks, graph, &node->out, first - (beside ? SIDE_STREAM_LEAD : 0), last + lag);
    }
}

static void follow_setup(block *blocks, const rn_graph *graph) {
    for (int i = 0; i < graph->setup.count; i++) {
        int place = i - graph->setup.count - SIDE_STREAM_LEAD;
        extend_operands(blocks, graph, &graph->setup.nodes[i].in, place, place);
    }
}

static size_t aligned_bytes(const rn_tensor *tensor) { return rn_aligned(rn_tensor_bytes(tensor)); }

static bool is_unused(const block *b) { return b->first > b->last; }

static void find_lifetimes(block *blocks, rn_graph *graph) {
    for (rn_id id = 0; id < graph->n_tensors; id++) {
        const rn_tensor *tensor = &graph->tensors[id];
        bool elsewhere = tensor->parent || tensor->storage == RN_PINNED;
        blocks[id] =
            (block){.id = id, .first = INT_MAX, .last = INT_MIN, .bytes = elsewhere ? 0 : aligned_bytes(tensor)};
    }
    follow_step(blocks, graph);
    for (rn_id id = 1; id < graph->n_tensors; id++) {
        rn_tensor *tensor = &graph->tensors[id];
        tensor->setup_only = rn_tensor_is_state(tensor) && !tensor->parent && is_unused(&blocks[id]);
        if (tensor->storage != RN_SCRATCH && !tensor->setup_only)
            extend(&blocks[id], tensor->storage == RN_RESULT ? INT_MAX : INT_MIN, INT_MAX);
    }
    follow_setup(blocks, graph);
}

static int by_size(const void *left, const void *right) {
    const block *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : a->id - b->id;
}

/* Gives blocks[count] an offset and moves it among the `count` before it, which are kept sorted by offset. */
static size_t place(block *blocks, int count) {
    block next = blocks[count];
    for (int i = 0; i < count; i++) {
        const block *other = &blocks[i];
        if (other->last < next.first || next.last < other->first) continue;
        if (other->offset >= next.offset + next.bytes) break;
        if (other->offset + other->bytes > next.offset) next.offset = other->offset + other->bytes;
    }
    for (; count > 0 && blocks[count - 1].offset > next.offset; count--) blocks[count] = blocks[count - 1];
    blocks[count] = next;
    return next.offset;
}

static void place_pinned(rn_graph *graph) {
    for (rn_tensor *tensor = graph->tensors; tensor < graph->tensors + graph->n_tensors; tensor++) {
        if (tensor->storage != RN_PINNED) continue;
        tensor->offset = graph->arena_bytes;
        graph->arena_bytes += aligned_bytes(tensor);
        graph->pinned_bytes += aligned_bytes(tensor);
    }
}

rs_status rn_plan_memory(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)options;
    block *blocks = calloc(graph->n_tensors, sizeof *blocks);
    if (!blocks) return rs_fail_memory(err);
    find_lifetimes(blocks, graph);
    for (rn_id id = 0; id < graph->n_tensors; id++)
        if (is_unused(&blocks[id])) blocks[id].bytes = 0; /* fused away */
    qsort(blocks, graph->n_tensors, sizeof *blocks, by_size);
    graph->arena_bytes = 0;
    for (int i = 0; i < graph->n_tensors && blocks[i].bytes; i++) {
        rn_tensor *tensor = &graph->tensors[blocks[i].id];
        size_t bytes = blocks[i].bytes;
        tensor->offset = place(blocks, i);
        if (tensor->offset + bytes > graph->arena_bytes) graph->arena_bytes = tensor->offset + bytes;
    }
    for (rn_id id = 1; id < graph->n_tensors; id++) {
        rn_tensor *view = &graph->tensors[id];
        if (view->parent)
            view->offset = graph->tensors[view->parent].offset + view->start * rn_dtype_bytes(view->dtype);
    }
    place_pinned(graph);
    free(blocks);
    return RS_OK;
}
