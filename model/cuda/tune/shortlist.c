#include "model/cuda/tune/shortlist.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

/* A choice that costs this much more than the cheapest hardly ever wins in the step. */
#define OUT_OF_REACH 1.35

/* A group has too many combinations to list. It gets the best few for its first node, each with the best for the
 * others; and the very best for the first, with the next best few for one of the others. */
enum { VARIED_FIRST = 6, VARIED_LATER = 3 };

static int find_list(const rn_shortlists *lists, const rn_problem_name *problem) {
    int index = 0;
    while (index < lists->count && strcmp(lists->items[index].problem.text, problem->text) != 0) index++;
    return index;
}

rs_status rn_shortlists_create(rn_shortlists *lists, const rn_site *site, rs_error *err) {
    int nodes = rn_site_node_count(site);
    *lists = (rn_shortlists){0, calloc(nodes, sizeof *lists->items), calloc(nodes, sizeof *lists->by_node)};
    if (!lists->items || !lists->by_node) return rs_fail_memory(err);
    for (int i = 0; i < nodes; i++) {
        rn_group group = rn_site_group_of(site, i);
        rn_task task = rn_task_for(site, i, group.count > 1);
        rn_problem_name problem = rn_problem_of(&task);
        lists->by_node[i] = rn_op_is_collective(task.node->op) ? -1 : find_list(lists, &problem);
        if (lists->by_node[i] < 0 || i > group.first) continue;
        rn_shortlist *list = &lists->items[lists->by_node[i]];
        if (list->uses++) continue;
        lists->count++;
        list->problem = problem;
        list->group = group;
        list->kernels = calloc((size_t)RN_SHORTLISTED * group.count, sizeof *list->kernels);
        if (!list->kernels) return rs_fail_memory(err);
    }
    return RS_OK;
}

void rn_shortlists_free(rn_shortlists *lists) {
    for (int i = 0; i < lists->count; i++) free(lists->items[i].kernels);
    free(lists->items);
    free(lists->by_node);
    *lists = (rn_shortlists){0};
}

/* A choice in the making: for each node of the group a ranking, and a place in it. */
typedef struct {
    rn_ranking ranking;
    int place;
} slot;

static void move_choice(rn_shortlist *list, int from, int to) {
    memcpy(rn_shortlist_kernels(list, to), rn_shortlist_kernels(list, from), list->group.count * sizeof *list->kernels);
    list->fingerprints[to] = list->fingerprints[from];
    list->alone_us[to] = list->alone_us[from];
}

/* Lists the choice that the first `launches` slots make. Nodes after those are the work of the last of them. A preset
 * gets a place whatever it costs. */
static void insert(rn_shortlist *list, const slot *slots, int launches, bool is_preset) {
    double cost_us = 0;
    uint64_t fingerprint = 0;
    for (int i = 0; i < launches; i++) {
        if (slots[i].place >= slots[i].ranking.count) return;
        const rn_ranked *entry = &slots[i].ranking.items[slots[i].place];
        cost_us += entry->cost_us;
        fingerprint = rs_hash_bytes(fingerprint, &entry->footprint.fingerprint, sizeof entry->footprint.fingerprint);
    }
    int place = list->count;
    while (place > 0 && list->alone_us[place - 1] > cost_us) place--;
    if (is_preset) {
        for (list->preset = 0; list->preset < list->count; list->preset++)
            if (list->fingerprints[list->preset] == fingerprint) return;
        if (place == RN_SHORTLISTED) place--;
        list->preset = place;
    }
    if (place == RN_SHORTLISTED) return;
    if (list->count < RN_SHORTLISTED) list->count++;
    for (int i = list->count - 1; i > place; i--) move_choice(list, i - 1, i);
    for (int i = 0; i < list->group.count; i++) {
        const slot *own = &slots[i < launches ? i : launches - 1];
        rn_shortlist_kernels(list, place)[i] = own->ranking.items[own->place];
    }
    list->fingerprints[place] = fingerprint;
    list->alone_us[place] = cost_us;
}

/* Ranks the nodes from `from` on: all their candidates, or with `names` one each. In turn, each depends on what was
 * taken for the one before. */
static rs_status rank_from(slot *slots, int from, int end, const rn_shortlist *list, rn_tuner *tuner, rn_fusion fusion,
                           const json_t *names, rs_error *err) {
    for (int i = from; i < end; i++) {
        const slot *previous = fusion == RN_IN_TURN && i ? &slots[i - 1] : NULL;
        slots[i].place = slots[i].ranking.count = 0;
        if (previous && !previous->ranking.count) continue;
        const rn_candidate *before = previous ? &previous->ranking.items[previous->place].candidate : NULL;
        rn_request request = {list->group.first + i, fusion, before, json_string_value(json_array_get(names, i))};
        RS_TRY(rn_rank_candidates(&slots[i].ranking, tuner, request, err));
    }
    return RS_OK;
}

