#include "model/check/outcome.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void rn_outcome_free(rn_outcome *outcome) {
    for (int i = 0; i < outcome->count; i++) free(outcome->entries[i].values);
    free(outcome->entries);
    *outcome = (rn_outcome){0};
}

double rn_outcome_norm(const rn_outcome_entry *entry) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < entry->count; i++) squares += (double)entry->values[i] * entry->values[i];
    return sqrt(squares);
}

double rn_outcome_error(const rn_outcome_entry *got, const rn_outcome_entry *want) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < want->count; i++) squares += pow((double)got->values[i] - want->values[i], 2);
    return squares == 0 ? 0 : isfinite(squares) ? sqrt(squares) / rn_outcome_norm(want) : INFINITY;
}

static rs_status append(rn_outcome *outcome, rn_plan *plan, rn_id id, const char *name, const char *suffix,
                        rs_error *err) {
    rn_outcome_entry *entry = &outcome->entries[outcome->count++];
    snprintf(entry->name, sizeof entry->name, "%s%s", name, suffix);
    entry->count = rn_shape_count(plan->graph->tensors[id].shape);
    entry->values = malloc(entry->count * sizeof *entry->values);
    return entry->values ? rn_plan_read(entry->values, plan, id, err) : rs_fail_memory(err);
}

static rs_status append_state(rn_outcome *outcome, rn_plan *plan, const rn_state_entry *start, rs_error *err) {
    const rn_graph *graph = plan->graph;
    rn_id id = rn_graph_find(graph, start->name);
    rn_outcome_entry *change = &outcome->entries[outcome->count], *gradient = change + 1;
    RS_TRY(append(outcome, plan, id, start->name, " change", err));
    change->resolution = FLT_EPSILON * rn_outcome_norm(change);
    for (size_t i = 0; i < change->count; i++) change->values[i] -= start->values[i];
    if (start->storage != RN_PARAMETER) return RS_OK;
    RS_TRY(append(outcome, plan, graph->tensors[id].gradient, start->name, " gradient", err));
    change->backward = gradient->backward = true;
    float scale = rn_precisions[graph->precision].loss_scale;
    for (size_t i = 0; i < gradient->count && scale != 1; i++) gradient->values[i] /= scale;
    return RS_OK;
}

rs_status rn_outcome_read(rn_outcome *outcome, rn_plan *plan, const rn_state *start, rs_error *err) {
    const rn_graph *graph = plan->graph;
    rn_outcome_free(outcome);
    outcome->entries = calloc(rn_outcome_most_entries(start), sizeof *outcome->entries);
    if (!outcome->entries) return rs_fail_memory(err);
    RS_TRY(append(outcome, plan, graph->logits, "logits", "", err));
    if (!graph->loss) return RS_OK;
    RS_TRY(append(outcome, plan, graph->loss, "loss", "", err));
    for (int i = 0; i < start->count; i++) RS_TRY(append_state(outcome, plan, &start->entries[i], err));
    return RS_OK;
}
