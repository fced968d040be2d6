#include "model/cuda/tuning/tuner.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "model/cuda/tuning/cache.h"

/* A candidate this close to the fastest wins if it was offered earlier. */
#define NEAR_TIE 1.01
/* A library's kernel loses about this much between ours, which start early only behind one another. */
#define UNCHAINED_US 1.0
/* About this much of what a filter's gradient leaves of the GPU is put to use by the other lanes. */
#define SPARING_WEIGHT 0.5
/* The stopwatch finds operands in the cache. In the backward pass the other lanes drive them out, and a batch norm that
 * takes its own sums loses 1 us for every so many bytes of x. */
#define REREAD_BYTES_A_US 1e6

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
    /* A library's bare convolution would overwrite a residual before our epilogue could add it. */
    bool in_place = task->node->in.z && task->node->in.z == task->node->out.y;
    bool plain = !rn_node_is_merged(task->node) && !task->summing && !task->joining && !in_place;
    bool libraries = is_conv && plain && !tuner->options->own_only;
    offers->count = 0;
    *whole = true;
    for (int index = 0; index < rn_family_count; index++) {
        const rn_family *family = rn_families[index];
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
    /* Filters' gradients run beside the main lane, so how much of the GPU they hold counts too. The exception is the
     * stem's, on the packed images: it comes last, with nothing beside it. */
    bool beside = rn_task_tensor(task, node->in.x)->shape.c != RN_PACKED_CHANNELS;
    return time_us * (beside ? 1 - SPARING_WEIGHT * candidate->spared : 1);
}

/* A candidate, if `found`, and its cost if it was timed. */
typedef struct {
    bool found;
    rn_candidate candidate;
    double cost_us;
} choice;

static choice fastest(const rn_offers *offers, const rn_cache *cache, const rn_task *task, bool deterministic) {
    double times[RN_MAX_OFFERS], best = INFINITY;
    for (int i = 0; i < offers->count; i++) {
        const rn_candidate *candidate = &offers->items[i];
        bool allowed = !deterministic || !candidate->unordered;
        times[i] = allowed ? cost_us(candidate, rn_cache_time_us(cache, candidate), task) : INFINITY;
        best = fmin(best, times[i]);
    }
    for (int i = 0; i < offers->count && isfinite(best); i++)
        if (times[i] <= best * NEAR_TIE) return (choice){true, offers->items[i], times[i]};
    return (choice){0};
}

/* A lone candidate is timed only if its cost is to be compared with something else's. */
static rs_status choose_by_time(choice *chosen, rn_tuner *tuner, const rn_task *task, bool compared, rs_error *err) {
    rn_offers offers;
    bool whole;
    RS_TRY(gather(&offers, &whole, tuner, task, NULL, false, err));
    if (whole && offers.count <= !compared) {
        if (offers.count) *chosen = (choice){true, offers.items[0], NAN};
        return RS_OK;
    }
    char problem[RN_PROBLEM_BYTES];
    rn_problem_name(problem, task);
    rn_cache cache = {0};
    rs_status status;
    RS_CHECK(rn_cache_open(&cache, task->gpu, problem, err));
    if (!whole) RS_CHECK(gather(&offers, &whole, tuner, task, &cache, false, err));
    if (!whole || !all_timed(&offers, &cache)) RS_CHECK(measure_missing(&offers, tuner, task, &cache, err));
    *chosen = fastest(&offers, &cache, task, tuner->options->deterministic);
done:
    rn_cache_close(&cache);
    return status;
}

/* For tests, which want each candidate in turn. A node with fewer takes its last. */
static rs_status choose_by_place(choice *chosen, rn_tuner *tuner, const rn_task *task, rs_error *err) {
    rn_offers offers;
    bool whole;
    int wanted = tuner->options->candidate;
    RS_TRY(gather(&offers, &whole, tuner, task, NULL, false, err));
    if (!whole && offers.count < wanted) RS_TRY(gather(&offers, &whole, tuner, task, NULL, true, err));
    tuner->reached |= offers.count >= wanted;
    if (offers.count) *chosen = (choice){true, offers.items[(offers.count < wanted ? offers.count : wanted) - 1], NAN};
    return RS_OK;
}

static rs_status try_to_choose(choice *chosen, rn_tuner *tuner, const rn_task *task, bool compared, rs_error *err) {
    *chosen = (choice){0};
    return tuner->options->candidate ? choose_by_place(chosen, tuner, task, err)
                                     : choose_by_time(chosen, tuner, task, compared, err);
}

static rs_status choose(choice *chosen, rn_tuner *tuner, const rn_task *task, bool compared, rs_error *err) {
    RS_TRY(try_to_choose(chosen, tuner, task, compared, err));
    if (chosen->found) return RS_OK;
    char problem[RN_PROBLEM_BYTES];
    rn_problem_name(problem, task);
    return rs_fail(err, RS_UNSUPPORTED, "%s: no %skernel runs %s on %s; try another precision or cuDNN version",
                   task->node->layer, tuner->options->deterministic ? "deterministic " : "", problem, task->gpu->name);
}

rs_status rn_tuner_choose(rn_candidate *chosen, rn_tuner *tuner, const rn_task *task, rs_error *err) {
    choice best;
    RS_TRY(choose(&best, tuner, task, false, err));
    *chosen = best.candidate;
    return RS_OK;
}

static double second_reading_us(const rn_task *norm) {
    return norm->node->op == RN_BN_GRAD
               ? (double)rn_tensor_bytes(rn_task_tensor(norm, rn_node_summed(norm->node))) / REREAD_BYTES_A_US
               : 0;
}

/* Leaves best[0] unfound if no kernel of the first node can help the second. */
static rs_status choose_together(choice best[2], rn_tuner *tuner, rn_task feeder, rn_task fed, rs_error *err) {
    feeder.joining = fed.node->op == RN_CONV;
    feeder.summing = !feeder.joining;
    RS_TRY(try_to_choose(&best[0], tuner, &feeder, true, err));
    if (!best[0].found) return RS_OK;
    fed.parts = best[0].candidate.parts;
    if (feeder.summing) return choose(&best[1], tuner, &fed, true, err);
    best[1] = (choice){true, best[0].candidate, 0};
    best[1].candidate.joined = true;
    return RS_OK;
}

rs_status rn_tuner_choose_pair(rn_candidate *feeder, rn_candidate *fed, rn_tuner *tuner, const rn_task *task,
                               rs_error *err) {
    rn_task tasks[2] = {*task, *task};
    tasks[1].node = rn_node_fed(task->graph, task->node);
    choice best[2] = {0}, apart[2];
    RS_TRY(choose_together(best, tuner, tasks[0], tasks[1], err));
    if (!best[0].found || !tuner->options->candidate) {
        for (int i = 0; i < 2; i++) RS_TRY(choose(&apart[i], tuner, &tasks[i], true, err));
        double apart_us = apart[0].cost_us + apart[1].cost_us + second_reading_us(&tasks[1]);
        if (!best[0].found || apart_us < best[0].cost_us + best[1].cost_us) best[0] = apart[0], best[1] = apart[1];
    }
    *feeder = best[0].candidate;
    *fed = best[1].candidate;
    return RS_OK;
}
