/* The gradient of the packed stem's 4x4 filter, in 16-bit types. It ends the step, with nothing beside it, and is bound
 * by what it loads: here each pixel once for all 16 taps, where wgrad.cu loads it for each.
 *
 * Positions run over the packed images, on which a tap is a constant offset and dy is 0 outside its own pixels. A block
 * takes a slice of the positions. Each warpgroup has one row of the window, whose four taps are one operand: its
 * descriptor says that the next 16 channels lie just one pixel further. */
#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/split_k.cuh"

namespace {

enum { SLICES }; /* a candidate's settings */
enum { FILTERS = 64, WINDOW = 4, COLUMNS = WINDOW * RN_PACKED_CHANNELS, PIXEL_BYTES = 2 * RN_PACKED_CHANNELS };
enum { WARPS = 4 * WINDOW, STAGES = 3, POSITIONS = 256, DY_BYTES = POSITIONS * RN_ROW_BYTES, MAX_BOX_PIXELS = 1024 };

struct Gradient {
    CUtensorMap dy, x;
    rn_sweep sweep; /* over x */
    int steps, x_pixels, stage_bytes;
    float *sums;
};

__device__ void produce(const Gradient &g, Ring &ring, Span span) {
#pragma unroll 1
    for (int step = span.begin; step < span.end; step++) {
        int3 at = uniform(position_of(step * POSITIONS, g.sweep));
        ring.fill(DY_BYTES + g.x_pixels * PIXEL_BYTES, [&](uint32_t to, Barrier landed) {
            tma_load_im2col(to, landed, g.dy, 0, at, 0, 0, cache_policy(true));
            tma_load_im2col(to + DY_BYTES, landed, g.x, 0, at, 0, 0, cache_policy(true));
        });
    }
}

/* A thread has pairs of columns in two filters, and a quad's pairs fill a sector. */
__device__ void write(const float (&sums)[COLUMNS / 2], float *slices, int warp) {
    int lane = threadIdx.x % 32, filter = blockIdx.x * FILTERS + warp % 4 * 16 + lane / 4;
    float *first = slices + (filter * WINDOW + warp / 4) * COLUMNS + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i += 2)
        *reinterpret_cast<float2 *>(first + i / 2 % 2 * 8 * WINDOW * COLUMNS + i / 4 * 8) = {sums[i], sums[i + 1]};
}

template <typename T> __global__ void __launch_bounds__(32 * WARPS + 32) correlate(const __grid_constant__ Gradient g) {
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);
    int warp = uniform(threadIdx.x / 32);
    if (warp < STAGES && elected()) {
        set_up_stage(header, 0, warp, 1, WARPS);
        fence_barrier_init();
    }
    __syncthreads(); /* the barriers are set up before any warp uses one */
    pdl_wait_and_trigger();
    Ring ring = {shared_address(shared) + RN_TILE_HEADER_BYTES, uint32_t(g.stage_bytes), shared_address(header.full[0]),
                 STAGES};
    Span span = {int(g.steps * blockIdx.x / gridDim.x), int(g.steps * (blockIdx.x + 1) / gridDim.x)};
    if (warp == WARPS) return produce(g, ring, span);

    float sums[COLUMNS / 2] = {};
    Consumer consumer = {ring};
    pin(sums);
#pragma unroll 1
    for (int step = span.begin; step < span.end; step++) {
        uint32_t x = ring.tile() + DY_BYTES + warp / 4 * g.sweep.width * PIXEL_BYTES;
        uint32_t a_tile = tile_descriptor(ring.tile()), b_tile = tile_descriptor(x, PIXEL_BYTES);
        consumer.step([&] {
#pragma unroll
            for (int k = 0; k < POSITIONS / 16; k++) /* 16 rows each, in units of 16 bytes */
                mma<T, true, true, PIXEL_BYTES>(sums, a_tile + k * RN_ROW_BYTES, b_tile + k * PIXEL_BYTES);
        });
    }
    consumer.finish(sums);
    write(sums, g.sums, warp);
}

/* Returns whether this kernel can do the task. */
bool describe(Gradient &g, const rn_task *task) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV_WGRAD || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return false;
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, node);
    rn_shape x = conv.x, w = conv.w;
    g.sweep = {x, x.c, x.w * x.c, x.w, x.h, 0, 1, true};
    g.steps = ceil_div<int>(count_positions(g.sweep), POSITIONS);
    g.x_pixels = POSITIONS + (WINDOW - 1) * (x.w + 1);
    g.stage_bytes = ceil_div(DY_BYTES + g.x_pixels * PIXEL_BYTES, 1024) * 1024;
    return w.n == FILTERS && w.h == WINDOW && w.w == WINDOW && w.c == RN_PACKED_CHANNELS && node->stride == 1 &&
           node->pad == 0 && dtype_of(task, node->in.x) != RN_F32 && g.x_pixels <= MAX_BOX_PIXELS;
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    Gradient g;
    if (!describe(g, task)) return RS_OK;
    for (int share : {1, 2, 4}) {
        int slices = min(ceil_div(task->gpu->sms, share), g.steps);
        rn_candidate *candidate = rn_offer(offers, "rn50:stem wgrad %d slices", slices);
        if (candidate) candidate->settings[SLICES] = slices;
    }
    return RS_OK;
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    kernel->workspace_bytes = bytes_of_slices(kernel->candidate.settings[SLICES], task);
    return RS_OK;
}

template <typename T> rs_status run(int slices, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in;
    Gradient g = {};
    describe(g, task);
    g.sums = static_cast<float *>(queue->workspace);
    rn_shape y = shape_of(task, in.dy);
    rn_sweep over_dy = {y, y.c, y.w * y.c, g.sweep.width, g.sweep.height, 0, 1};
    RS_TRY(rn_pixel_map(&g.dy, rn_task_data(task, in.dy), dtype_of(task, in.dy), &over_dy, POSITIONS, queue, err));
    RS_TRY(rn_pixel_map(&g.x, rn_task_data(task, in.x), dtype_of(task, in.x), &g.sweep, g.x_pixels, queue, err));
    Geometry geometry = {unsigned(slices), 32 * WARPS + 32, size_t(RN_TILE_HEADER_BYTES + STAGES * g.stage_bytes)};
    RS_TRY(launch_kernel(correlate<T>, geometry, queue, err, g));
    return launch_add_slices<T>(slices, task, queue, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    bool is_bf16 = dtype_of(task, task->node->in.x) == RN_BF16;
    return (is_bf16 ? run<bf16> : run<half>)(kernel->candidate.settings[SLICES], task, queue, err);
}

} // namespace

RN_FAMILY(sm90_stem_wgrad, offer, nullptr, build, launch);
