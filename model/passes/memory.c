/* Places the largest tensors first, each in the lowest gap that is free for as long as it lives. */
#include <limits.h>
#include <stdlib.h>

#include "model/passes/passes.h"

/* A side lane runs ahead of or behind its place in the list. Reusing its operands' memory too near that place would
 * be safe, as lanes are ordered afterwards, but would make one lane wait for the other. */
enum { SIDE_LANE_LEAD = 4, SIDE_LANE_LAG = 4, WGRAD_LANE_LAG = 12 };

typedef struct {
    rn_id id;
    int first, last; /* nodes of the step between which it lives */
    size_t bytes, offset;
} block;

static void extend(block *b, int first, int last) {
    if (first < b->first) b->first = first;
    if (last > b->last) b->last = last;
}

static rn_id owner_of(const rn_graph *graph, rn_id id) {
    return graph->tensors[id].parent ? graph->tensors[id].parent : id;
}

static void find_lifetimes(block *blocks, const rn_graph *graph) {
    for (rn_id id = 0; id < graph->n_tensors; id++) {
        const rn_tensor *tensor = &graph->tensors[id];
        size_t bytes = (rn_tensor_bytes(tensor) + RN_ALIGNMENT - 1) / RN_ALIGNMENT * RN_ALIGNMENT;
        blocks[id] = (block){.id = id, .first = INT_MAX, .last = INT_MIN, .bytes = tensor->parent ? 0 : bytes};
        if (tensor->storage != RN_SCRATCH)
            extend(&blocks[id], tensor->storage == RN_RESULT ? INT_MAX : INT_MIN, INT_MAX);
    }
    for (int i = 0; i < graph->step.count; i++) {
        const rn_node *node = &graph->step.nodes[i];
        bool beside = node->lane != RN_LANE_MAIN;
        int lag = node->op == RN_CONV_WGRAD ? WGRAD_LANE_LAG : beside ? SIDE_LANE_LAG : 0;
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            extend(&blocks[owner_of(graph, node->in.all[role])], i, i + lag);
            extend(&blocks[owner_of(graph, node->out.all[role])], i - (beside ? SIDE_LANE_LEAD : 0), i + lag);
        }
        /* One kernel may write both convolutions' results. */
        const rn_node *fed = node->feeds ? rn_node_fed(graph, node) : NULL;
        if (fed && fed->op == RN_CONV) extend(&blocks[owner_of(graph, fed->out.y)], i, i);
    }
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

void rn_plan_memory(rn_graph *graph) {
    block blocks[RN_MAX_TENSORS];
    find_lifetimes(blocks, graph);
    for (rn_id id = 0; id < graph->n_tensors; id++)
        if (blocks[id].first > blocks[id].last) blocks[id].bytes = 0; /* fused away */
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
}
