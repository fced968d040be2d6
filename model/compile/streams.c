/* Waits come from the bytes that nodes touch, not from tensors' names, so views and reused memory need no care. */
#include <stdlib.h>

#include "model/compile/passes.h"

/* For each stream, how far it is known to have come: its nodes below this index have ended. */
typedef struct {
    int ended[RN_STREAM_COUNT];
} progress;

static bool conflict(const rn_graph *graph, const rn_node *a, const rn_node *b) {
    return rn_operands_overlap(graph, &a->out, &b->in) || rn_operands_overlap(graph, &a->out, &b->out) ||
           rn_operands_overlap(graph, &a->in, &b->out);
}

/* Whether node `index` must wait for `earlier`: for its own sake, or for a node that may run at once with it. */
static bool must_follow(const rn_graph *graph, int index, rn_group group, const rn_node *earlier) {
    int end = group.in_turn ? index + 1 : group.first + group.count;
    for (int i = index; i < end; i++)
        if (conflict(graph, earlier, &graph->step.nodes[i])) return true;
    return false;
}

rs_status rn_order_streams(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)options;
    /* What the end of each node implies. A wait that is already implied is left out. */
    progress *implied = calloc(graph->step.count, sizeof *implied);
    if (!implied) return rs_fail_memory(err);
    progress seen_from[RN_STREAM_COUNT] = {0};
    for (int i = 0; i < graph->step.count; i++) {
        rn_node *node = &graph->step.nodes[i];
        rn_group group = rn_nodes_group_of(&graph->step, i);
        progress *known = &seen_from[node->stream];
        for (int j = i - 1; j >= 0; j--) {
            const rn_node *earlier = &graph->step.nodes[j];
            if (j < known->ended[earlier->stream] || !must_follow(graph, i, group, earlier)) continue;
            node->after[earlier->stream] = j + 1;
            for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
                if (implied[j].ended[stream] > known->ended[stream]) known->ended[stream] = implied[j].ended[stream];
        }
        known->ended[node->stream] = i + 1;
        implied[i] = *known;
    }
    free(implied);
    return RS_OK;
}
