#include "bench/replay.h"

#include <stdlib.h>

/* The tensors that a step writes and that outlive it. A snapshot holds them end to end, on the device. */
typedef struct {
    const rn_tensor **tensors;
    int count;
    size_t bytes;
} lasting;

static bool is_listed(const lasting *list, const rn_tensor *tensor) {
    for (int i = 0; i < list->count; i++)
        if (list->tensors[i] == tensor) return true;
    return false;
}

static void find_lasting(lasting *out, const rn_graph *graph) {
    for (int i = 0; i < graph->step.count; i++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            rn_id id = graph->step.nodes[i].out.all[role];
            const rn_tensor *tensor = &graph->tensors[id];
            if (tensor->storage == RN_SCRATCH || is_listed(out, tensor)) continue;
            out->tensors[out->count++] = tensor;
            out->bytes += rn_tensor_bytes(tensor);
        }
    }
}

static rs_status save(char *snapshot, rn_plan *plan, const lasting *kept, rs_error *err) {
    for (int i = 0; i < kept->count; snapshot += rn_tensor_bytes(kept->tensors[i++]))
        RS_TRY(plan->backend->read(snapshot, plan, kept->tensors[i]->offset, rn_tensor_bytes(kept->tensors[i]), err));
    return RS_OK;
}

static rs_status restore(rn_plan *plan, const char *snapshot, const lasting *kept, rs_error *err) {
    for (int i = 0; i < kept->count; snapshot += rn_tensor_bytes(kept->tensors[i++]))
        RS_TRY(plan->backend->write(plan, kept->tensors[i]->offset, snapshot, rn_tensor_bytes(kept->tensors[i]), err));
    return RS_OK;
}

/* Tensors are in the order that the step writes them, so the first to differ is nearest to the cause. */
static rs_status find_difference(const rn_tensor **out, const rn_backend *backend, const char *a, const char *b,
                                 const lasting *kept, rs_error *err) {
    bool same = true;
    size_t at = 0;
    for (int i = 0; i < kept->count && same; at += rn_tensor_bytes(kept->tensors[i++])) {
        *out = kept->tensors[i];
        RS_TRY(backend->compare(&same, a + at, b + at, rn_tensor_bytes(*out), err));
    }
    return RS_OK;
}

rs_status rn_replay(rn_replay_outcome *outcome, rn_plan *plan, int replays, rs_error *err) {
    const rn_backend *backend = plan->backend;
    *outcome = (rn_replay_outcome){0};
    lasting kept = {.tensors = calloc(plan->graph->n_tensors, sizeof(const rn_tensor *))};
    if (!kept.tensors) return rs_fail_memory(err);
    find_lasting(&kept, plan->graph);
    void *snapshots = NULL;
    rs_status status = RS_OK;
    if (!kept.bytes) goto done;
    RS_CHECK(backend->allocate(&snapshots, 3 * kept.bytes, "comparing replays", err));
    char *before = snapshots, *first = before + kept.bytes, *again = first + kept.bytes;
    RS_CHECK(save(before, plan, &kept, err));
    for (int run = 0; run <= replays; run++) {
        RS_CHECK(backend->step(plan, err));
        RS_CHECK(save(run ? again : first, plan, &kept, err));
        RS_CHECK(restore(plan, before, &kept, err));
        bool same = true;
        if (run) RS_CHECK(backend->compare(&same, first, again, kept.bytes, err));
        if (!same && !outcome->differing++)
            RS_CHECK(find_difference(&outcome->tensor, backend, first, again, &kept, err));
    }
done:
    backend->release(snapshots);
    free(kept.tensors);
    return status;
}
