/* A convolution of stride 2 is one of stride 1 on 2x2 cells of pixels (space to depth), which have four times the
 * channels. A 7x7 filter on 3 channels so becomes a 4x4 on 16. The stem and its filter's gradient are computed that
 * way, unless the target has kernels for plain images. */
#include "model/compile/passes.h"

/* A row and a column of zeros make an odd filter even, so that it splits into cells; the images shift to match. */
enum { FILTER_PAD = 1 };

static bool is_packable(const rn_graph *graph, const rn_node *node, rn_op op) {
    if (node->op != op || node->in.x != graph->images || node->stride != 2) return false;
    rn_shape filter = rn_node_conv_shapes(graph, node).w;
    return filter.h == filter.w && filter.h % 2 && 4 * filter.c <= RN_PACKED_CHANNELS;
}

static int find_packable(const rn_graph *graph, rn_op op) {
    for (int i = 0; i < graph->step.count; i++)
        if (is_packable(graph, &graph->step.nodes[i], op)) return i;
    return -1;
}

static rn_id add_packed(rn_graph *graph, rn_id plain, rn_storage storage, int height, int width) {
    const rn_tensor *x = &graph->tensors[plain];
    return rn_graph_add_tensor(graph, storage, x->dtype, (rn_shape){x->shape.n, height, width, RN_PACKED_CHANNELS},
                               "%s.packed", x->name);
}

static int cells_of(rn_shape filter) { return (filter.h + FILTER_PAD) / 2; }

static rn_id add_packed_filter(rn_graph *graph, rn_id plain, rn_storage storage) {
    int cells = cells_of(graph->tensors[plain].shape);
    return add_packed(graph, plain, storage, cells, cells);
}

/* The images' padding is written out, so that a row of the window lies in one piece, which a kernel can load as one. */
static rn_node packing_for(rn_graph *graph, const rn_node *conv) {
    rn_conv_shapes shapes = rn_node_conv_shapes(graph, conv);
    int more = cells_of(shapes.w) - 1;
    rn_id packed = add_packed(graph, conv->in.x, RN_SCRATCH, shapes.y.h + more, shapes.y.w + more);
    return (rn_node){.op = RN_SPACE_TO_DEPTH,
                     .in.x = conv->in.x,
                     .out.y = packed,
                     .pad = conv->pad + FILTER_PAD,
                     .stream = conv->stream};
}

static void read_packed(rn_node *conv, rn_id packed) {
    conv->in.x = packed;
    conv->stride = 1;
    conv->pad = 0;
}

/* Returns the packed images. A filter that training changes is packed in every step. */
static rn_id pack_forward(rn_graph *graph, int index, bool train) {
    rn_node *conv = &graph->step.nodes[index], plain = *conv;
    rn_node images = packing_for(graph, conv);
    rn_node filter = {.op = RN_SPACE_TO_DEPTH, .in.x = conv->in.w, .pad = FILTER_PAD, .stream = conv->stream};
    filter.out.y = conv->in.w = add_packed_filter(graph, conv->in.w, RN_KEPT);
    read_packed(conv, images.out.y);
    rn_nodes_insert(&graph->step, index, graph->tensors[graph->images].name, images);
    if (train) {
        rn_nodes_insert(&graph->step, index, plain.layer, filter);
    } else {
        rn_nodes_append(&graph->setup, plain.layer, filter);
    }
    return images.out.y;
}

static void pack_gradient(rn_graph *graph, int index, rn_id packed) {
    rn_node *wgrad = &graph->step.nodes[index];
    rn_node unpack = {
        .op = RN_SPACE_TO_DEPTH_GRAD, .out.dx = wgrad->out.dw, .pad = FILTER_PAD, .stream = wgrad->stream};
    unpack.in.dy = wgrad->out.dw = add_packed_filter(graph, wgrad->out.dw, RN_SCRATCH);
    read_packed(wgrad, packed);
    rn_nodes_insert(&graph->step, index + 1, wgrad->layer, unpack);
}

rs_status rn_pack_images(rn_graph *graph, const rn_compile_options *options, rs_error *err) {
    (void)err;
    int conv = find_packable(graph, RN_CONV);
    if (conv < 0 || (options->target && options->target->reads_plain_images)) return RS_OK;
    rn_id packed = pack_forward(graph, conv, options->train);
    int wgrad = find_packable(graph, RN_CONV_WGRAD);
    if (wgrad >= 0) pack_gradient(graph, wgrad, packed);
    return RS_OK;
}
