/* The layers of an inference step that the persistent kernel can run, and how each is cut into tiles. It needs no CUDA.
 */
#pragma once

#include "model/cuda/persistent/pass.h"
#include "model/graph/node.h"

/* A convolution, a merged projection, or the average pool, which has no filters and a window of 0. */
typedef struct {
    rn_id x, w, b;
    int producer;   /* the layer that computes x */
    rn_shape shape; /* of x */
    int window, stride;
    int pass_channels; /* set with the tiles */
} rn_layer_product;

typedef struct {
    int pixel_fragments, filter_fragments; /* of one warp */
    int pixel_warps, filter_warps, splits; /* their product is RN_PASS_WARPS */
    int rows, columns;                     /* of a tile */
} rn_tiles;

typedef struct {
    rn_layer_product products[2]; /* a projection comes first, as its input is there sooner */
    int n_products;               /* the first layer is the stem, which has code of its own, and none of these */
    int residual;                 /* the layer that computes it, or -1 */
    rn_shape shape; /* of the output. Where neighbours do not matter, this and its products' shapes are one long row */
    size_t mailbox; /* the offset of its tagged output. The last layer writes its own tensor instead */
    rn_tiles tiles;
} rn_layer;

typedef struct {
    rn_layer *items;
    int first, count; /* nodes of the step */
    int blocks;
    int passes; /* of a block that has a tile of every layer */
    size_t mailbox_bytes;
} rn_layers;

/* Finds the run of nodes from the stem to the logits, and cuts each into at most `blocks` tiles. The count is 0 if the
 * kernel cannot run them all, or would gain nothing. Free `items` whether or not this succeeds. */
rs_status rn_layers_find(rn_layers *layers, const rn_graph *graph, int blocks, rs_error *err);

static inline bool rn_layer_is_pool(const rn_layer *layer) { return layer->n_products && !layer->products[0].window; }
static inline size_t rn_layer_bytes(const rn_layer *layer) { return rn_shape_count(layer->shape) * sizeof(uint16_t); }
static inline int rn_tiles_filters(const rn_tiles *tiles) { return 8 * tiles->filter_fragments * tiles->filter_warps; }
