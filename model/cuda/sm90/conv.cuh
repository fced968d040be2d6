/* Convolution and its data gradient on Hopper, as implicit matrix products: A is pixels, which TMA gathers
 * tap by tap, and B is the filters. The gradient reads the same filters, transposed. */
#pragma once

#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/lookahead.cuh"

namespace {

enum { MAX_TAPS = 9, MAX_WINDOW = 4 };

/* Four bits a tap, so that a list is a register: its offsets (right + 4 * down), and its place in the filter. */
struct Taps {
    int count;
    uint64_t offsets, places;
};

/* A convolution over a sweep of positions.
 *
 * With a halo, the sweep has one row and one column of padding before each image's own, which then also serve as the
 * padding after the row or image before. In that numbering a 3x3 tap is a fixed distance away from its position, so
 * one copy of A serves all nine, for the price of computing the padding's outputs and dropping them.
 *
 * The gradient of a stride of 2 is four convolutions of stride 1, one for each corner of a 2x2 cell of its output,
 * with the taps that reach that corner. So is a gradient with a merged projection, which reaches only the first. */
struct Shape {
    rn_sweep sweep;
    rn_shape filter, output;
    int spread; /* 2 for such a gradient, else 1 */
    int channel_blocks;
    int projection_blocks, projection_stride; /* a merged projection's channels follow the convolution's own */
    bool halo;
    Taps taps[4];
};

template <typename T, bool gradient, bool summed> struct Convolution : Shape {
    using Element = T;
    static constexpr bool a_transposed = false, b_transposed = gradient, normalises = false;
    static constexpr Ending ending = summed ? (gradient ? SUMMED_GRADIENT : SUMMED) : gradient ? ADDED : BIASED;
    static constexpr int block_channels = RN_ROW_BYTES / sizeof(T);
    CUtensorMap a, b, projection_a, projection_b;
    Lookahead lookahead;

    __device__ int corner(int tile) const { return gradient && spread > 1 ? tile % 4 : 0; }
    __device__ int first_position(int tile, const Plan &plan) const {
        return (gradient && spread > 1 ? tile / 4 : tile) * plan.rows;
    }
    __device__ int a_tiles(int tile) const {
        return channel_blocks * (halo ? 1 : taps[corner(tile)].count) + (corner(tile) ? 0 : projection_blocks);
    }
    __device__ bool in_projection(int block) const { return block >= channel_blocks; }

    __device__ int output_row(int tile, int row, const Plan &plan) const {
        int index = first_position(tile, plan) + row;
        if (!halo && spread == 1) return index < output.n * output.h * output.w ? index : -1;
        int3 at = position_of(index, sweep);
        int column = at.x * spread + corner(tile) % 2, line = at.y * spread + corner(tile) / 2;
        return column < output.w && line < output.h && at.z < output.n ? (at.z * output.h + line) * output.w + column
                                                                       : -1;
    }

    template <typename Call>
    __device__ void produce_a(Ring &ring, int tile, Span span, const Plan &plan, Call ring_full) const {
        const Taps own = taps[corner(tile)];
        int3 position = uniform(position_of(first_position(tile, plan), sweep)), start = first_pixel(position, sweep);
        int count = halo ? 1 : own.count, block = uniform(span.begin / count), tap = span.begin - block * count;
        if (projection_blocks) prefetch_map(projection_a);
        pdl_wait_after(start.x + start.y + start.z + tap);
#pragma unroll 1
        for (int i = span.begin; i < span.end; i++) {
            uint32_t offsets = own.offsets >> 4 * tap;
            ring.fill(plan.a_rows * RN_ROW_BYTES, [&](uint32_t to, Barrier landed) {
                if (in_projection(block)) {
                    int3 pixel = {position.x * projection_stride, position.y * projection_stride, position.z};
                    tma_load_im2col(to, landed, projection_a, (block - channel_blocks) * block_channels, pixel, 0, 0,
                                    cache_policy(false));
                } else {
                    tma_load_im2col(to, landed, a, block * block_channels, start, offsets % 4, offsets / 4 % 4,
                                    cache_policy(false));
                }
            });
            if (ring.stage == 0) ring_full();
            if (++tap == count) {
                tap = 0;
                block++;
            }
        }
    }

    /* Filters are an early operand: this does not wait for the kernel before. */
    __device__ void produce_b(Ring &ring, int tile, Span span, const Plan &plan) const {
        const Taps own = taps[corner(tile)];
        if (halo) span = {span.begin * own.count, span.end * own.count};
        int block = uniform(span.begin / own.count), tap = span.begin - block * own.count,
            column = blockIdx.y * plan.columns;
        uint64_t policy = cache_policy(!gradient && plan.evicts_filters);
#pragma unroll 1
        for (int i = span.begin; i < span.end; i++) {
            const CUtensorMap &map = in_projection(block) ? projection_b : b;
            int place = own.places >> 4 * tap & 15;
            int channel = (in_projection(block) ? block - channel_blocks : block) * block_channels;
            ring.fill(ring.stage_bytes, [&](uint32_t to, Barrier landed) {
                if (!gradient) tma_load_box(to, landed, map, channel, place, column, policy);
                for (int first = 0; gradient && first < 128; first += block_channels)
                    if (first * RN_ROW_BYTES < ring.stage_bytes)
                        tma_load_box(to + first * RN_ROW_BYTES, landed, map, column + first, place, channel, policy);
            });
            if (++tap == own.count) {
                tap = 0;
                block++;
            }
        }
        if (tile == blockIdx.z) lookahead.fetch();
    }
};

void add_tap(Taps &taps, int right, int down, int place) {
    taps.offsets |= uint64_t(right + 4 * down) << 4 * taps.count;
    taps.places |= uint64_t(place) << 4 * taps.count++;
}

bool describe_forward(Shape &shape, const rn_task *task) {
    shape.sweep = rn_forward_sweep(&shape.filter, task->graph, task->node);
    shape.output = shape_of(task, task->node->out.y);
    shape.spread = 1;
    int width = shape.filter.w, count = shape.filter.h * width;
    shape.projection_blocks = ceil_div(shape_of(task, task->node->in.px).c, row_elements(task));
    shape.projection_stride = task->node->projection_stride;
    if (task->node->pool || (shape.projection_blocks && count > 1)) return false;
    if (count > MAX_TAPS || width > MAX_WINDOW || shape.filter.h > MAX_WINDOW) return false;
    for (int tap = 0; tap < count; tap++) add_tap(shape.taps[0], tap % width, tap / width, tap);
    return true;
}

bool describe_projected_gradient(Shape &shape, const rn_task *task) {
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, task->node);
    rn_shape cells = shape_of(task, task->node->in.dz);
    shape.sweep = {conv.y, conv.y.c, conv.y.w * conv.y.c, cells.w, cells.h, 0, 2};
    shape.filter = conv.w;
    shape.output = conv.x;
    shape.spread = 2;
    shape.projection_blocks = ceil_div(cells.c, row_elements(task));
    shape.projection_stride = 1;
    for (int corner = 0; corner < 4; corner++) add_tap(shape.taps[corner], corner % 2, corner / 2, 0);
    return conv.w.h == 1 && task->node->stride == 1 && task->node->projection_stride == 2;
}

