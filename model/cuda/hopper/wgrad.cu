/* A filter's gradient on Hopper: dw[filter][tap, channel] is the sum over pixels of dy[pixel][filter] times
 * x[pixel + tap][channel]. Both are copied as they lie, 64 pixels at a time, and transposed by wgmma. */
#include "model/cuda/hopper/gemm.cuh"

namespace {

struct FilterGradient {
    static constexpr int max_squares = 2;
    static constexpr bool a_transposed = true, b_transposed = true, has_addend = false;
    CUtensorMap a, b;
    rn_sweep sweep;
    rn_shape filter;
    int pixel_blocks;

    __device__ int a_tiles(int) const { return pixel_blocks; }

    __device__ int output_row(int tile, int row, const Plan &plan) const {
        row += tile * plan.rows;
        return row < filter.n ? row : -1;
    }

    __device__ void feed_a(Ring &ring, int tile, Span span, const Plan &plan) const {
        wait_for_previous();
#pragma unroll 1
        for (int block = span.begin; block < span.end; block++)
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
#pragma unroll 1
                for (int row = 0; row < plan.rows; row += 64)
                    copy_box(to + row * ROW_BYTES, landed, a, tile * plan.rows + row, 0, 64 * block);
            });
    }

    __device__ void feed_b(Ring &ring, int, Span span, const Plan &plan) const {
        /* A square is 64 channels of one tap. One beyond the filter's end repeats the last, and is not written. */
        int3 squares[max_squares]; /* first channel, right, down */
        for (int i = 0; i < max_squares; i++) {
            int column = min(int(blockIdx.y) * plan.columns + 64 * i, filter.h * filter.w * filter.c - 64);
            squares[i] = uniform({column % filter.c, column / filter.c % filter.w, column / filter.c / filter.w});
        }
        int3 at = uniform(position_of(64 * span.begin, sweep)), leap = uniform(position_of(64, sweep));
        wait_for_previous();
#pragma unroll 1
        for (int block = span.begin; block < span.end; block++) {
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
                for (int i = 0; i < max_squares; i++)
                    if (i * SQUARE_BYTES < ring.stage_bytes)
                        copy_pixels(to + i * SQUARE_BYTES, landed, b, squares[i].x, first_pixel(at, sweep),
                                    squares[i].y, squares[i].z);
            });
            at = {at.x + leap.x, at.y + leap.y, at.z + leap.z};
            if (at.x >= sweep.width) at.x -= sweep.width, at.y++;
            if (at.y >= sweep.height) at.y -= sweep.height, at.z++;
        }
    }
};

/* Returns whether this kernel can do the task. */
bool describe(FilterGradient &problem, const rn_task *task) {
    if (task->node->op != RN_CONV_WGRAD || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision) ||
        dtype_of(task, task->node->in.x) == RN_F32)
        return false;
    problem.sweep = rn_forward_sweep(&problem.filter, task->graph, task->node);
    problem.pixel_blocks = ceil_div(count_positions(problem.sweep), 64);
    return problem.filter.c % 64 == 0;
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    FilterGradient problem = {};
    if (!describe(problem, task)) return RS_OK;
    rn_product product = {};
    product.rows = problem.filter.n;
    product.columns = problem.filter.h * problem.filter.w * problem.filter.c;
    product.repeats = 1;
    product.a_tiles = problem.pixel_blocks;
    product.min_columns = 64;
    product.max_split = 16;
    rn_offer_tilings(offers, "wgrad", &product, task->gpu);
    return RS_OK;
}

template <typename T> rs_status run(const rn_tiling &plan, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    FilterGradient problem = {};
    describe(problem, task);
    rn_dtype dtype = dtype_of(task, node->in.x);
    rn_shape filter = problem.filter;
    RS_TRY(rn_matrix_map(&problem.a, rn_task_data(task, node->in.dy), dtype, count_positions(problem.sweep), 1,
                         filter.n, 64, err));
    RS_TRY(rn_pixel_map(&problem.b, rn_task_data(task, node->in.x), dtype, &problem.sweep, 64, err));
    Output<T> output = {
        packs_of<T>(task, node->out.dw), {}, nullptr, filter.h * filter.w * filter.c / Pack<T>::size, false};
    return launch_gemm(problem, plan, output, queue, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return (dtype_of(task, task->node->in.x) == RN_BF16 ? run<bf16> : run<half>)(rn_tiling_of(kernel), task, queue,
                                                                                 err);
}

} // namespace

RN_FAMILY(hopper_wgrad, offer, nullptr, launch);
