/* Cuts a layer into tiles, one for each block, by a model of what they cost. */
#pragma once

#include "model/cuda/integers.h"
#include "model/cuda/persistent/layers.h"

/* Sets the layer's tiles and its products' `pass_channels`. False if no tiles fit. Only in the `last` layer may they
 * overhang the filters. */
bool rn_tiles_choose(rn_layer *layer, int blocks, bool last);

/* Channels of the reduction that the warps take together in one slice. */
static inline int rn_tiles_slice_channels(const rn_tiles *tiles) {
    return 16 * tiles->splits * RN_SLICE_FRAGMENTS / tiles->filter_fragments;
}

/* The pixels that all threads write with one word each. In a tile of several rows, that is whole rows; 0 if none fit.
 */
static inline int rn_tiles_step(const rn_tiles *tiles, int rows, int columns) {
    int pixels = 4 * RN_PASS_THREADS / rn_tiles_filters(tiles);
    return rows == 1 ? pixels : pixels / columns * columns;
}

/* The bytes of shared memory between rows of a patch: its pixels, and room for their skew. */
static inline int rn_patch_row_pitch(int columns, int channels) {
    return columns * 2 * channels + rn_divide_up(columns + 1, 8) * 128;
}

/* The input that a run of outputs reads along one side, and the padding before it. */
typedef struct {
    int start, count, padding;
} rn_reach;
rn_reach rn_reach_of(const rn_layer_product *product, int first, int outputs, int inputs);

/* The rectangle of a patch that the threads cover with one load each. */
typedef struct {
    int rows, columns;
} rn_cover;
rn_cover rn_patch_cover(const rn_layer_product *product, int rows, int columns);
