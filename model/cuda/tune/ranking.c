#include "model/cuda/tune/ranking.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "model/cuda/problem.h"

/* A library's kernel loses about this much between ours, which start early only behind one another. */
#define LATE_START_US 1.0
/* About this much of what a kernel in a side stream leaves of the GPU is put to use by the others. */
#define SPARING_WEIGHT 0.85
/* Timed alone, a kernel finds its operands in the L2 cache. In the backward pass the other streams drive them out, and
 * a batch norm that takes its own sums loses 1 us for every so many bytes of x. */
#define REREAD_BYTES_A_US 1e6

typedef struct {
    rn_tuner *tuner;
    int index;
    rn_task task;
    rn_problem_name problem;
    rn_offers offers;
} node_offers;

/* A library's offers are cached too, as asking for them takes longer than all else in a warm start. Each is stored as
 * [name, unordered, settings...], without the zeros at the end. */
static json_t *write_offers(const rn_offers *offers, int first) {
    json_t *rows = json_array();
    for (int i = first; i < offers->count; i++) {
        const rn_candidate *candidate = &offers->items[i];
        json_t *row = json_pack("[sb]", candidate->name, candidate->unordered);
        int used = RN_MAX_SETTINGS;
        while (used > 0 && !candidate->settings[used - 1]) used--;
        for (int j = 0; j < used; j++) json_array_append_new(row, json_integer(candidate->settings[j]));
        json_array_append_new(rows, row);
    }
    return json_pack("{so}", "offers", rows);
}

static bool read_offer(rn_offers *offers, int family, const json_t *row) {
    size_t size = json_array_size(row);
    const char *name = json_string_value(json_array_get(row, 0));
    if (!name || !json_is_boolean(json_array_get(row, 1)) || size > 2 + RN_MAX_SETTINGS) return false;
    rn_candidate *candidate = rn_offer(offers, "%s", name);
    if (!candidate) return false;
    candidate->family = family;
    candidate->unordered = json_is_true(json_array_get(row, 1));
    for (size_t i = 2; i < size; i++) {
        if (!json_is_integer(json_array_get(row, i))) return false;
        candidate->settings[i - 2] = (int)json_integer_value(json_array_get(row, i));
    }
    return true;
}

static bool read_offers(rn_offers *offers, int family, const json_t *stored) {
    const json_t *rows = json_object_get(stored, "offers");
    int first = offers->count;
    bool whole = json_is_array(rows);
    for (size_t i = 0; whole && i < json_array_size(rows); i++)
        whole = read_offer(offers, family, json_array_get(rows, i));
    if (!whole) offers->count = first;
    return whole;
}

static rs_status ask_library(node_offers *n, int family, rs_error *err) {
    rn_tuner *tuner = n->tuner;
    const rn_family *library = tuner->site->families[family];
    char key[64];
    snprintf(key, sizeof key, "%s %016" PRIx64, library->name, library->library_hash());
    if (read_offers(&n->offers, family, rn_cache_get(&tuner->cache, n->problem.text, key))) return RS_OK;
    tuner->lacks_times |= !tuner->measuring;
    if (!tuner->measuring) return RS_OK;
    int first = n->offers.count;
    RS_TRY(rn_family_offer(&n->offers, family, &n->task, NULL, err));
    return rn_cache_put(&tuner->cache, n->problem.text, key, write_offers(&n->offers, first), err);
}

static rs_status gather(node_offers *n, const rn_candidate *before, rs_error *err) {
    const rn_family *const *families = n->tuner->site->families;
    bool ours = !n->tuner->options->library_only || !rn_op_is_conv(n->task.node->op);
    for (int family = 0; families[family]; family++) {
        if (!families[family]->library_hash) {
            if (ours) RS_TRY(rn_family_offer(&n->offers, family, &n->task, before, err));
        } else if (rn_task_suits_libraries(&n->task)) {
            RS_TRY(ask_library(n, family, err));
        }
    }
    return RS_OK;
}