bool describe_gradient(Shape &shape, const rn_task *task) {
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, task->node);
    int size = conv.w.h, pad = task->node->pad, stride = task->node->stride;
    if (conv.w.w != size || size > 3 || size != 2 * pad + 1 || stride > 2) return false;
    shape.sweep = {conv.y, conv.y.c, conv.y.w * conv.y.c, conv.y.w, conv.y.h, stride == 1 ? -pad : 0, 1};
    shape.filter = conv.w;
    shape.output = conv.x;
    shape.spread = stride;
    for (int corner = 0; corner < stride * stride; corner++) {
        for (int tap = size * size - 1; tap >= 0; tap--) {
            int right = corner % 2 + pad - tap % size, down = corner / 2 + pad - tap / size;
            if (right % stride == 0 && down % stride == 0)
                add_tap(shape.taps[corner], right / stride - shape.sweep.corner, down / stride - shape.sweep.corner,
                        tap);
        }
    }
    return true;
}

/* Returns whether these kernels can do the task that way. */
bool describe(Shape &shape, const rn_task *task, bool halo) {
    const rn_node *node = task->node;
    rn_precision precision = task->graph->precision;
    if (!rn_gpu_runs_wgmma(task->gpu, precision)) return false;
    if (node->op != RN_CONV && node->op != RN_CONV_DGRAD) return false;
    if (node->op == RN_CONV_DGRAD && node->in.px) return false;
    rn_shape filter = shape_of(task, node->in.w);
    if (filter.n % 8 || filter.c % 8) return false; /* a pixel must be whole packs */
    shape = {};
    bool possible = node->op == RN_CONV ? describe_forward(shape, task)
                    : node->in.dz       ? describe_projected_gradient(shape, task)
                                        : describe_gradient(shape, task);
    shape.channel_blocks = ceil_div(shape.sweep.images.c, row_elements(task));
    shape.halo = halo;
    shape.sweep.width += halo;
    shape.sweep.height += halo;
    return possible && (!halo || (shape.filter.h == 3 && shape.filter.w == 3 && node->stride == 1 && node->pad == 1));
}

