#include <assert.h>

#include "model/passes/passes.h"

/* A row and a column of zeros make the filter 8x8, which splits into 2x2 cells; the images shift to match. */
enum { PACKED_SIZE = 4, FILTER_PAD = 1 };

static rn_id add_packed(rn_graph *graph, rn_id plain, rn_storage storage, int height, int width) {
    const rn_tensor *x = &graph->tensors[plain];
    return rn_graph_add_tensor(graph, storage, x->dtype, (rn_shape){x->shape.n, height, width, RN_PACKED_CHANNELS},
                               "%s.packed", x->name);
}

/* The images' padding is written out, so four packed pixels in a row are 64 values that a kernel can load as one. */
static rn_node pack_images(rn_graph *graph, const rn_node *stem) {
    rn_shape y = rn_node_conv_shapes(graph, stem).y;
    rn_id packed = add_packed(graph, stem->in.x, RN_SCRATCH, y.h + PACKED_SIZE - 1, y.w + PACKED_SIZE - 1);
    return (rn_node){.op = RN_SPACE_TO_DEPTH, .in.x = stem->in.x, .out.y = packed, .pad = stem->pad + FILTER_PAD};
}

static void read_packed(rn_node *conv, const rn_node *images) {
    conv->in.x = images->out.y;
    conv->stride = 1;
    conv->pad = 0;
}

static void pack_gradient(rn_graph *graph, rn_node *wgrad, const rn_node *images) {
    rn_node unpack = {.op = RN_SPACE_TO_DEPTH_GRAD, .out.dx = wgrad->out.dw, .pad = FILTER_PAD, .lane = wgrad->lane};
    unpack.in.dy = wgrad->out.dw = add_packed(graph, wgrad->out.dw, RN_SCRATCH, PACKED_SIZE, PACKED_SIZE);
    read_packed(wgrad, images);
    rn_nodes_append(&graph->step, wgrad->layer, unpack);
}

void rn_pack_stem(rn_graph *graph, bool forward) {
    rn_nodes *step = &graph->step;
    int last = step->count - 1;
    rn_node *stem = &step->nodes[0], *wgrad = &step->nodes[last];
    assert(stem->in.x == graph->images && stem->stride == 2 && graph->tensors[stem->in.w].shape.h == 7);
    bool train = wgrad->op == RN_CONV_WGRAD;
    if (!train && !forward) return;
    rn_node images = pack_images(graph, stem);
    if (train) pack_gradient(graph, wgrad, &images);
    if (!forward) {
        images.lane = wgrad->lane;
        rn_nodes_insert(step, last, "images", images);
        return;
    }
    rn_node filter = {.op = RN_SPACE_TO_DEPTH, .in.x = stem->in.w, .pad = FILTER_PAD};
    filter.out.y = stem->in.w = add_packed(graph, stem->in.w, RN_KEPT, PACKED_SIZE, PACKED_SIZE);
    read_packed(stem, &images);
    rn_nodes_insert(step, 0, "images", images);
    rn_nodes_insert(train ? step : &graph->setup, train ? 0 : graph->setup.count, "conv1", filter);
}
