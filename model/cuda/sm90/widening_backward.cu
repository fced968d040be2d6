/* The whole backward pass of a 1x1 convolution from 64 to 256 channels, in 16-bit types: the second half of its batch
 * norm's gradient, the data gradient and the filter's gradient. Apart, these write the wide gradient once and read it
 * twice, and their time is that traffic. Here it never leaves shared memory.
 *
 * Persistent blocks take 64 pixels at a time. A stage holds four squares of the batch norm's dy, four of its x, and one
 * of the convolution's x. Two warpgroups turn dy into the wide gradient in place, and add their halves of the filter's
 * gradient, which stay in registers to the end: split-K, with a slice for each block. A third multiplies by the filter,
 * and ends as any data gradient does. */
#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/sm90/gemm.cuh"
#include "model/cuda/sm90/split_k.cuh"

namespace {

enum { SLICES = PARTIAL_SUMS + 1 }; /* a candidate's settings */
enum { SIDE = 64, SQUARES = 4, WIDE = SQUARES * SIDE, STAGES = 2 };
enum { DATA_WARPS = 4, FILTER_WARPS = 8, THREADS = 32 * (DATA_WARPS + FILTER_WARPS + 1) };
enum { WIDE_BYTES = SQUARES * SQUARE_BYTES, STAGE_BYTES = 2 * WIDE_BYTES + SQUARE_BYTES };

/* Shared memory: the header, the filter, the stages, the epilogue's staging. */
enum {
    FILTER_OFFSET = RN_TILE_HEADER_BYTES,
    STAGES_OFFSET = FILTER_OFFSET + WIDE_BYTES,
    STAGING_OFFSET = STAGES_OFFSET + STAGES * STAGE_BYTES,
    SHARED_BYTES = STAGING_OFFSET + SIDE * (SIDE + RN_STAGING_PAD) * sizeof(float),
};

template <typename T> struct Pass {
    CUtensorMap dy, norm_x, x, w;
    Backward<T> norm; /* with its sums already in dw and db */
    Rows pixels;
    int tiles;
    Output<T> out;
    float *slices;
};

template <typename T> __device__ void produce(const Pass<T> &pass, Ring ring, uint32_t filter, Barrier filter_landed) {
    if (elected()) {
        filter_landed.arrive_expecting(WIDE_BYTES);
        for (int i = 0; i < SQUARES; i++)
            tma_load_box(filter + i * SQUARE_BYTES, filter_landed, pass.w, 0, 0, i * SIDE, cache_policy(false));
        for (const CUtensorMap *map : {&pass.dy, &pass.norm_x, &pass.x}) prefetch_map(*map);
    }
    pdl_wait();
    /* From the last pixels back: those of dy were written last, and are the likeliest to be in the cache still. */
#pragma unroll 1
    for (int tile = pass.tiles - 1 - blockIdx.z; tile >= 0; tile -= gridDim.z)
        ring.fill(STAGE_BYTES, [&](uint32_t to, Barrier landed) {
            for (int i = 0; i < SQUARES; i++) {
                tma_load_box(to + i * SQUARE_BYTES, landed, pass.dy, i * SIDE, 0, tile * SIDE, cache_policy(false));
                tma_load_box(to + WIDE_BYTES + i * SQUARE_BYTES, landed, pass.norm_x, i * SIDE, 0, tile * SIDE,
                             cache_policy(true));
            }
            tma_load_box(to + 2 * WIDE_BYTES, landed, pass.x, 0, 0, tile * SIDE, cache_policy(true));
        });
}

/* A thread has one pack of channels in every eighth row of one square. */
template <typename T> __device__ void apply_norm(Pack<T> *first, const float3 (&factors)[Pack<T>::size]) {
#pragma unroll 2
    for (Pack<T> *own = first; own < first + SQUARE_BYTES / sizeof *first; own += 8 * RN_ROW_BYTES / sizeof *first) {
        Pack<T> dy = *own, x = own[WIDE_BYTES / sizeof *first];
        float values[Pack<T>::size];
        for (int j = 0; j < Pack<T>::size; j++) values[j] = Backward<T>::slope(dy[j], x[j], factors[j]);
        *own = Pack<T>::of(values);
    }
}

/* Pixels beyond the last come as zeros. Their gradient is not 0, but it meets an x that is. */
template <typename T> __device__ void find_filter_gradient(const Pass<T> &pass, char *shared, Ring ring, int warp) {
    int lane = threadIdx.x % 32, square = warp / 2, row = warp % 2 * 4 + lane / 8, pack = lane % 8;
    int place = square * SQUARE_BYTES + row * RN_ROW_BYTES + (pack ^ row) * sizeof(Pack<T>); /* under the swizzle */
    pdl_wait_and_trigger();
    float3 factors[Pack<T>::size];
    for (int j = 0; j < Pack<T>::size; j++)
        factors[j] = pass.norm.coefficients_from_results(square * SIDE + pack * Pack<T>::size + j, WIDE, pass.pixels);
    float sums[2][SIDE / 2] = {};
#pragma unroll 1
    for (int tile = blockIdx.z; tile < pass.tiles; tile += gridDim.z, ring.advance()) {
        ring.landed().wait(ring.parity);
        apply_norm(reinterpret_cast<Pack<T> *>(shared + STAGES_OFFSET + ring.stage * STAGE_BYTES + place), factors);
        fence_async_proxy();
        __syncwarp(); /* one lane arrives for the whole warp */
        ring.full().arrive_if(lane == 0);
        ring.full().wait(ring.parity);
        uint32_t wide = tile_descriptor(ring.tile() + warp / 4 * 2 * SQUARE_BYTES);
        uint32_t x = tile_descriptor(ring.tile() + 2 * WIDE_BYTES);
        for (auto &own : sums) pin(own);
        mma_begin();
#pragma unroll
        for (int k = 0; k < 4; k++) /* 16 rows each, in units of 16 bytes */
            for (int i = 0; i < 2; i++)
                mma<T, true, true>(sums[i], wide + i * (SQUARE_BYTES / 16) + k * RN_ROW_BYTES, x + k * RN_ROW_BYTES);
        mma_commit();
        mma_wait<0>();
        for (auto &own : sums) pin(own);
        ring.empty().arrive_if(lane == 0);
    }
    /* A thread has pairs of channels in two filters of each square, and a quad's pairs fill a sector. */
    float *first =
        pass.slices + (blockIdx.z * WIDE + warp / 4 * 2 * SIDE + warp % 4 * 16 + lane / 4) * SIDE + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2; i++)
#pragma unroll
        for (int j = 0; j < SIDE / 2; j += 2)
            *reinterpret_cast<float2 *>(first + (i * SIDE + j / 2 % 2 * 8) * SIDE + j / 4 * 8) = {sums[i][j],
                                                                                                  sums[i][j + 1]};
}