static int count_launches(const rn_shortlist *list, rn_fusion fusion) {
    return fusion == RN_AT_ONCE ? 1 : list->group.count;
}

static bool allows(const rn_shortlist *list, rn_fusion fusion) {
    return fusion == RN_APART || (list->group.count > 1 && (fusion == RN_IN_TURN || !list->group.in_turn));
}

static rs_status list_choices(rn_shortlist *list, slot *slots, rn_tuner *tuner, rn_fusion fusion, rs_error *err) {
    int launches = count_launches(list, fusion);
    bool has_rivals = list->count > 0; /* of another fusion, which must keep some of their places */
    RS_TRY(rank_from(slots, 0, launches, list, tuner, fusion, NULL, err));
    insert(list, slots, launches, false);
    /* From the last node back, so that the ones before it still stand at their best. */
    for (int i = launches - 1; i >= 0; i--) {
        int varied = launches == 1 && !has_rivals ? RN_RANKED : i ? VARIED_LATER : VARIED_FIRST;
        for (slots[i].place = 1; slots[i].place < varied && slots[i].place < slots[i].ranking.count; slots[i].place++) {
            if (fusion == RN_IN_TURN) RS_TRY(rank_from(slots, i + 1, launches, list, tuner, fusion, NULL, err));
            insert(list, slots, launches, false);
        }
        slots[i].place = 0;
    }
    return RS_OK;
}

/* The two 16-bit types run equally fast, so fp16 goes by bf16's presets. */
static const json_t *find_preset(const json_t *presets, rn_problem_name problem) {
    for (char *type; (type = strstr(problem.text, "_fp16_"));) {
        type[1] = 'b';
        type[2] = 'f';
    }
    return json_object_get(presets, problem.text);
}

static rs_status list_all(rn_shortlist *list, slot *slots, rn_tuner *tuner, rs_error *err) {
    static const rn_fusion fusions[] = {RN_IN_TURN, RN_AT_ONCE, RN_APART};
    for (size_t i = 0; i < RS_COUNT(fusions); i++)
        if (allows(list, fusions[i])) RS_TRY(list_choices(list, slots, tuner, fusions[i], err));
    while (list->count > 1 && list->alone_us[list->count - 1] > OUT_OF_REACH * list->alone_us[0]) list->count--;
    /* A preset whose kernels are no longer offered is passed over. */
    const json_t *names = find_preset(tuner->presets, list->problem);
    for (size_t i = 0; names && list->preset < 0 && i < RS_COUNT(fusions); i++) {
        if (!allows(list, fusions[i])) continue;
        int launches = count_launches(list, fusions[i]);
        RS_TRY(rank_from(slots, 0, launches, list, tuner, fusions[i], names, err));
        insert(list, slots, launches, true);
    }
    return RS_OK;
}

rs_status rn_shortlist_fill(rn_shortlist *list, rn_tuner *tuner, rs_error *err) {
    slot *slots = calloc(list->group.count, sizeof *slots);
    if (!slots) return rs_fail_memory(err);
    list->count = 0;
    list->preset = -1;
    rs_status status = list_all(list, slots, tuner, err);
    free(slots);
    list->offered_preset = list->preset;
    memcpy(list->cost_us, list->alone_us, sizeof list->cost_us);
    if (status != RS_OK || list->count || tuner->lacks_times) return status;
    return rs_fail(err, RS_UNSUPPORTED, "%s: no %skernel runs %s on %s; try another precision or cuDNN version",
                   rn_site_node(tuner->site, list->group.first)->layer,
                   tuner->options->deterministic ? "deterministic " : "", list->problem.text, tuner->site->gpu->name);
}

int rn_place_of_least(const double *values, int count) {
    int least = 0;
    for (int i = 1; i < count; i++)
        if (values[i] < values[least]) least = i;
    return least;
}

int rn_shortlist_best(const rn_shortlist *list) {
    return list->preset >= 0 ? list->preset : rn_place_of_least(list->cost_us, list->count);
}

void rn_shortlists_best(int *picks, const rn_shortlists *lists) {
    for (int i = 0; i < lists->count; i++) picks[i] = rn_shortlist_best(&lists->items[i]);
}

void rn_shortlists_pick(rn_candidate *choices, const rn_shortlists *lists, const int *picks, const rn_site *site) {
    for (int i = 0; i < rn_site_node_count(site); i++) {
        int index = lists->by_node[i];
        if (index < 0) continue;
        const rn_shortlist *list = &lists->items[index];
        choices[i] = rn_shortlist_kernels(list, picks[index])[i - rn_site_group_of(site, i).first].candidate;
    }
}
