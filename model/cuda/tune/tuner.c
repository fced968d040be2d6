#include "model/cuda/tune/tuner.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "model/cuda/tune/cache.h"

/* A candidate this close to the fastest wins if it was offered earlier. */
#define NEAR_TIE 1.01
/* One that costs this much more than the first hardly ever wins in the step. */
#define OUT_OF_REACH 1.25
/* A library's kernel loses about this much between ours, which start early only behind one another. */
#define UNCHAINED_US 1.0
/* About this much of what a filter's gradient leaves of the GPU is put to use by the other streams. */
#define SPARING_WEIGHT 0.5
/* The stopwatch finds operands in the cache. In the backward pass the other streams drive them out, and a batch norm
 * that takes its own sums loses 1 us for every so many bytes of x. */
#define REREAD_BYTES_A_US 1e6

enum { PAIRED_FEEDERS = 4 }; /* each may leave another count of parts, for which its batch norm is timed anew */

void rn_problem_name(char out[RN_PROBLEM_BYTES], const rn_task *task) {
    const rn_graph *graph = task->graph;
    const rn_node *node = task->node;
    int used = snprintf(out, RN_PROBLEM_BYTES, "%s_%s", rn_op_name(node->op), rn_precision_name(graph->precision));
    unsigned inputs = 0, outputs = 0;
    rn_shape shapes[3] = {[2] = graph->tensors[node->in.px].shape};
    for (int role = RN_ROLE_COUNT - 1; role >= 0; role--) {
        inputs = inputs << 1 | (node->in.all[role] != 0);
        outputs = outputs << 1 | (node->out.all[role] != 0);
        if (node->in.all[role]) shapes[0] = graph->tensors[node->in.all[role]].shape;
    }
    if (rn_op_is_conv(node->op)) {
        rn_conv_shapes conv = rn_node_conv_shapes(graph, node);
        shapes[0] = conv.x;
        shapes[1] = conv.w;
    }
    for (const rn_shape *s = shapes; s < shapes + 3 && s->n; s++)
        used += snprintf(out + used, RN_PROBLEM_BYTES - used, "_%dx%dx%dx%d", s->n, s->h, s->w, s->c);
    used += snprintf(out + used, RN_PROBLEM_BYTES - used, "_s%dp%d_%x-%x%s%s%s", node->stride, node->pad, inputs,
                     outputs, node->relu ? "_relu" : "", node->pool ? "_pool" : "", task->summing ? "_sums" : "");
    if (task->parts) snprintf(out + used, RN_PROBLEM_BYTES - used, "_%dparts", task->parts);
    if (task->joining)
        snprintf(out + used, RN_PROBLEM_BYTES - used, "_then%d",
                 graph->tensors[rn_node_fed(graph, node)->out.y].shape.c);
}

/* Lists the task's candidates. `*whole` is cleared if a library's were left out, as neither the cache has them nor
 * `may_ask` allows asking for them. */
static rs_status gather(rn_offers *offers, bool *whole, const rn_tuner *tuner, const rn_task *task, rn_cache *cache,
                        bool may_ask, rs_error *err) {
    bool is_conv = rn_op_is_conv(task->node->op);
    bool plain = !rn_node_is_merged(task->node) && !task->summing && !task->joining;
    bool libraries = is_conv && plain && !tuner->options->own_only;
    /* A problem's name does not say this, so the cache may hold offers that are wrong for it. */
    bool in_place = task->node->in.z && task->node->in.z == task->node->out.y;
    offers->count = 0;
    *whole = true;
    for (int index = 0; index < rn_family_count; index++) {
        const rn_family *family = rn_families[index];
        if (in_place && family->library_version && !family->adds_in_place) continue;
        int first = offers->count;
        if (!family->library_version) {
            if (!is_conv || !tuner->options->library_only) RS_TRY(family->offer(offers, task, err));
        } else if (libraries && !(cache && rn_cache_offers(offers, cache, index))) {
            if (may_ask) RS_TRY(family->offer(offers, task, err));
            if (may_ask && cache) rn_cache_set_offers(cache, index, offers, first);
            *whole &= may_ask;
        }
        for (int i = first; i < offers->count; i++) offers->items[i].family = index;
    }
    return RS_OK;
}

