#include "bench/replay.h"

#include <stdlib.h>
#include <string.h>

/* The tensors that a step writes and that outlive it. A snapshot holds them end to end. */
typedef struct {
    const rn_tensor *tensors[RN_MAX_TENSORS];
    int count;
    size_t bytes;
} lasting;

static void find_lasting(lasting *out, const rn_graph *graph) {
    bool seen[RN_MAX_TENSORS] = {true};
    for (int i = 0; i < graph->step.count; i++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            rn_id id = graph->step.nodes[i].out.all[role];
            const rn_tensor *tensor = &graph->tensors[id];
            if (seen[id] || tensor->storage == RN_SCRATCH) continue;
            seen[id] = true;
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
static const rn_tensor *first_difference(const char *a, const char *b, const lasting *kept) {
    size_t at = 0;
    for (int i = 0; i < kept->count; at += rn_tensor_bytes(kept->tensors[i++]))
        if (memcmp(a + at, b + at, rn_tensor_bytes(kept->tensors[i])) != 0) return kept->tensors[i];
    return NULL;
}

rs_status rn_replay(rn_replay_outcome *outcome, rn_plan *plan, int replays, rs_error *err) {
    *outcome = (rn_replay_outcome){0};
    lasting kept = {0};
    find_lasting(&kept, plan->graph);
    if (!kept.bytes) return RS_OK;
    char *before = malloc(3 * kept.bytes);
    if (!before) return rs_fail_memory(err);
    char *first = before + kept.bytes, *again = first + kept.bytes;
    rs_status status;
    RS_CHECK(save(before, plan, &kept, err));
    for (int run = 0; run <= replays; run++) {
        RS_CHECK(plan->backend->step(plan, err));
        RS_CHECK(save(run ? again : first, plan, &kept, err));
        RS_CHECK(restore(plan, before, &kept, err));
        const rn_tensor *tensor = run ? first_difference(first, again, &kept) : NULL;
        if (tensor && !outcome->differing++) outcome->tensor = tensor;
    }
done:
    free(before);
    return status;
}
