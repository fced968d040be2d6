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
    gpu_wish wish;
    bool reached; /* some node had that many */
} chooser;

/* Leaves `choice` as it is if there is no candidate. The libraries are slow to ask, and so only asked if need be. */
static rs_status choose_one(rn_candidate *choice, chooser *c, const rn_task *task, const rn_candidate *before,
                            rs_error *err) {
    rn_offers offers = {0};
    for (int family = 0; task->site->families[family]; family++)
        if (!task->site->families[family]->library_hash || (!c->wish.own_only && offers.count < c->wish.place))
            RS_TRY(rn_family_offer(&offers, family, task, before, err));
    c->reached |= offers.count >= c->wish.place;
    if (offers.count) *choice = offers.items[(offers.count < c->wish.place ? offers.count : c->wish.place) - 1];
    return RS_OK;
}

static rs_status choose_by_place(rn_candidate *choices, const rn_site *real, const rn_plan_options *options,
                                 void *context, rs_error *err) {
    (void)options;
    chooser *c = context;
    rn_gpu gpu = *real->gpu;
    if (c->wish.crowded) gpu.sms *= 4;
    rn_site told = *real, *site = &told;
    told.gpu = &gpu;
    for (int i = 0; i < rn_site_node_count(site); i++) {
        rn_group group = rn_site_group_of(site, i);
        const rn_candidate *before = i > group.first && choices[i - 1].fused ? &choices[i - 1] : NULL;
        rn_task fused = rn_task_for(site, i, true), alone = rn_task_for(site, i, false);
        if (before && !before->in_turn) {
            choices[i] = *before;
        } else if (before || (i == group.first && group.count > 1)) {
            RS_TRY(choose_one(&choices[i], c, &fused, before, err));
        }
        if (!choices[i].fused) RS_TRY(choose_one(&choices[i], c, &alone, NULL, err));
        if (!choices[i].name[0]) return rs_fail(err, RS_UNSUPPORTED, "%s has no candidate", alone.node->layer);
    }
    return c->reached ? RS_OK : rs_fail(err, RS_UNSUPPORTED, "no node has %d candidates", c->wish.place);
}

rs_status gpu_prepare_by_place(rn_plan **out, const rn_graph *graph, gpu_wish wish, rs_error *err) {
    return rn_cuda_plan_create(out, graph, &(rn_plan_options){0}, choose_by_place, &(chooser){wish, false},
                               wish.persistent, err);
}
