/* A filter's gradient on Hopper: dw[filter][tap, channel] is the sum over pixels of dy[pixel][filter] times
 * x[pixel + tap][channel]. Both are copied as they lie, in squares of as many pixels as a row has channels, and for
 * the last time in the step. */
#include <stdio.h>

#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/split_k.cuh"

namespace {

struct Shape {
    rn_sweep sweep;
    rn_shape filter;
    int pixel_blocks;
    int slice_blocks, filter_tiles; /* a tile is one of filter_tiles, for one slice of the pixels */
};

template <typename T> struct FilterGradient : Shape {
    using Element = T;
    static constexpr bool a_transposed = true, b_transposed = true, normalises = false;
    static constexpr Ending ending = BARE;
    static constexpr int side = RN_ROW_BYTES / sizeof(T), square_bytes = side * RN_ROW_BYTES, max_squares = 128 / side;
    CUtensorMap a, b;

    __device__ int first_block(int tile) const { return tile / filter_tiles * slice_blocks; }
    __device__ int a_tiles(int tile) const { return max(min(slice_blocks, pixel_blocks - first_block(tile)), 0); }

    __device__ int output_row(int tile, int row, const Plan &plan) const {
        row += tile % filter_tiles * plan.rows;
        return row < filter.n ? tile / filter_tiles * filter.n + row : -1;
    }

    template <typename Call> __device__ void produce_a(Ring &ring, int tile, Span span, const Plan &plan, Call) const {
        int first_filter = uniform(tile % filter_tiles * plan.rows), first = uniform(first_block(tile));
        pdl_wait();
#pragma unroll 1
        for (int block = span.begin; block < span.end; block++)
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
#pragma unroll 1
                for (int row = 0; row < plan.rows; row += side)
                    tma_load_box(to + row * RN_ROW_BYTES, landed, a, first_filter + row, 0, side * (first + block),
                                 cache_policy(true));
            });
    }

    __device__ void produce_b(Ring &ring, int tile, Span span, const Plan &plan) const {
        /* A square has channels of one tap. One beyond the filter's end repeats the last, and is not written. */
        int3 squares[max_squares]; /* first channel, right, down */
        for (int i = 0; i < max_squares; i++) {
            unsigned column = min(int(blockIdx.y) * plan.columns + side * i, filter.h * filter.w * filter.c - side);
            squares[i] =
                uniform(make_int3(column % filter.c, column / filter.c % filter.w, column / filter.c / filter.w));
        }
        int3 at = uniform(position_of(side * (first_block(tile) + span.begin), sweep)),
             leap = uniform(position_of(side, sweep));
        pdl_wait();
#pragma unroll 1
        for (int block = span.begin; block < span.end; block++) {
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
                for (int i = 0; i < max_squares; i++)
                    if (i * square_bytes < ring.stage_bytes)
                        tma_load_im2col(to + i * square_bytes, landed, b, squares[i].x, first_pixel(at, sweep),
                                        squares[i].y, squares[i].z, cache_policy(true));
            });
            at = {at.x + leap.x, at.y + leap.y, at.z + leap.z};
            if (at.x >= sweep.width) {
                at.x -= sweep.width;
                at.y++;
            }
            if (at.y >= sweep.height) {
                at.y -= sweep.height;
                at.z++;
            }
        }
    }
};

/* Returns whether this kernel can do the task. */
bool describe(Shape &shape, const rn_task *task) {
    if (task->node->op != RN_CONV_WGRAD || rn_node_is_merged(task->node)) return false;
    if (!rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return false;
    shape.sweep = rn_forward_sweep(&shape.filter, task->graph, task->node);
    shape.pixel_blocks = ceil_div(count_positions(shape.sweep), row_elements(task));
    return shape.filter.c % row_elements(task) == 0 && shape.filter.n % 8 == 0;
}

void offer_slicings(rn_offers *offers, rn_product product, int pixel_blocks, const rn_gpu *gpu) {
    int sms = product.within_sms ? product.within_sms : gpu->sms, last = 0;
    for (int tiles : {sms, 36, 18, 9, 8, 5, 4, 3, 2, 1}) { /* what filters of 64 to 512 channels come to */
        product.slices = sms / tiles;
        product.a_tiles = ceil_div(pixel_blocks, max(product.slices, 1));
        if (product.slices <= last || (product.slices > 1 && product.a_tiles < 4)) continue;
        char name[32] = "wgrad";
        if (product.slices > 1) snprintf(name, sizeof name, "wgrad %d slices", product.slices);
        rn_offer_tilings(offers, name, &product, gpu);
        last = product.slices;
    }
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
    product.transposed = product.a_in_registers = row_elements(task) == 32;
    offer_slicings(offers, product, shape.pixel_blocks, task->gpu);
    /* Few blocks with large tiles take longer, but less of the GPU in all, and fit beside the main stream. */
    for (int sms : {36, 18, 9}) {
        product.within_sms = sms;
        offer_slicings(offers, product, shape.pixel_blocks, task->gpu);
    }
    return RS_OK;
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    int slices = rn_tiling_of(kernel).slices;
    if (slices > 1) kernel->workspace_bytes = bytes_of_slices(slices, task);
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
        problem.slice_blocks = ceil_div(problem.pixel_blocks, tiling.slices);
        problem.filter_tiles = tiling.row_tiles / tiling.slices;
        rn_shape filter = problem.filter;
        RS_TRY(rn_matrix_map(&problem.a, rn_task_data(task, node->in.dy), dtype, count_positions(problem.sweep), 1,
                             filter.n, problem.side, queue, err));
        RS_TRY(
            rn_pixel_map(&problem.b, rn_task_data(task, node->in.x), dtype, &problem.sweep, problem.side, queue, err));
        int row = filter.h * filter.w * filter.c;
        if (tiling.slices == 1)
            return launch_gemm(problem, tiling,
                               Output<T>{packs_of<T>(task, node->out.dw), {}, nullptr, row / Pack<T>::size}, queue,
                               err);
        RS_TRY(launch_gemm(problem, tiling,
                           Output<float>{static_cast<Pack<float> *>(queue->workspace), {}, nullptr, row / 4}, queue,
                           err));
        return launch_add_slices<T>(tiling.slices, task, queue, err);
    });
}

} // namespace

RN_FAMILY(sm90_wgrad, offer, nullptr, build, launch);
