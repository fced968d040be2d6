/* Waits come from the bytes that nodes touch, not from tensors' names, so views and reused memory need no care. */
#include <string.h>

#include "model/passes/passes.h"

static bool conflict(const rn_graph *graph, const rn_node *a, const rn_node *b) {
    return rn_operands_overlap(graph, &a->out, &b->in) || rn_operands_overlap(graph, &a->out, &b->out) ||
           rn_operands_overlap(graph, &a->in, &b->out);
}

void rn_order_lanes(rn_graph *graph) {
    /* done[i][lane]: once node i has ended, so have that lane's nodes below this index. Waits that this already
     * implies are left out. */
    int done[RN_MAX_NODES][RN_LANE_COUNT], lane_done[RN_LANE_COUNT][RN_LANE_COUNT] = {{0}};
    for (int i = 0; i < graph->step.count; i++) {
        rn_node *node = &graph->step.nodes[i];
        int *known = lane_done[node->lane];
        memset(node->after, 0, sizeof node->after);
        for (int j = i - 1; j >= 0; j--) {
            const rn_node *earlier = &graph->step.nodes[j];
            if (j < known[earlier->lane] || !conflict(graph, earlier, node)) continue;
            node->after[earlier->lane] = j + 1;
            for (int lane = 0; lane < RN_LANE_COUNT; lane++)
                if (done[j][lane] > known[lane]) known[lane] = done[j][lane];
        }
        known[node->lane] = i + 1;
        memcpy(done[i], known, sizeof done[i]);
    }
}
