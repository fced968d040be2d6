/* The one stem that Hopper's kernels take: 64 filters of 7x7 on three colours, with a stride of 2. */
#pragma once

#include "model/cuda/kernels/common.cuh"

namespace stem {

enum { FILTERS = 64, WINDOW = 7, COLOURS = 3, ROW_VALUES = WINDOW * COLOURS, FILTER_VALUES = WINDOW * ROW_VALUES };

/* For a convolution, or its filter's gradient. */
inline bool is_stem(const rn_task *task) {
    rn_shape w = rn_node_conv_shapes(task->graph, task->node).w;
    return w.n == FILTERS && w.h == WINDOW && w.w == WINDOW && w.c == COLOURS && task->node->stride == 2 &&
           task->node->pad == WINDOW / 2 && rn_gpu_runs_wgmma(task->gpu, task->graph->precision);
}

/* An image's columns are cut into strips, and a strip's rows into runs. */
struct Runs {
    int strips, runs, rows; /* across an image; down a strip; in a run */

    /* As short as leaves at most one for each of so many workers. */
    static Runs of(rn_shape images, int strip_width, int workers) {
        int strips = ceil_div(images.w, strip_width), rows = ceil_div(images.h, max(workers / (images.n * strips), 1));
        return {strips, ceil_div(images.h, rows), rows};
    }
    int count(rn_shape images) const { return images.n * runs * strips; }

    struct Run {
        int image, strip, top, bottom;
    };
    __device__ Run at(unsigned index, rn_shape images) const {
        unsigned run = index / strips, image = run / runs;
        int top = (run - image * runs) * rows;
        return {int(image), int(index - run * strips), top, min(top + rows, images.h)};
    }
};

} // namespace stem
