#include "model/cuda/dependent.h"

/* Whether `other` may still be running when the nodes from `first` to `end` read their early operands. */
static bool may_overlap(const rn_graph *graph, const rn_node *other, int first, int end) {
    if (rn_op_is_collective(other->op)) return false;
    for (int i = first; i < end; i++) {
        rn_operands early = rn_early_operands(&graph->step.nodes[i]);
        if (rn_operands_overlap(graph, &other->out, &early)) return false;
    }
    return true;
}

/* A kernel that starts early may find earlier ones of its stream still running, and those that they wait for. A
 * library's convolution may trigger its dependent at once, so any run of them can be. Our other kernels trigger only
 * after their own wait, so the search ends at the first of those: the last node of a group has its own
 * kernel, or shares one of ours. */
bool rn_may_start_early(const rn_site *site, int index) {
    const rn_graph *graph = site->graph;
    const rn_node *nodes = graph->step.nodes, *node = &nodes[index];
    /* In a side stream, a kernel that waits would hold a share of an SM that the main stream could use. */
    if (site->gpu->capability < 90 || node->stream > RN_STREAM_BRANCH) return false;
    rn_group own = rn_site_group_of(site, index);
    int end = own.in_turn ? index + 1 : own.first + own.count;
    bool any_before = false;
    for (int i = index; i >= 0; i--) {
        const rn_node *other = &nodes[i];
        if (other->stream != node->stream) continue;
        if (other != node) {
            if (!may_overlap(graph, other, index, end)) return false;
            rn_group group = rn_site_group_of(site, i);
            if (!rn_op_is_conv(other->op) && i == group.first + group.count - 1) return true;
            any_before = true;
        }
        for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
            if (other->after[stream] && !may_overlap(graph, &nodes[other->after[stream] - 1], index, end)) return false;
    }
    return any_before;
}