static bool all_timed(const rn_offers *offers, const rn_cache *cache) {
    for (int i = 0; i < offers->count; i++)
        if (isnan(rn_cache_time_us(cache, &offers->items[i]))) return false;
    return true;
}

static rs_status measure_missing(rn_offers *offers, rn_tuner *tuner, const rn_task *task, rn_cache *cache,
                                 rs_error *err) {
    bool whole;
    RS_TRY(rn_cache_lock(cache, err));
    RS_TRY(gather(offers, &whole, tuner, task, cache, true, err));
    for (int i = 0; i < offers->count; i++) {
        double time_us = rn_cache_time_us(cache, &offers->items[i]);
        if (!isnan(time_us)) continue;
        RS_TRY(rn_stopwatch_time(&time_us, &tuner->watch, &offers->items[i], task, err));
        rn_cache_set_time(cache, &offers->items[i], time_us);
    }
    tuner->measured = true;
    return rn_cache_save(cache, err);
}

/* What a candidate adds to the step, which is not quite its time alone. */
static double cost_us(const rn_candidate *candidate, double time_us, const rn_task *task) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV_WGRAD)
        return time_us + (rn_families[candidate->family]->library_version ? UNCHAINED_US : 0);
    /* Filters' gradients run beside the main stream, so how much of the GPU they hold counts too. The exception is the
     * stem's, on the packed images: it comes last, with nothing beside it. */
    bool beside = rn_task_tensor(task, node->in.x)->shape.c != RN_PACKED_CHANNELS;
    return time_us * (beside ? 1 - SPARING_WEIGHT * candidate->spared : 1);
}

/* A choice goes ahead only of those that it clearly beats. */
static void rank(rn_shortlist *list, const rn_choice *choice) {
    int place = 0;
    while (place < list->count && list->items[place].cost_us <= choice->cost_us * NEAR_TIE) place++;
    if (place == RN_MAX_ENTRANTS) return;
    list->count += list->count < RN_MAX_ENTRANTS;
    memmove(&list->items[place + 1], &list->items[place], (list->count - 1 - place) * sizeof *choice);
    list->items[place] = *choice;
    while (list->items[list->count - 1].cost_us > list->items[0].cost_us * OUT_OF_REACH) list->count--;
}

static void rank_offers(rn_shortlist *list, const rn_offers *offers, const rn_cache *cache, const rn_task *task,
                        bool deterministic) {
    for (int i = 0; i < offers->count; i++) {
        const rn_candidate *candidate = &offers->items[i];
        rn_choice choice = {{*candidate}, cost_us(candidate, rn_cache_time_us(cache, candidate), task)};
        if (isfinite(choice.cost_us) && !(deterministic && candidate->unordered)) rank(list, &choice);
    }
}

static void take_untimed(rn_shortlist *list, const rn_candidate *candidate) {
    list->items[list->count++] = (rn_choice){{*candidate}, NAN};
}

/* A lone candidate is timed only if its cost is to be compared with something else's. */
static rs_status list_by_time(rn_shortlist *list, rn_tuner *tuner, const rn_task *task, bool compared, rs_error *err) {
    rn_offers offers;
    bool whole;
    RS_TRY(gather(&offers, &whole, tuner, task, NULL, false, err));
    if (whole && offers.count <= !compared) {
        if (offers.count) take_untimed(list, &offers.items[0]);
        return RS_OK;
    }
    char problem[RN_PROBLEM_BYTES];
    rn_problem_name(problem, task);
    rn_cache cache = {0};
    rs_status status;
    RS_CHECK(rn_cache_open(&cache, task->gpu, problem, err));
    if (!whole) RS_CHECK(gather(&offers, &whole, tuner, task, &cache, false, err));
    if (!whole || !all_timed(&offers, &cache)) RS_CHECK(measure_missing(&offers, tuner, task, &cache, err));
    rank_offers(list, &offers, &cache, task, tuner->options->deterministic);
done:
    rn_cache_close(&cache);
    return status;
}

