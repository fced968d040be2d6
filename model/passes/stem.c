#include <assert.h>

#include "model/passes/passes.h"

enum { PACKED_SIZE = 4, PACKED_CHANNELS = 16 };

/* Returns the node that packs `*operand`, and points the operand at its output. */
static rn_node pack(rn_graph *graph, rn_id *operand, rn_storage storage, int height, int width, int pad) {
    const rn_tensor *x = &graph->tensors[*operand];
    rn_node node = {.op = RN_SPACE_TO_DEPTH, .in.x = *operand, .pad = pad};
    *operand = node.out.y = rn_graph_add_tensor(
        graph, storage, x->dtype, (rn_shape){x->shape.n, height, width, PACKED_CHANNELS}, "%s.packed", x->name);
    return node;
}

void rn_pack_stem(rn_graph *graph, bool train) {
    rn_node *stem = &graph->step.nodes[0];
    assert(stem->in.x == graph->images && stem->stride == 2 && graph->tensors[stem->in.w].shape.h == 7);
    rn_shape y = graph->tensors[stem->out.y].shape;
    /* A row and a column of zeros make the filter 8x8, which splits into 2x2 cells; the images shift to match. Their
     * padding is written out, so four packed pixels in a row are 64 values that a kernel can load as one. */
    rn_node filter = pack(graph, &stem->in.w, RN_KEPT, PACKED_SIZE, PACKED_SIZE, 1);
    rn_node images = pack(graph, &stem->in.x, RN_SCRATCH, y.h + PACKED_SIZE - 1, y.w + PACKED_SIZE - 1, stem->pad + 1);
    stem->stride = 1;
    stem->pad = 0;
    rn_nodes_insert(&graph->step, 0, "images", images);
    if (train) {
        rn_nodes_insert(&graph->step, 0, "conv1", filter);
    } else {
        rn_nodes_append(&graph->setup, "conv1", filter);
    }
}

void rn_unpack_forward_stem(rn_graph *graph) {
    rn_nodes *step = &graph->step;
    rn_node filter = step->nodes[0], images = step->nodes[1], *stem = &step->nodes[2];
    stem->in.x = images.in.x;
    stem->in.w = filter.in.x;
    stem->stride = 2;
    stem->pad = images.pad - 1;
    graph->tensors[filter.out.y].storage = RN_SCRATCH; /* nothing uses it now, so it takes no memory */
    rn_nodes_remove(step, 0);
    rn_nodes_remove(step, 0);
    int wgrad = step->count - 1;
    while (step->nodes[wgrad].in.x != images.out.y) wgrad--;
    images.lane = step->nodes[wgrad].lane;
    rn_nodes_insert(step, wgrad, "images", images);
}