template <typename T>
__device__ void find_data_gradient(const Pass<T> &pass, char *shared, Ring ring, Barrier filter_landed, int warp) {
    using Writer = Epilogue<T, SIDE, SUMMED_GRADIENT>;
    Writer writer = {
        pass.out, reinterpret_cast<float *>(shared + STAGING_OFFSET) + warp * Writer::staging_floats, {}, 1, 16};
    uint32_t filter = tile_descriptor(shared_address(shared) + FILTER_OFFSET);
    pdl_wait_and_trigger();
    filter_landed.wait(0);
#pragma unroll 1
    for (int tile = pass.tiles - 1 - blockIdx.z; tile >= 0; tile -= gridDim.z, ring.advance()) {
        int row = tile * SIDE + 16 * warp + writer.row_to_locate();
        writer.output_row = row < pass.pixels.count ? row : -1;
        writer.fetch_from(0);
        float sums[SIDE / 2] = {};
        uint32_t wide = tile_descriptor(ring.tile());
        pin(sums);
        ring.full().wait(ring.parity);
        mma_begin();
#pragma unroll
        for (int k = 0; k < 4 * SQUARES; k++)
            mma<T, false, true>(sums, wide + k / 4 * (SQUARE_BYTES / 16) + k % 4 * 2, filter + k * RN_ROW_BYTES);
        mma_commit();
        mma_wait<0>();
        pin(sums);
        ring.empty().arrive_if(threadIdx.x % 32 == 0);
        writer.finish(sums);
    }
    writer.write_sums(warp, DATA_WARPS);
}

