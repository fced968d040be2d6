#include "model/cuda/persistent/layers.h"

#include <stdlib.h>

#include "model/cuda/persistent/tiles.h"

/* A further pass costs about 1 us. At 1.25 passes a layer, the kernel was 7 us ahead of a kernel for each layer. */
#define MOST_PASSES_A_LAYER 1.3

/* The last layer before `end` that writes the tensor, or -1. */
static int producer_of(const rn_layers *layers, const rn_graph *graph, int end, rn_id id) {
    int index = end - 1;
    while (index >= 0 && graph->step.nodes[layers->first + index].out.y != id) index--;
    return index;
}

static rn_shape as_one_row(rn_shape shape) { return (rn_shape){1, 1, shape.n * shape.h * shape.w, shape.c}; }

static bool add_product(rn_layers *layers, const rn_graph *graph, int index, rn_layer_product product) {
    rn_layer *layer = &layers->items[index];
    product.producer = producer_of(layers, graph, index, product.x);
    product.shape = graph->tensors[product.x].shape;
    layer->products[layer->n_products++] = product;
    return product.producer >= 0 && product.shape.c % RN_BOX_CHANNELS == 0 && product.stride <= 2;
}

static bool read_pool(rn_layers *layers, const rn_graph *graph, int index, const rn_node *node) {
    rn_layer_product *product = &layers->items[index].products[0];
    if (!add_product(layers, graph, index, (rn_layer_product){.x = node->in.x, .stride = 1})) return false;
    product->shape.w *= product->shape.h;
    product->shape.h = 1;
    return true;
}

static bool read_conv(rn_layers *layers, const rn_graph *graph, int index, const rn_node *node) {
    rn_layer *layer = &layers->items[index];
    const rn_operands *in = &node->in;
    rn_shape w = graph->tensors[in->w].shape;
    if (node->pool || !in->b || w.h != w.w || (w.h != 1 && w.h != 3) || node->pad != w.h / 2) return false;
    /* The tag takes a sign bit, which only a ReLU leaves spare. The last layer has no tags. */
    if (node->relu == (index == layers->count - 1)) return false;
    rn_layer_product projection = {in->px, in->pw, in->pb, .window = 1, .stride = node->projection_stride};
    if (in->px && (!in->pb || !add_product(layers, graph, index, projection))) return false;
    if (!add_product(layers, graph, index,
                     (rn_layer_product){in->x, in->w, in->b, .window = w.h, .stride = node->stride}))
        return false;
    if (w.h == 1 && node->stride == 1 && (!in->px || node->projection_stride == 1)) {
        layer->shape = as_one_row(layer->shape);
        for (int i = 0; i < layer->n_products; i++) layer->products[i].shape = as_one_row(layer->products[i].shape);
    }
    if (in->z) layer->residual = producer_of(layers, graph, index, in->z);
    return !in->z || (layer->residual >= 0 && node->relu);
}

static int count_passes(const rn_layer *layer) {
    if (rn_layer_is_pool(layer)) return 1;
    int passes = 0;
    for (int i = 0; i < layer->n_products; i++) passes += layer->products[i].shape.c / layer->products[i].pass_channels;
    return passes;
}

static bool read_layer(rn_layers *layers, const rn_graph *graph, int index) {
    const rn_node *node = &graph->step.nodes[layers->first + index];
    rn_layer *layer = &layers->items[index];
    bool last = index == layers->count - 1;
    *layer = (rn_layer){.residual = -1, .shape = graph->tensors[node->out.y].shape, .mailbox = layers->mailbox_bytes};
    if (node->stream != RN_STREAM_MAIN) return false;
    if (!last) layers->mailbox_bytes += rn_aligned(rn_layer_bytes(layer));
    if (!index) return true;
    bool known = node->op == RN_CONV ? read_conv(layers, graph, index, node)
                                     : node->op == RN_AVG_POOL && !last && read_pool(layers, graph, index, node);
    if (!known || !rn_tiles_choose(layer, layers->blocks, last)) return false;
    layers->passes += count_passes(layer);
    return true;
}

rs_status rn_layers_find(rn_layers *layers, const rn_graph *graph, int blocks, rs_error *err) {
    *layers = (rn_layers){.blocks = blocks};
    if (graph->loss || rn_dtype_bytes(rn_precision_dtype(graph->precision)) != sizeof(uint16_t)) return RS_OK;
    int first = -1, end = 0;
    for (int i = 0; i < graph->step.count; i++) {
        if (graph->step.nodes[i].pool) first = i;
        if (graph->step.nodes[i].out.y == graph->logits) end = i + 1;
    }
    if (!graph->logits || first < 0 || end <= first + 1) return RS_OK;
    layers->first = first;
    layers->items = calloc(end - layers->first, sizeof *layers->items);
    if (!layers->items) return rs_fail_memory(err);
    layers->count = end - layers->first;
    for (int i = 0; i < layers->count; i++)
        if (!read_layer(layers, graph, i)) layers->count = 0;
    if (layers->passes > MOST_PASSES_A_LAYER * layers->count || layers->passes >= RN_LONGEST_PROGRAM) layers->count = 0;
    return RS_OK;
}
