/* A filter's gradient on Hopper: dw[filter][tap, channel] is the sum over pixels of dy[pixel][filter] times
 * x[pixel + tap][channel]. Both are copied as they lie, in squares of as many pixels as a row has channels, and for
 * the last time in the step. */
#include <stdio.h>

#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/groups.cuh"

namespace {

struct Shape {
    rn_sweep sweep;
    rn_shape filter;
    int pixel_blocks;
    int group_blocks, filter_tiles; /* a tile is one of filter_tiles, for one group */
};

template <typename T> struct FilterGradient : Shape {
    using Element = T;
    static constexpr bool a_transposed = true, b_transposed = true;
    static constexpr Ending ending = BARE;
    static constexpr int side = RN_ROW_BYTES / sizeof(T), square_bytes = side * RN_ROW_BYTES, max_squares = 128 / side;
    CUtensorMap a, b;

    __device__ int first_block(int tile) const { return tile / filter_tiles * group_blocks; }
    __device__ int a_tiles(int tile) const { return max(min(group_blocks, pixel_blocks - first_block(tile)), 0); }

    __device__ int output_row(int tile, int row, const Plan &plan) const {
        row += tile % filter_tiles * plan.rows;
        return row < filter.n ? tile / filter_tiles * filter.n + row : -1;
    }

    __device__ void feed_a(Ring &ring, int tile, Span span, const Plan &plan) const {
        int first_filter = uniform(tile % filter_tiles * plan.rows), first = uniform(first_block(tile));
        wait_for_previous();
#pragma unroll 1
        for (int block = span.begin; block < span.end; block++)
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
#pragma unroll 1
                for (int row = 0; row < plan.rows; row += side)
                    copy_box(to + row * RN_ROW_BYTES, landed, a, first_filter + row, 0, side * (first + block),
                             cache_policy(true));
            });
    }

    __device__ void feed_b(Ring &ring, int tile, Span span, const Plan &plan) const {
        /* A square has channels of one tap. One beyond the filter's end repeats the last, and is not written. */
        int3 squares[max_squares]; /* first channel, right, down */
        for (int i = 0; i < max_squares; i++) {
            unsigned column = min(int(blockIdx.y) * plan.columns + side * i, filter.h * filter.w * filter.c - side);
            squares[i] =
                uniform(make_int3(column % filter.c, column / filter.c % filter.w, column / filter.c / filter.w));
        }
        int3 at = uniform(position_of(side * (first_block(tile) + span.begin), sweep)),
             leap = uniform(position_of(side, sweep));
        wait_for_previous();
#pragma unroll 1
        for (int block = span.begin; block < span.end; block++) {
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
                for (int i = 0; i < max_squares; i++)
                    if (i * square_bytes < ring.stage_bytes)
                        copy_pixels(to + i * square_bytes, landed, b, squares[i].x, first_pixel(at, sweep),
                                    squares[i].y, squares[i].z, cache_policy(true));
            });
            at = {at.x + leap.x, at.y + leap.y, at.z + leap.z};
            if (at.x >= sweep.width) at.x -= sweep.width, at.y++;
            if (at.y >= sweep.height) at.y -= sweep.height, at.z++;
        }
    }
};

/* Returns whether this kernel can do the task. */
bool describe(Shape &shape, const rn_task *task) {
    if (task->node->op != RN_CONV_WGRAD || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return false;
    shape.sweep = rn_forward_sweep(&shape.filter, task->graph, task->node);
    shape.pixel_blocks = ceil_div(count_positions(shape.sweep), row_elements(task));
    return shape.filter.c % row_elements(task) == 0;
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    Shape shape;
    if (!describe(shape, task)) return RS_OK;
    rn_product product = {};
    product.rows = shape.filter.n;
    product.columns = shape.filter.h * shape.filter.w * shape.filter.c;
    product.repeats = 1;
    product.min_columns = 64;
    product.max_split = 16;
    product.turned_over = row_elements(task) == 32;
    int last = 0;
    for (int tiles : {task->gpu->processors, 36, 18, 9, 8, 5, 4, 3, 2, 1}) { /* what the network's layers come to */
        product.groups = task->gpu->processors / tiles;
        product.a_tiles = ceil_div(shape.pixel_blocks, max(product.groups, 1));
        if (product.groups <= last || (product.groups > 1 && product.a_tiles < 4)) continue;
        char name[32] = "wgrad";
        if (product.groups > 1) snprintf(name, sizeof name, "wgrad %d groups", product.groups);
        rn_offer_tilings(offers, name, &product, task->gpu);
        last = product.groups;
    }
    return RS_OK;
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    int groups = rn_tiling_of(kernel).groups;
    if (groups > 1) kernel->workspace_bytes = bytes_of_groups(groups, task);
    return RS_OK;
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    rn_dtype dtype = dtype_of(task, node->in.x);
    return with_type(dtype, [&](auto type) {
        using T = decltype(type);
        FilterGradient<T> problem = {};
        describe(problem, task);
        rn_tiling tiling = rn_tiling_of(kernel);
        problem.group_blocks = ceil_div(problem.pixel_blocks, tiling.groups);
        problem.filter_tiles = tiling.row_tiles / tiling.groups;
        rn_shape filter = problem.filter;
        RS_TRY(rn_matrix_map(&problem.a, rn_task_data(task, node->in.dy), dtype, count_positions(problem.sweep), 1,
                             filter.n, problem.side, err));
        RS_TRY(rn_pixel_map(&problem.b, rn_task_data(task, node->in.x), dtype, &problem.sweep, problem.side, err));
        int row = filter.h * filter.w * filter.c;
        if (tiling.groups == 1)
            return launch_gemm(problem, tiling,
                               Output<T>{packs_of<T>(task, node->out.dw), {}, nullptr, row / Pack<T>::size}, queue,
                               err);
        RS_TRY(launch_gemm(problem, tiling,
                           Output<float>{static_cast<Pack<float> *>(queue->workspace), {}, nullptr, row / 4}, queue,
                           err));
        return launch_add_groups<T>(tiling.groups, task, queue, err);
    });
}

} // namespace

RN_FAMILY(hopper_wgrad, offer, build, launch);