template <typename T> __global__ void __launch_bounds__(THREADS) backward(const __grid_constant__ Pass<T> pass) {
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);
    Barrier filter_landed = {shared_address(header.full[0])};
    int warp = uniform(threadIdx.x / 32);
    if (warp <= STAGES && elected()) {
        if (warp < STAGES) set_up_stage(header, 1, warp, FILTER_WARPS, DATA_WARPS + FILTER_WARPS);
        (warp < STAGES ? Barrier{shared_address(&header.landed[warp])} : filter_landed).init(1);
        fence_barrier_init();
    }
    __syncthreads(); /* the barriers are set up before any warp uses one */
    Ring ring = {shared_address(shared) + STAGES_OFFSET, STAGE_BYTES, shared_address(header.full[1]), STAGES, true};
    if (warp < DATA_WARPS) {
        find_data_gradient(pass, shared, ring, filter_landed, warp);
    } else if (warp < DATA_WARPS + FILTER_WARPS) {
        find_filter_gradient(pass, shared, ring, warp - DATA_WARPS);
    } else {
        produce(pass, ring, shared_address(shared) + FILTER_OFFSET, filter_landed);
    }
}

int count_pixels(const rn_task *task) { return rn_shape_count(shape_of(task, task->node->in.x)) / SIDE; }

/* Fewer blocks leave SMs to the other streams, and have fewer slices to add. */
void offer_blocks(rn_offers *offers, const rn_task *task, bool takes_sums) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV_DGRAD || !node->in.px || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return;
    rn_shape w = shape_of(task, node->in.w);
    if (w.n != WIDE || w.h != 1 || w.c != SIDE || row_elements(task) != SIDE) return;
    int tiles = ceil_div<int>(count_pixels(task), SIDE);
    for (int quarters : {4, 3}) {
        int rounds = ceil_div(tiles, ceil_div(quarters * task->gpu->sms, 4)), blocks = ceil_div(tiles, rounds);
        rn_candidate *candidate =
            rn_offer(offers, "rn50:bn+dgrad+wgrad%s %d slices", takes_sums ? " sums" : "", blocks);
        if (!candidate) continue;
        candidate->settings[SLICES] = blocks;
        if (takes_sums) pass_sums(candidate, blocks);
    }
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    offer_blocks(offers, task, false);
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (norm_after(task)) offer_blocks(offers, task, true);
}

/* The workspace holds the partial sums, which the next kernel reads, and then the slices. */
size_t bytes_of_sums(const rn_kernel *kernel) {
    return kernel->candidate.settings[PARTIAL_SUMS] * SIDE * sizeof(float2);
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    kernel->workspace_bytes = bytes_of_sums(kernel) + bytes_of_slices(kernel->candidate.settings[SLICES], task);
    return RS_OK;
}

template <typename T>
rs_status run(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in;
    Pass<T> pass = {};
    RS_TRY(map_rows(pass.dy, task, in.dy, SIDE, queue, err));
    RS_TRY(map_rows(pass.norm_x, task, in.px, SIDE, queue, err));
    RS_TRY(map_rows(pass.x, task, in.x, SIDE, queue, err));
    RS_TRY(map_rows(pass.w, task, in.w, SIDE, queue, err));
    pass.norm.weight = data_of<float>(task, in.pw);
    pass.norm.stats = data_of<float>(task, in.stats);
    pass.norm.dw = data_of<float>(task, in.dw);
    pass.norm.db = data_of<float>(task, in.db);
    pass.pixels = Rows::of(count_pixels(task));
    pass.tiles = ceil_div<int>(pass.pixels.count, SIDE);
    pass.out = output_of<T>(task);
    if (norm_after(task)) pass.out.partial_sums = static_cast<float2 *>(queue->workspace);
    rn_queue next = *queue;
    next.workspace = pass.slices =
        reinterpret_cast<float *>(static_cast<char *>(queue->workspace) + bytes_of_sums(kernel));
    next.dependent = true;
    int slices = kernel->candidate.settings[SLICES];
    RS_TRY(launch_kernel(backward<T>, {dim3(1, 1, slices), THREADS, SHARED_BYTES}, queue, err, pass));
    return launch_add_slices<T>(slices, task, &next, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return (dtype_of(task, task->node->in.x) == RN_BF16 ? run<bf16> : run<half>)(kernel, task, queue, err);
}

} // namespace

RN_FAMILY(sm90_widening_backward, offer, offer_fused, build, launch);
