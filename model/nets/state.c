#include "model/nets/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "model/seeded.h"

static size_t total_bytes(const rn_state *state) {
    size_t count = 0;
    for (int i = 0; i < state->count; i++) count += rn_shape_count(state->entries[i].shape);
    return count * sizeof(float);
}

/* Gives all entries one block. Huge pages save most of the time that first touching 100 MB takes. */
static bool allocate_values(rn_state *state) {
    size_t bytes = total_bytes(state);
    float *next = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (next == MAP_FAILED) return false;
    madvise(next, bytes, MADV_HUGEPAGE);
    for (int i = 0; i < state->count; i++) {
        state->entries[i].values = next;
        next += rn_shape_count(state->entries[i].shape);
    }
    return true;
}

static void add_entry(rn_state *state, const rn_tensor *tensor, rn_state_kind kind) {
    rn_state_entry *entry = &state->entries[state->count++];
    *entry = (rn_state_entry){.kind = kind, .storage = tensor->storage, .shape = tensor->shape};
    memcpy(entry->name, tensor->name, sizeof entry->name);
}

/* Whether the skip connection is added to the node's result. */
static bool ends_block(const rn_nodes *step, const rn_node *node) {
    for (int i = 0; i < step->count; i++)
        if (step->nodes[i].op == RN_ADD && step->nodes[i].in.x == node->out.y) return true;
    return false;
}

static void list_entries(rn_state *state, const rn_graph *graph) {
    const rn_tensor *tensors = graph->tensors;
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        const rn_operands *in = &node->in;
        if (node->out.y == graph->logits) {
            add_entry(state, &tensors[in->w], RN_HEAD_WEIGHT);
            add_entry(state, &tensors[in->b], RN_HEAD_BIAS);
        } else if (node->op == RN_CONV) {
            add_entry(state, &tensors[in->w], RN_FILTER);
        } else if (node->op == RN_BN_FROZEN) {
            add_entry(state, &tensors[in->w], ends_block(&graph->step, node) ? RN_LAST_SCALE : RN_NORM_SCALE);
            add_entry(state, &tensors[in->b], RN_NORM_SHIFT);
            add_entry(state, &tensors[in->mean], RN_RUNNING_MEAN);
            add_entry(state, &tensors[in->var], RN_RUNNING_VARIANCE);
        }
    }
}

rs_status rn_state_create(rn_state **out, const rn_net *net, int classes, rs_error *err) {
    rn_graph *graph;
    rn_net_config any = {net, classes, .batch = 1, .height = RN_MIN_IMAGE_SIZE, .width = RN_MIN_IMAGE_SIZE};
    RS_TRY(rn_net_build(&graph, &any, err));
    rn_state *state = calloc(1, sizeof *state + graph->n_tensors * sizeof *state->entries);
    if (state) list_entries(state, graph);
    rn_graph_destroy(graph);
    if (!state || !allocate_values(state)) {
        free(state);
        return rs_fail_memory(err);
    }
    state->net = net;
    state->classes = classes;
    *out = state;
    return RS_OK;
}

void rn_state_destroy(rn_state *state) {
    if (state) munmap(state->entries[0].values, total_bytes(state));
    free(state);
}

static void fill(rn_state_entry *entry, float constant) {
    for (size_t i = 0; i < rn_shape_count(entry->shape); i++) entry->values[i] = constant;
}

void rn_state_initialise(rn_state *state, uint64_t seed, float last_scale) {
    float head_bound = 0; /* the head's bias follows its weight, and is drawn alike */
    for (int i = 0; i < state->count; i++) {
        rn_state_entry *entry = &state->entries[i];
        rn_shape shape = entry->shape;
        size_t count = rn_shape_count(shape);
        entry->batches = 0;
        if (entry->kind == RN_HEAD_WEIGHT) head_bound = (float)(1 / sqrt(shape.c));
        switch (entry->kind) {
        case RN_FILTER:
            rn_seeded_normal(entry->values, count, entry->name, seed, (float)sqrt(2.0 / (shape.n * shape.h * shape.w)));
            break;
        case RN_HEAD_WEIGHT:
        case RN_HEAD_BIAS: rn_seeded_uniform(entry->values, count, entry->name, seed, head_bound); break;
        case RN_LAST_SCALE: fill(entry, last_scale); break;
        case RN_NORM_SCALE:
        case RN_RUNNING_VARIANCE: fill(entry, 1); break;
        case RN_NORM_SHIFT:
        case RN_RUNNING_MEAN: fill(entry, 0); break;
        }
    }
}

const rn_state_entry *rn_state_find(const rn_state *state, const char *name) {
    for (int i = 0; i < state->count; i++)
        if (!strcmp(state->entries[i].name, name)) return &state->entries[i];
    return NULL;
}
