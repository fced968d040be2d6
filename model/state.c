#include "model/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "model/resnet50.h"
#include "model/seeded.h"

static bool is_state(const rn_tensor *tensor) {
    return tensor->storage == RN_PARAMETER || tensor->storage == RN_BUFFER;
}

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

static rn_state *list_entries(const rn_graph *graph) {
    rn_state *state = calloc(1, sizeof *state + graph->n_tensors * sizeof *state->entries);
    for (rn_id id = 1; state && id < graph->n_tensors; id++) {
        const rn_tensor *tensor = &graph->tensors[id];
        if (!is_state(tensor)) continue;
        rn_state_entry *entry = &state->entries[state->count++];
        *entry = (rn_state_entry){.storage = tensor->storage, .shape = tensor->shape};
        memcpy(entry->name, tensor->name, sizeof entry->name);
    }
    return state;
}

rs_status rn_state_create(rn_state **out, rs_error *err) {
    rn_graph *graph;
    rn_model_config any = {.batch = 1, .height = RN_MIN_IMAGE_SIZE, .width = RN_MIN_IMAGE_SIZE};
    RS_TRY(rn_resnet50_create(&graph, &any, err));
    rn_state *state = list_entries(graph);
    rn_graph_destroy(graph);
    if (!state || !allocate_values(state)) {
        free(state);
        return rs_fail_memory(err);
    }
    *out = state;
    return RS_OK;
}

void rn_state_destroy(rn_state *state) {
    if (state) munmap(state->entries[0].values, total_bytes(state));
    free(state);
}

static float constant_of(const char *name, float last_scale) {
    if (rs_ends_with(name, "bn3.weight")) return last_scale;
    return rs_ends_with(name, ".weight") || rs_ends_with(name, ".running_var") ? 1 : 0;
}

void rn_state_initialise(rn_state *state, uint64_t seed, float last_scale) {
    int features = rn_state_find(state, "fc.weight")->shape.c;
    for (int i = 0; i < state->count; i++) {
        rn_state_entry *entry = &state->entries[i];
        rn_shape shape = entry->shape;
        size_t count = rn_shape_count(shape);
        entry->batches = 0;
        if (rs_after(entry->name, "fc.")) {
            rn_seeded_uniform(entry->values, count, entry->name, seed, (float)(1 / sqrt(features)));
        } else if (shape.n > 1) {
            rn_seeded_normal(entry->values, count, entry->name, seed, (float)sqrt(2.0 / (shape.n * shape.h * shape.w)));
        } else {
            float constant = constant_of(entry->name, last_scale);
            for (size_t j = 0; j < count; j++) entry->values[j] = constant;
        }
    }
}

const rn_state_entry *rn_state_find(const rn_state *state, const char *name) {
    for (int i = 0; i < state->count; i++)
        if (!strcmp(state->entries[i].name, name)) return &state->entries[i];
    return NULL;
}

rs_status rn_state_upload(rn_plan *plan, const rn_state *state, rs_error *err) {
    for (int i = 0; i < state->count; i++) {
        const rn_state_entry *entry = &state->entries[i];
        RS_TRY(rn_plan_write(plan, rn_graph_find(plan->graph, entry->name), entry->values, err));
    }
    return rn_plan_setup(plan, err);
}

rs_status rn_state_download(rn_state *state, rn_plan *plan, int steps, rs_error *err) {
    for (int i = 0; i < state->count; i++) {
        rn_state_entry *entry = &state->entries[i];
        RS_TRY(rn_plan_read(entry->values, plan, rn_graph_find(plan->graph, entry->name), err));
        if (rs_ends_with(entry->name, ".running_var")) entry->batches += steps;
    }
    return RS_OK;
}
