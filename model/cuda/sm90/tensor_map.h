/* Tensor maps: descriptions of tensors for TMA. Each copies 128 bytes of channels a row, and zeros for what lies
 * outside the tensor. Float32 is rounded to tf32 on the way, unless it is mapped as RN_I32. In the queue's dry run a
 * map is hashed, not made. */
#pragma once

#include <cuda.h>

#include "model/cuda/kernel.h"

/* A matrix of `rows` x `taps` x `channels`. A box is one tap of `box_rows` rows. */
rs_status rn_matrix_map(CUtensorMap *map, void *data, rn_dtype dtype, int rows, int taps, int channels, int box_rows,
                        const rn_queue *queue, rs_error *err);

/* Filters of a 16-bit type. A box is every tap of `box_channels` channels of `box_filters` filters, and lands as
 * [tap][row of channels][filter]. Its coordinates are (0, filter, row of channels, 0). It has no dry run. */
rs_status rn_filter_map(CUtensorMap *map, void *data, rn_shape filters, int box_filters, int box_channels,
                        rs_error *err);

/* The positions that a window takes over a batch of images, row by row and image by image. */
typedef struct {
    rn_shape images;
    int pixel_pitch, row_pitch; /* in elements */
    int width, height;          /* positions in one image */
    int corner, stride;         /* position i starts at pixel corner + i * stride, in both directions */
} rn_sweep;

/* A box is `box_pixels` consecutive positions. */
rs_status rn_pixel_map(CUtensorMap *map, void *data, rn_dtype dtype, const rn_sweep *sweep, int box_pixels,
                       const rn_queue *queue, rs_error *err);

/* The sweep of a convolution over its input. Where pixels are narrower than a row of a tile, as in the stem, a row of
 * the window counts as one pixel, overlapping its neighbours, and `*filter` is changed to match. */
rn_sweep rn_forward_sweep(rn_shape *filter, const rn_graph *graph, const rn_node *node);

/* The sweep of a merged projection over its own input, or of its gradient over dz. */
rn_sweep rn_projection_sweep(const rn_graph *graph, const rn_node *node);