/* NAN if it is not known and may not be measured; INFINITY if the candidate cannot run, which is stored as null. */
static rs_status find_time(double *us, node_offers *n, const rn_ranked *entry, rs_error *err) {
    rn_tuner *tuner = n->tuner;
    char key[17];
    snprintf(key, sizeof key, "%016" PRIx64, entry->footprint.fingerprint);
    const json_t *stored = json_object_get(rn_tuner_recall(tuner, n->problem.text, key), "us");
    *us = json_is_null(stored) ? INFINITY : json_number_value(stored) > 0 ? json_number_value(stored) : NAN;
    if (!isnan(*us)) return RS_OK;
    tuner->lacks_times |= !tuner->measuring;
    if (!tuner->measuring) return RS_OK;
    RS_TRY(tuner->timer->time_alone(us, tuner->timer->context, &entry->candidate, &n->task, err));
    *us = ceil(*us * 100) / 100;
    json_t *row = json_pack("{ss so}", "kernel", entry->candidate.name, "us", rs_json_number(*us));
    RS_TRY(rn_cache_put(&tuner->cache, n->problem.text, key, row, err));
    return rn_tuner_look_if_due(tuner, err);
}

/* Whether the main stream has work to do meanwhile. */
static bool runs_beside_main(const rn_nodes *step, int index) {
    for (int i = index + 1; i < step->count && step->nodes[index].stream > RN_STREAM_BRANCH; i++)
        if (step->nodes[i].stream == RN_STREAM_MAIN) return true;
    return false;
}

static double cost_us(const node_offers *n, const rn_candidate *candidate, double time_us) {
    const rn_node *node = n->task.node;
    if (node->stream > RN_STREAM_BRANCH)
        return time_us *
               (runs_beside_main(&n->task.graph->step, n->index) ? 1 - SPARING_WEIGHT * candidate->spared : 1);
    if (n->tuner->site->families[candidate->family]->library_hash) return time_us + LATE_START_US;
    if (node->op != RN_BN_GRAD || candidate->fused || rn_site_group_of(n->tuner->site, n->index).count == 1)
        return time_us;
    return time_us + (double)rn_tensor_bytes(rn_task_tensor(&n->task, rn_node_summed(node))) / REREAD_BYTES_A_US;
}

/* From run to run, or with the way in which ranks share the step: a data gradient that runs its group at once is cut
 * otherwise where all-reduces need SMs beside it. */
static bool may_change_bits(const rn_candidate *candidate, const rn_node *node) {
    return candidate->unordered || (node->op == RN_CONV_DGRAD && rn_candidate_runs_at_once(candidate));
}

static void insert(rn_ranking *ranking, const rn_ranked *entry) {
    int place = ranking->count;
    while (place > 0 && ranking->items[place - 1].cost_us > entry->cost_us) place--;
    if (place == RN_RANKED) return;
    if (ranking->count < RN_RANKED) ranking->count++;
    memmove(&ranking->items[place + 1], &ranking->items[place], (ranking->count - 1 - place) * sizeof *entry);
    ranking->items[place] = *entry;
}

rs_status rn_rank_candidates(rn_ranking *ranking, rn_tuner *tuner, rn_request request, rs_error *err) {
    int index = request.index;
    node_offers n = {
        .tuner = tuner, .index = index, .task = rn_task_for(tuner->site, index, request.fusion != RN_APART)};
    n.problem = rn_problem_of(&n.task);
    RS_TRY(gather(&n, request.before, err));
    ranking->count = 0;
    bool lone = n.offers.count == 1 && rn_site_group_of(tuner->site, index).count == 1;
    for (int i = 0; i < n.offers.count; i++) {
        rn_ranked entry = {.candidate = n.offers.items[i]};
        if (entry.candidate.in_turn != (request.fusion == RN_IN_TURN)) continue;
        if (request.only && strcmp(entry.candidate.name, request.only) != 0) continue;
        if (tuner->options->deterministic && may_change_bits(&entry.candidate, n.task.node)) continue;
        if (!lone) {
            double time_us;
            RS_TRY(rn_candidate_footprint(&entry.footprint, &entry.candidate, &n.task, err));
            RS_TRY(find_time(&time_us, &n, &entry, err));
            entry.cost_us = cost_us(&n, &entry.candidate, time_us);
        }
        if (isfinite(entry.cost_us)) insert(ranking, &entry);
    }
    return RS_OK;
}