/* Calls `offer` with the task as a product, with a halo and without. */
template <typename Offer> void for_each_product(const rn_task *task, Offer offer) {
    for (bool halo : {true, false}) {
        Shape shape;
        if (!describe(shape, task, halo)) continue;
        rn_product product = {};
        product.rows = count_positions(shape.sweep);
        product.columns = shape.output.c;
        product.repeats = shape.spread * shape.spread;
        product.a_tiles =
            shape.channel_blocks * (halo ? 1 : max(shape.taps[product.repeats - 1].count, 1)) + shape.projection_blocks;
        product.slices = 1;
        product.halo_pitch = halo ? shape.sweep.width : 0;
        product.min_columns = task->node->op == RN_CONV ? 32 : row_elements(task);
        product.transposed = task->node->op == RN_CONV_DGRAD && row_elements(task) == 32;
        product.evicts_filters = !task->graph->loss; /* this gains in inference, and loses in training */
        product.max_split = 8;
        offer(product);
    }
}

/* Fills in the problem's shape and maps. */
template <typename Problem>
rs_status map_operands(Problem &conv, const rn_tiling &plan, const rn_task *task, const rn_queue *queue,
                       rs_error *err) {
    constexpr bool gradient = Problem::b_transposed;
    const rn_operands &in = task->node->in;
    describe(conv, task, plan.halo_pitch != 0);
    conv.lookahead = Lookahead::of(task);
    rn_dtype dtype = dtype_of(task, in.w);
    rn_shape filter = conv.filter;
    RS_TRY(rn_pixel_map(&conv.a, rn_task_data(task, gradient ? in.dy : in.x), dtype, &conv.sweep, plan.a_rows, queue,
                        err));
    RS_TRY(rn_matrix_map(&conv.b, rn_task_data(task, in.w), dtype, filter.n, filter.h * filter.w, filter.c,
                         gradient ? conv.block_channels : plan.columns, queue, err));
    if (in.pw) {
        rn_sweep sweep = rn_projection_sweep(task->graph, task->node);
        rn_shape projection = shape_of(task, in.pw);
        RS_TRY(rn_pixel_map(&conv.projection_a, rn_task_data(task, gradient ? in.dz : in.px), dtype, &sweep,
                            plan.a_rows, queue, err));
        RS_TRY(rn_matrix_map(&conv.projection_b, rn_task_data(task, in.pw), dtype, projection.n, 1, projection.c,
                             gradient ? conv.block_channels : plan.columns, queue, err));
    }
    return RS_OK;
}

} // namespace
