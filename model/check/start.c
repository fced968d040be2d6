#include "model/check/start.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "model/seeded.h"

#define SCALE_SPREAD 0.25
#define SHIFT_SPREAD 0.05
/* Enough for a wrong momentum to show, and too little to hide a gradient. */
#define VELOCITY_BOUND 1e-4f

enum { CLEAR_BYTES = 16 << 20 };

static void vary(rn_state_entry *entry, double factor, double shift) {
    rs_random random = {rs_hash_text(entry->name)};
    for (size_t i = 0; i < rn_shape_count(entry->shape); i++)
        entry->values[i] += (float)((2 * rs_random_uniform(&random) - 1) * (factor * entry->values[i] + shift));
}

rs_status rn_check_start_create(rn_state **out, const rn_net *net, int classes, uint64_t seed, rs_error *err) {
    RS_TRY(rn_state_create(out, net, classes, err));
    rn_state_initialise(*out, seed, RN_CONDITIONED_SCALE);
    for (rn_state_entry *entry = (*out)->entries; entry < (*out)->entries + (*out)->count; entry++) {
        bool shifts = entry->kind == RN_HEAD_BIAS || entry->kind == RN_NORM_SHIFT || entry->kind == RN_RUNNING_MEAN;
        if (rn_state_is_vector(entry)) vary(entry, shifts ? 0 : SCALE_SPREAD, shifts ? SHIFT_SPREAD : 0);
    }
    return RS_OK;
}

void rn_check_start_disturb(rn_state *state, double amount) {
    for (int i = 0; i < state->count; i++)
        if (!rn_state_is_vector(&state->entries[i])) vary(&state->entries[i], amount, 0);
}

static rs_status clear_arena(rn_plan *plan, rs_error *err) {
    void *zeros = calloc(1, CLEAR_BYTES);
    rs_status status = zeros ? RS_OK : rs_fail_memory(err);
    for (size_t at = 0, end = plan->graph->arena_bytes; at < end && status == RS_OK; at += CLEAR_BYTES)
        status = plan->backend->write(plan, at, zeros, end - at < CLEAR_BYTES ? end - at : CLEAR_BYTES, err);
    free(zeros);
    return status;
}

static rs_status write_velocity(rn_plan *plan, const rn_tensor *parameter, uint64_t seed, rs_error *err) {
    char name[2 * RN_NAME_BYTES];
    size_t offset = rn_momentum_offset(plan->graph, parameter);
    float *values = malloc(rn_tensor_bytes(parameter));
    if (!values) return rs_fail_memory(err);
    snprintf(name, sizeof name, "%s.velocity", parameter->name);
    rn_seeded_uniform(values, rn_shape_count(parameter->shape), name, seed, VELOCITY_BOUND);
    rs_status status = plan->backend->write(plan, offset, values, rn_tensor_bytes(parameter), err);
    free(values);
    return status;
}

rs_status rn_check_start_write(rn_plan *plan, const rn_state *state, uint64_t seed, rs_error *err) {
    const rn_graph *graph = plan->graph;
    RS_TRY(clear_arena(plan, err));
    RS_TRY(rn_state_upload(plan, state, err));
    RS_TRY(rn_seeded_write_images(plan, seed, 0, err));
    if (!graph->labels) return RS_OK;
    for (rn_id id = 1; id < graph->n_tensors; id++)
        if (graph->tensors[id].storage == RN_PARAMETER) RS_TRY(write_velocity(plan, &graph->tensors[id], seed, err));
    return rn_seeded_write_labels(plan, seed, 0, 0, err);
}
