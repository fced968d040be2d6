#include "tests/model/support/gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "model/cuda/plan.h"

bool gpu_open(rn_device_info *info, const char *program) {
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s.cache", program);
    setenv("RN50_CACHE", cache, 0);
    rs_error err;
    if (rn_cuda_backend.describe(info, NULL, 0, &err) == RS_OK) return true;
    printf("skipped: %s\n", err.message);
    return false;
}

typedef struct {
    int place;
    bool own_only;
    bool reached; /* some node had that many */
} wish;

/* Leaves `choice` as it is if there is no candidate. The libraries are slow to ask, and so only asked if need be. */
static rs_status choose_one(rn_candidate *choice, wish *w, const rn_task *task, const rn_candidate *before,
                            rs_error *err) {
    rn_offers offers = {0};
    for (int family = 0; task->site->families[family]; family++)
        if (!task->site->families[family]->library_hash || (!w->own_only && offers.count < w->place))
            RS_TRY(rn_family_offer(&offers, family, task, before, err));
    w->reached |= offers.count >= w->place;
    if (offers.count) *choice = offers.items[(offers.count < w->place ? offers.count : w->place) - 1];
    return RS_OK;
}

static rs_status choose_by_place(rn_candidate *choices, const rn_site *site, const rn_plan_options *options,
                                 void *context, rs_error *err) {
    (void)options;
    wish *w = context;
    for (int i = 0; i < rn_site_node_count(site); i++) {
        rn_group group = rn_site_group_of(site, i);
        const rn_candidate *before = i > group.first && choices[i - 1].fused ? &choices[i - 1] : NULL;
        rn_task fused = rn_task_for(site, i, true), alone = rn_task_for(site, i, false);
        if (before && !group.in_turn) {
            choices[i] = *before;
        } else if (before || (i == group.first && group.count > 1)) {
            RS_TRY(choose_one(&choices[i], w, &fused, before, err));
        }
        if (!choices[i].fused) RS_TRY(choose_one(&choices[i], w, &alone, NULL, err));
        if (!choices[i].name[0]) return rs_fail(err, RS_UNSUPPORTED, "%s has no candidate", alone.node->layer);
    }
    return w->reached ? RS_OK : rs_fail(err, RS_UNSUPPORTED, "no node has %d candidates", w->place);
}

rs_status gpu_prepare_by_place(rn_plan **out, const rn_graph *graph, int place, bool own_only, rs_error *err) {
    return rn_cuda_plan_create(out, graph, &(rn_plan_options){0}, choose_by_place, &(wish){place, own_only, false},
                               err);
}