/* For tests, which want each candidate in turn. A node with fewer takes its last. */
static rs_status list_by_place(rn_shortlist *list, rn_tuner *tuner, const rn_task *task, rs_error *err) {
    rn_offers offers;
    bool whole;
    int wanted = tuner->options->candidate;
    RS_TRY(gather(&offers, &whole, tuner, task, NULL, false, err));
    if (!whole && offers.count < wanted) RS_TRY(gather(&offers, &whole, tuner, task, NULL, true, err));
    tuner->reached |= offers.count >= wanted;
    if (offers.count) take_untimed(list, &offers.items[(offers.count < wanted ? offers.count : wanted) - 1]);
    return RS_OK;
}

static rs_status try_to_list(rn_shortlist *list, rn_tuner *tuner, const rn_task *task, bool compared, rs_error *err) {
    list->count = 0;
    return tuner->options->candidate ? list_by_place(list, tuner, task, err)
                                     : list_by_time(list, tuner, task, compared, err);
}

static rs_status list_some(rn_shortlist *list, rn_tuner *tuner, const rn_task *task, bool compared, rs_error *err) {
    RS_TRY(try_to_list(list, tuner, task, compared, err));
    if (list->count) return RS_OK;
    char problem[RN_PROBLEM_BYTES];
    rn_problem_name(problem, task);
    return rs_fail(err, RS_UNSUPPORTED, "%s: no %skernel runs %s on %s; try another precision or cuDNN version",
                   task->node->layer, tuner->options->deterministic ? "deterministic " : "", problem, task->gpu->name);
}

static double second_reading_us(const rn_task *norm) {
    return norm->node->op == RN_BN_GRAD && !norm->parts
               ? (double)rn_tensor_bytes(rn_task_tensor(norm, rn_node_summed(norm->node))) / REREAD_BYTES_A_US
               : 0;
}

/* Ranks each of `feeders` with the best for the node that it feeds, and the first of them with the next best too. */
static rs_status rank_pairs(rn_shortlist *list, const rn_shortlist *feeders, rn_tuner *tuner, rn_task fed,
                            rs_error *err) {
    rn_shortlist seconds;
    for (int i = 0; i < feeders->count && i < PAIRED_FEEDERS; i++) {
        const rn_choice *first = &feeders->items[i];
        if (i == 0 || fed.parts != first->candidates[0].parts) {
            fed.parts = first->candidates[0].parts;
            RS_TRY(list_some(&seconds, tuner, &fed, true, err));
        }
        for (int j = 0; j < seconds.count && j < (i ? 1 : 2); j++)
            rank(list, &(rn_choice){{first->candidates[0], seconds.items[j].candidates[0]},
                                    first->cost_us + seconds.items[j].cost_us + second_reading_us(&fed)});
    }
    return RS_OK;
}

rs_status rn_tuner_list(rn_shortlist *list, rn_tuner *tuner, const rn_task *task, rs_error *err) {
    if (!rn_node_fed(task->graph, task->node)) return list_some(list, tuner, task, false, err);
    rn_task helping = *task, fed = *task;
    fed.node = rn_node_fed(task->graph, task->node);
    helping.joining = fed.node->op == RN_CONV;
    helping.summing = !helping.joining;
    rn_shortlist feeders;
    RS_TRY(try_to_list(&feeders, tuner, &helping, true, err));
    list->count = 0;
    if (helping.summing) RS_TRY(rank_pairs(list, &feeders, tuner, fed, err));
    for (rn_choice *both = feeders.items; helping.joining && both < feeders.items + feeders.count; both++) {
        both->candidates[1] = both->candidates[0];
        both->candidates[1].joined = true;
        rank(list, both);
    }
    if (list->count && tuner->options->candidate) return RS_OK;
    RS_TRY(list_some(&feeders, tuner, task, true, err));
    return rank_pairs(list, &feeders, tuner, fed, err);
}
