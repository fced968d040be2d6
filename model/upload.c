#include "model/upload.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/seeded.h"

static rn_id tensor_of(const rn_plan *plan, const rn_state_entry *entry) {
    rn_id id = rn_graph_find(plan->graph, entry->name);
    RS_ASSERT(id && rn_shape_count(plan->graph->tensors[id].shape) == rn_shape_count(entry->shape));
    return id;
}

rs_status rn_state_stage(rn_plan *plan, const rn_state *state, const rn_node *node, rs_error *err) {
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        rn_id id = node->in.all[role];
        const rn_tensor *tensor = &plan->graph->tensors[id];
        if (tensor->setup_only) RS_TRY(rn_plan_write(plan, id, rn_state_find(state, tensor->name)->values, err));
    }
    return RS_OK;
}

rs_status rn_state_upload(rn_plan *plan, const rn_state *state, rs_error *err) {
    const rn_graph *graph = plan->graph;
    for (int i = 0; i < state->count; i++) {
        rn_id id = tensor_of(plan, &state->entries[i]);
        if (!graph->tensors[id].setup_only) RS_TRY(rn_plan_write(plan, id, state->entries[i].values, err));
    }
    for (int i = 0; i < graph->setup.count; i++) {
        RS_TRY(rn_state_stage(plan, state, &graph->setup.nodes[i], err));
        RS_TRY(plan->backend->run_node(plan, &graph->setup.nodes[i], err));
    }
    return RS_OK;
}

rs_status rn_state_download(rn_state *state, rn_plan *plan, int steps, rs_error *err) {
    for (int i = 0; i < state->count; i++) {
        rn_state_entry *entry = &state->entries[i];
        rn_id id = tensor_of(plan, entry);
        RS_ASSERT(!plan->graph->tensors[id].setup_only);
        RS_TRY(rn_plan_read(entry->values, plan, id, err));
        if (entry->kind == RN_RUNNING_VARIANCE) entry->batches += steps;
    }
    return RS_OK;
}

/* A parameter's momenta lie in their flat store as the parameter does in its own. Graphs differ in that order. */
size_t rn_momentum_offset(const rn_graph *graph, const rn_tensor *parameter) {
    char name[2 * RN_NAME_BYTES];
    snprintf(name, sizeof name, "%s.velocity", graph->tensors[parameter->parent].name);
    rn_id store = rn_graph_find(graph, name);
    RS_ASSERT(store);
    return graph->tensors[store].offset + parameter->start * sizeof(float);
}

rs_status rn_momenta_upload(rn_plan *plan, const rn_state *momenta, rs_error *err) {
    for (const rn_state_entry *entry = momenta->entries; entry < momenta->entries + momenta->count; entry++) {
        if (entry->storage != RN_PARAMETER) continue;
        const rn_tensor *parameter = &plan->graph->tensors[tensor_of(plan, entry)];
        size_t offset = rn_momentum_offset(plan->graph, parameter);
        RS_TRY(plan->backend->write(plan, offset, entry->values, rn_tensor_bytes(parameter), err));
    }
    return RS_OK;
}

rs_status rn_momenta_download(rn_state *momenta, rn_plan *plan, rs_error *err) {
    for (rn_state_entry *entry = momenta->entries; entry < momenta->entries + momenta->count; entry++) {
        if (entry->storage != RN_PARAMETER) continue;
        const rn_tensor *parameter = &plan->graph->tensors[tensor_of(plan, entry)];
        size_t offset = rn_momentum_offset(plan->graph, parameter);
        RS_TRY(plan->backend->read(entry->values, plan, offset, rn_tensor_bytes(parameter), err));
    }
    return RS_OK;
}

static rs_status write_pixels(rn_plan *plan, const char *name, uint64_t seed, size_t count, rs_error *err) {
    uint8_t *pixels = malloc(count);
    if (!pixels) return rs_fail_memory(err);
    rn_seeded_bytes(pixels, count, name, seed);
    rs_status status = rn_plan_write(plan, plan->graph->pixels, pixels, err);
    free(pixels);
    return status;
}

rs_status rn_seeded_write_images(rn_plan *plan, uint64_t seed, int rank, rs_error *err) {
    size_t count = rn_shape_count(plan->graph->tensors[plan->graph->images].shape);
    char name[RN_NAME_BYTES];
    snprintf(name, sizeof name, "images.%d", rank);
    if (plan->graph->pixels) return write_pixels(plan, name, seed, count, err);
    float *images = malloc(count * sizeof *images);
    if (!images) return rs_fail_memory(err);
    rn_seeded_normal(images, count, name, seed, 1);
    rs_status status = rn_plan_write(plan, plan->graph->images, images, err);
    free(images);
    return status;
}

rs_status rn_seeded_write_labels(rn_plan *plan, uint64_t seed, int rank, int step, rs_error *err) {
    rn_shape logits = plan->graph->tensors[plan->graph->logits].shape;
    int32_t *labels = malloc(logits.n * sizeof *labels);
    if (!labels) return rs_fail_memory(err);
    char name[RN_NAME_BYTES];
    snprintf(name, sizeof name, "labels.%d.%d", rank, step);
    rn_seeded_integers(labels, logits.n, name, seed, logits.c);
    rs_status status = rn_plan_write(plan, plan->graph->labels, labels, err);
    free(labels);
    return status;
}
