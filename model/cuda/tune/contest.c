#include "model/cuda/tune/contest.h"

#include <math.h>
#include <stdio.h>

#include "model/cuda/tune/cache.h"

/* The choices in a race. They keep their kernels for as long as their steps can run. */
typedef struct {
    int count;
    const rn_choice *choices[RN_MAX_ENTRANTS];
    rn_kernel kernels[RN_MAX_ENTRANTS][2];
    cudaGraphExec_t steps[RN_MAX_ENTRANTS];
} field;

static rs_status build(rn_kernel *kernel, const rn_candidate *candidate, const rn_node *node, rn_cuda_plan *plan,
                       rs_error *err) {
    rn_task task = rn_cuda_task(plan, node);
    rn_kernel_release(kernel);
    return rn_kernel_build(kernel, candidate, &task, err);
}

rs_status rn_contest_install(const rn_contest *contest, int place, rn_cuda_plan *plan, rs_error *err) {
    const rn_candidate *candidates = contest->shortlist.items[place].candidates;
    for (int i = 0; i < 2 && contest->nodes[i]; i++)
        RS_TRY(build(contest->kernels[i], &candidates[i], contest->nodes[i], plan, err));
    return RS_OK;
}

static void swap(rn_kernel kernels[2], const rn_contest *contest) {
    for (int i = 0; i < 2 && contest->nodes[i]; i++) {
        rn_kernel own = kernels[i];
        kernels[i] = *contest->kernels[i];
        *contest->kernels[i] = own;
    }
}

/* All are built before any is captured, as making room for one may move the workspaces. */
static rs_status line_up(field *f, const rn_contest *contest, rn_cuda_plan *plan, rs_error *err) {
    rs_status status = RS_OK;
    for (int e = 0; e < f->count && status == RS_OK; e++) {
        for (int i = 0; i < 2 && contest->nodes[i]; i++)
            RS_TRY(build(&f->kernels[e][i], &f->choices[e]->candidates[i], contest->nodes[i], plan, err));
        swap(f->kernels[e], contest);
        status = rn_cuda_grow_workspaces(plan, err);
        if (status == RS_OK && e == 0) status = rn_cuda_run_once(plan, false, err);
        for (int i = 0; i < 2 && contest->nodes[i] && status == RS_OK; i++) /* loads their code */
            status = rn_cuda_enqueue(plan, contest->nodes[i], plan->streams[RN_STREAM_MAIN], false, err);
        swap(f->kernels[e], contest);
    }
    for (int e = 0; e < f->count && status == RS_OK; e++) {
        swap(f->kernels[e], contest);
        status = rn_cuda_capture(&f->steps[e], plan, NULL, NULL, err);
        swap(f->kernels[e], contest);
    }
    return status;
}

static rs_status race(rn_cache *cache, field *f, const rn_contest *contest, rn_cuda_plan *plan, rs_error *err) {
    double gains[RN_MAX_ENTRANTS];
    rs_status status;
    plan->without_collectives = true;
    RS_CHECK(line_up(f, contest, plan, err));
    RS_CHECK(rn_race(gains, f->steps, f->count, plan->streams[RN_STREAM_MAIN], err));
    for (int e = 1; e < f->count; e++) rn_cache_set_gain(cache, f->choices[0], f->choices[e], gains[e]);
    status = rn_cache_save(cache, err);
done:
    plan->without_collectives = false;
    for (int e = 0; e < f->count; e++) {
        if (f->steps[e]) cudaGraphExecDestroy(f->steps[e]);
        for (int i = 0; i < 2; i++) rn_kernel_release(&f->kernels[e][i]);
    }
    return status;
}

/* The first of the shortlist, and those whose gain over it is not known. Returns whether there are any such. */
static bool enter(field *f, const rn_shortlist *list, const rn_cache *cache) {
    *f = (field){.count = 1, .choices = {&list->items[0]}};
    for (int i = 1; i < list->count; i++)
        if (isnan(rn_cache_gain(cache, &list->items[0], &list->items[i]))) f->choices[f->count++] = &list->items[i];
    return f->count > 1;
}

static int winner(const rn_shortlist *list, const rn_cache *cache) {
    int place = 0;
    double best = RN_LEAST_GAIN;
    for (int i = 1; i < list->count; i++) {
        double gain = rn_cache_gain(cache, &list->items[0], &list->items[i]);
        if (gain > best) best = gain, place = i;
    }
    return place;
}

rs_status rn_contest_settle(const rn_contest *contest, bool may_race, rn_tuner *tuner, rn_cuda_plan *plan,
                            rs_error *err) {
    const rn_shortlist *list = &contest->shortlist;
    if (list->count < 2) return RS_OK;
    char name[2 * RN_PROBLEM_BYTES + 8];
    snprintf(name, sizeof name, "race_%s", contest->name);
    rn_cache cache = {0};
    field entrants;
    rs_status status;
    RS_CHECK(rn_cache_open(&cache, &plan->gpu, name, err));
    if (may_race && enter(&entrants, list, &cache)) {
        tuner->measured = true;
        RS_CHECK(rn_cache_lock(&cache, err));
        if (enter(&entrants, list, &cache)) RS_CHECK(race(&cache, &entrants, contest, plan, err));
    }
    int place = winner(list, &cache);
    if (place) status = rn_contest_install(contest, place, plan, err);
done:
    rn_cache_close(&cache);
    return status;
}
