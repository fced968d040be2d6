#include "model/cuda/tune/search.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/random.h"
#include "model/cuda/tune/descent.h"

typedef struct {
    char text[RN_NAME_BYTES + 32];
} row_key;

/* Costs in the step hold for one network, and only against the very rivals that were timed with them. So does
 * the verdict on a preset. */
static row_key key_of(const rn_shortlist *list, const rn_graph *graph) {
    row_key key;
    uint64_t rivals = rs_hash_bytes(0, list->fingerprints, list->count * sizeof *list->fingerprints);
    if (list->offered_preset >= 0) rivals = rs_hash_bytes(rivals, &list->offered_preset, sizeof list->offered_preset);
    snprintf(key.text, sizeof key.text, "in %s %016" PRIx64, graph->name, rivals);
    return key;
}

static bool recall_costs(rn_shortlist *list, rn_tuner *tuner) {
    const json_t *row = rn_tuner_recall(tuner, list->problem.text, key_of(list, tuner->site->graph).text);
    const json_t *costs = json_object_get(row, "us");
    if (json_array_size(costs) != (size_t)list->count) return false;
    for (int i = 0; i < list->count; i++)
        if (!json_is_number(json_array_get(costs, i))) return false;
    for (int i = 0; i < list->count; i++) list->cost_us[i] = json_number_value(json_array_get(costs, i));
    if (!json_object_get(row, "preset")) list->preset = -1;
    return true;
}

/* For people who read the cache. */
static json_t *name_choices(const rn_shortlist *list) {
    json_t *names = json_array();
    for (int i = 0; i < list->count; i++) {
        const rn_ranked *kernels = rn_shortlist_kernels(list, i);
        const rn_candidate *first = &kernels[0].candidate, *last = &kernels[list->group.count - 1].candidate;
        json_array_append_new(names, first == last ? json_string(first->name)
                                                   : json_sprintf("%s, %s", first->name, last->name));
    }
    return names;
}

static rs_status store_costs(rn_shortlist *list, rn_tuner *tuner, rs_error *err) {
    for (int i = 0; i < list->count; i++) list->cost_us[i] = round(1000 * list->cost_us[i]) / 1000;
    json_t *row =
        json_pack("{so so}", "kernels", name_choices(list), "us", rs_json_numbers(list->cost_us, list->count));
    if (row && list->preset >= 0) json_object_set_new(row, "preset", json_integer(list->preset));
    return rn_cache_put(&tuner->cache, list->problem.text, key_of(list, tuner->site->graph).text, row, err);
}

/* `open` has room for a flag for each shortlist. */
static rs_status search_pass(rn_shortlists *lists, rn_tuner *tuner, rn_pass_search pass, bool *open, rs_error *err) {
    bool any = false;
    for (int i = 0; i < lists->count; i++) {
        rn_shortlist *list = &lists->items[i];
        bool inside = list->group.first >= pass.first && list->group.first < pass.end;
        open[i] = inside && list->count > 1 && !recall_costs(list, tuner);
        any |= open[i];
    }
    tuner->lacks_search |= any;
    if (!any || !tuner->measuring) return RS_OK;
    if (tuner->searching) {
        pass.open = open;
        RS_TRY(rn_descend(lists, tuner, &pass, err));
        RS_TRY(rn_tuner_look(tuner, err));
    }
    /* On a shared GPU the presets and the times alone stand in: until it is free, or for good where the bits must not
     * change. */
    for (int i = 0; i < lists->count; i++) {
        rn_shortlist *list = &lists->items[i];
        if (!open[i]) continue;
        if (!tuner->searching) memcpy(list->cost_us, list->alone_us, sizeof list->cost_us);
        if (tuner->searching || tuner->options->deterministic) RS_TRY(store_costs(list, tuner, err));
    }
    return RS_OK;
}

/* The forward pass ends with the loss, if there is one. */
static int end_of_forward(const rn_nodes *step) {
    for (int i = 0; i < step->count; i++)
        if (step->nodes[i].op == RN_LOSS) return i + 1;
    return step->count;
}

/* The two passes of training are searched apart. They hardly affect each other, each trial is shorter, and the
 * backward pass's noise does not drown the forward's differences. */
rs_status rn_search(rn_shortlists *lists, rn_tuner *tuner, double done, rs_error *err) {
    if (lists->count < 2) return RS_OK; /* it has been timed in its step: alone */
    const rn_nodes *step = &tuner->site->graph->step;
    int middle = end_of_forward(step);
    double forward_share = (1 - done) * middle / step->count;
    rn_pass_search forward = {0, middle, .done = done, .share = forward_share};
    rn_pass_search backward = {middle, step->count, .done = done + forward_share, .share = 1 - done - forward_share};
    bool *open = calloc(lists->count, sizeof *open);
    if (!open) return rs_fail_memory(err);
    rs_status status = search_pass(lists, tuner, forward, open, err);
    if (status == RS_OK) status = search_pass(lists, tuner, backward, open, err);
    free(open);
    return status;
}
