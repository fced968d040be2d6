/* Two 1x1 convolutions back to back in one kernel: in inference, the last of one residual block and the first of the
 * next. The wide tensor between them is written, as the next residual, but not read back.
 *
 * A block keeps its rows of x, and takes the wide channels 64 at a time. wgmma leaves such a chunk in the registers in
 * which it takes A, so once the chunk has its residual and ReLU it is the next part of the second product's reduction.
 * That holds for 16-bit types only, and the second result must fit in one tile across.
 *
 * It has three rings: tiles of x; squares of both filters, in the order of their use; and chunks of the residual,
 * which are finished in place and copied out from there. Blocks lie along the grid's z, as in gemm.cuh. */
#include <string.h>

#include "model/cuda/sm90/gemm.cuh"

namespace {

enum { CHUNK = 64, MAX_ROWS = 192, MAX_COLUMNS = 128, MAX_CHUNK_STAGES = 4 };
enum { MAX_X_STAGES = RN_MAX_STAGES - MAX_CHUNK_STAGES }; /* these two rings share one row of the header's barriers */

/* A candidate's settings. */
struct Cut {
    int rows, columns; /* of a tile of the second result */
    int row_tiles, blocks;
    int own_x_tiles, x_tiles; /* a merged projection's follow the convolution's own */
    int chunks;
    int x_stages, chunk_stages, filter_stages;
    int biases_offset, staging_offset, shared_bytes;

    __host__ __device__ int filter_squares() const { return chunks * (x_tiles + columns / CHUNK); }
};

template <typename T> struct Pair {
    CUtensorMap x, w, projection_x, projection_w, z, y, next_w;
    rn_sweep projection;
    const T *biases[2];
    int pixels;
    bool has_z, rectify;
    Output<T> next;
};

struct Rings {
    Ring x, chunks, filters;
};

template <typename T> __device__ void produce_pixels(const Pair<T> &pair, const Cut &cut, Rings &rings, int tile) {
    int row = tile * cut.rows;
    int3 pixel = uniform(first_pixel(position_of(row, pair.projection), pair.projection));
    pdl_wait_after(pixel.x + pixel.y + pixel.z);
#pragma unroll 1
    for (int i = 0; i < cut.x_tiles; i++)
        rings.x.fill(rings.x.stage_bytes, [&](uint32_t to, Barrier landed) {
            int beyond = i - cut.own_x_tiles;
            if (beyond < 0) tma_load_box(to, landed, pair.x, i * CHUNK, 0, row, cache_policy(true));
            if (beyond >= 0)
                tma_load_im2col(to, landed, pair.projection_x, beyond * CHUNK, pixel, 0, 0, cache_policy(true));
        });
#pragma unroll 1
    for (int channel = 0; channel < cut.chunks * CHUNK; channel += CHUNK)
        rings.chunks.fill(pair.has_z ? rings.chunks.stage_bytes : 0, [&](uint32_t to, Barrier landed) {
            if (pair.has_z) tma_load_box(to, landed, pair.z, channel, 0, row, cache_policy(true));
        });
}

/* Filters are early operands. A ring that holds them all is filled only once. */
template <typename T> __device__ void produce_filters(const Pair<T> &pair, const Cut &cut, Ring &ring, int tile) {
    bool kept = tile != blockIdx.z && ring.stages == cut.filter_squares();
    auto fill = [&](const CUtensorMap &map, int channel, int filter) {
        ring.fill(kept ? 0 : SQUARE_BYTES, [&](uint32_t to, Barrier landed) {
            if (!kept) tma_load_box(to, landed, map, channel, 0, filter, cache_policy(true));
        });
    };
#pragma unroll 1
    for (int channel = 0; channel < cut.chunks * CHUNK; channel += CHUNK) {
#pragma unroll 1
        for (int k = 0; k < cut.own_x_tiles; k++) fill(pair.w, k * CHUNK, channel);
#pragma unroll 1
        for (int k = 0; k < cut.x_tiles - cut.own_x_tiles; k++) fill(pair.projection_w, k * CHUNK, channel);
#pragma unroll 1
        for (int k = 0; k < cut.columns; k += CHUNK) fill(pair.next_w, channel, k);
    }
}

/* The first product for one chunk. `x` is a copy of that ring, as every chunk reads the same stages. */
template <typename T, typename Work>
__device__ void widen(float (&sums)[CHUNK / 2], const float2 *biases, Ring x, Ring &filters, int x_tiles, int warp,
                      Work meanwhile) {
    for (int i = 0; i < CHUNK / 2; i += 2) {
        float2 two = biases[i / 4 * 4];
        sums[i] = two.x;
        sums[i + 1] = two.y;
    }
    Consumer consumer = {filters};
    pin(sums);
#pragma unroll 1
    for (int i = 0; i < x_tiles; i++, x.advance()) {
        uint32_t a_tile = tile_descriptor(x.tile() + warp / 4 * SQUARE_BYTES), b_tile = tile_descriptor(filters.tile());
        x.full().wait(x.parity);
        consumer.step([&] {
#pragma unroll
            for (int k = 0; k < 4; k++) mma<T, false, false>(sums, a_tile + 2 * k, b_tile + 2 * k);
        });
    }
    meanwhile();
    consumer.finish(sums);
}

/* Turns the residual in a warp's 16 rows into the result, which it also leaves in `y`. `first` is this lane's address
 * for the first of four fragments. */
template <typename T>
__device__ void finish_chunk(Pack<T> (&y)[4], const float (&sums)[CHUNK / 2], uint32_t first, const Pair<T> &pair) {
    for (int k = 0; k < 4; k++) y[k] = {};
    if (pair.has_z)
        for (int k = 0; k < 4; k++) y[k] = {load_fragment(first ^ 32 * k)};
#pragma unroll
    for (int k = 0; k < 4; k++) {
        float values[8];
        for (int i = 0; i < 8; i++) values[i] = sums[8 * k + i] + y[k][i];
        y[k] = larger(Pack<T>::of(values), floor_for<T>(pair.rectify));
        store_fragment(first ^ 32 * k, y[k].bits);
    }
}

/* A chunk's part of the second product. */
template <typename T, int count, typename Work>
__device__ void narrow(float (&sums)[count], const Pack<T> (&y)[4], Ring &filters, Work meanwhile) {
    Consumer consumer = {filters};
    pin(sums);
#pragma unroll
    for (int first = 0; first < count; first += CHUNK / 2)
        consumer.step([&] {
#pragma unroll
            for (int k = 0; k < 4; k++)
                mma_from_registers<T>(reinterpret_cast<float(&)[CHUNK / 2]>(sums[first]),
                                      {y[k].word(0), y[k].word(1), y[k].word(2), y[k].word(3)},
                                      tile_descriptor(filters.tile()) + 2 * k);
        });
    meanwhile();
    consumer.finish(sums);
}

/* Both products for one tile. */
template <typename T, int count>
__device__ void multiply_tile(float (&sums)[count], const Pair<T> &pair, const Cut &cut, Rings &rings,
                              const float2 *biases, int tile, int warp) {
    int lane = threadIdx.x % 32;
    asm("" : "+r"(lane)); /* or the compiler reads the slow special register at each use */
    /* This lane's 16 bytes of the first fragment, under the 128-byte swizzle. */
    uint32_t place = lane % 16 * RN_ROW_BYTES + (lane / 16 ^ lane % 8) * 16;
    Barrier stored = {}; /* handed back a chunk late, by when TMA has long read it */
    auto hand_back = [&] {
        tma_store_wait();
        __syncwarp(); /* only the lane that started the store has waited for it */
        stored.arrive_if(lane == 0 && stored.address);
    };
#pragma unroll 1
    for (int i = 0; i < cut.chunks; i++, rings.chunks.advance()) {
        float wide[CHUNK / 2];
        widen<T>(wide, biases + i * (CHUNK / 2) + lane % 4, rings.x, rings.filters, cut.x_tiles, warp, [&] {
            hand_back();
            rings.chunks.full().wait(rings.chunks.parity);
        });
        /* The last chunk's product was the last to read x. */
#pragma unroll 1
        for (int k = 0; i == cut.chunks - 1 && k < cut.x_tiles; k++, rings.x.advance())
            rings.x.empty().arrive_if(lane == 0);
        Pack<T> y[4];
        uint32_t rows = rings.chunks.tile() + 16 * warp * RN_ROW_BYTES;
        finish_chunk(y, wide, rows + place, pair);
        narrow(sums, y, rings.filters, [&] {
            fence_async_proxy();
            __syncwarp(); /* one lane stores what all have written */
            if (elected()) tma_store_box(pair.y, rows, i * CHUNK, tile * cut.rows + 16 * warp);
        });
        stored = rings.chunks.empty();
    }
    hand_back();
}

/* All that the consumer warps do. */
template <int columns, typename T>
__device__ void consume(const Pair<T> &pair, const Cut &cut, char *shared, Rings &rings, int warp) {
    using Writer = Epilogue<T, columns, BIASED>;
    Writer writer = {
        pair.next, reinterpret_cast<float *>(shared + cut.staging_offset) + warp * Writer::staging_floats, {}, 1, 16};
    writer.load_biases();
    float *biases = reinterpret_cast<float *>(shared + cut.biases_offset);
    for (int i = threadIdx.x; i < cut.chunks * CHUNK; i += 2 * cut.rows) {
        auto bias = [&](const T *all) { return all ? float(all[i]) : 0; };
        biases[i] = bias(pair.biases[0]) + bias(pair.biases[1]);
    }
    sync_consumers(cut.rows); /* every warp reads all the biases */
    pdl_wait_and_trigger();
#pragma unroll 1
    for (int tile = blockIdx.z; tile < cut.row_tiles; tile += gridDim.z) {
        float sums[columns / 2] = {};
        multiply_tile(sums, pair, cut, rings, reinterpret_cast<float2 *>(biases), tile, warp);
        /* Staging that lies over the stages must wait until every warp has read them. */
        if (cut.staging_offset == RN_TILE_HEADER_BYTES) sync_consumers(cut.rows);
        int own = writer.row_to_locate(), row = tile * cut.rows + 16 * warp + own;
        writer.output_row = own >= 0 && row < pair.pixels ? row : -1;
        if (Writer::narrow) writer.fetch_from(0);
        writer.finish(sums);
    }
}

/* For one thread of each warp, as in gemm.cuh. */
__device__ void set_up_barriers(Header &header, const Cut &cut, int warp) {
    int first_row = cut.x_stages + cut.chunk_stages;
#pragma unroll 1
    for (int i = warp; i < first_row + cut.filter_stages; i += blockDim.x / 32) {
        int row = i >= first_row;
        set_up_stage(header, row, row ? i - first_row : i, 1, cut.rows / 16);
    }
    fence_barrier_init();
}

template <int columns, typename T>
__global__ void __launch_bounds__(2 * MAX_ROWS + 32 * RN_PRODUCER_WARPS)
    back_to_back(const __grid_constant__ Cut cut, const __grid_constant__ Pair<T> pair) {
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);
    int warp = uniform(threadIdx.x / 32), helper = warp - cut.rows / 16;
    if (elected()) {
        set_up_barriers(header, cut, warp);
        if (helper == 0) {
            prefetch_map(pair.x);
            prefetch_map(pair.has_z ? pair.z : pair.projection_x);
            prefetch_map(pair.y);
        }
        if (helper == 1) {
            prefetch_map(pair.w);
            prefetch_map(pair.next_w);
        }
    }
    __syncthreads(); /* the barriers are set up before any warp uses one */

    /* Shared memory: the header, then the stages of x, of the chunks and of the filters. */
    uint32_t tile_bytes = cut.rows * RN_ROW_BYTES, x = shared_address(shared) + RN_TILE_HEADER_BYTES;
    uint32_t chunks = x + cut.x_stages * tile_bytes, filters = chunks + cut.chunk_stages * tile_bytes;
    Rings rings = {{x, tile_bytes, shared_address(header.full[0]), cut.x_stages},
                   {chunks, tile_bytes, shared_address(header.full[0] + cut.x_stages), cut.chunk_stages},
                   {filters, SQUARE_BYTES, shared_address(header.full[1]), cut.filter_stages}};
    if (helper < 0) return consume<columns>(pair, cut, shared, rings, warp);
#pragma unroll 1
    for (int tile = blockIdx.z; tile < cut.row_tiles; tile += gridDim.z) {
        if (helper == 0) produce_pixels(pair, cut, rings, tile);
        if (helper == 1) produce_filters(pair, cut, rings.filters, tile);
    }
}

/* Gives the filters what the other rings leave of `budget`. Returns whether that is enough for them to flow. */
bool lay_out(Cut &cut, int budget) {
    bool persistent = cut.blocks < cut.row_tiles;
    cut.x_stages = cut.x_tiles + (persistent ? min(cut.x_tiles, 2) : 0);
    cut.chunk_stages = min(cut.chunk_stages, cut.chunks * ceil_div(cut.row_tiles, cut.blocks));
    int pixels_end = RN_TILE_HEADER_BYTES + (cut.x_stages + cut.chunk_stages) * cut.rows * RN_ROW_BYTES;
    int biases = cut.chunks * CHUNK * sizeof(float),
        staging = cut.rows * (cut.columns + RN_STAGING_PAD) * sizeof(float);
    int room = budget - pixels_end - biases - (persistent ? staging : 0);
    cut.filter_stages = min(min(room / SQUARE_BYTES, cut.filter_squares()), RN_MAX_STAGES);
    cut.biases_offset = pixels_end + cut.filter_stages * SQUARE_BYTES;
    cut.staging_offset = persistent ? cut.biases_offset + biases : RN_TILE_HEADER_BYTES;
    cut.shared_bytes = max(cut.biases_offset + biases, cut.staging_offset + staging);
    return cut.x_stages <= MAX_X_STAGES && cut.filter_stages >= min(3, cut.filter_squares()) &&
           cut.shared_bytes <= budget;
}

/* Only the smallest blocks have few enough registers for two to share an SM. */
void offer_depths(rn_offers *offers, Cut cut, int sms) {
    for (int resident = cut.rows == 64 ? 2 : 1; resident >= 1; resident--) {
        cut.blocks = min(cut.row_tiles, resident * sms);
        for (int stages : {int(MAX_CHUNK_STAGES), 2}) {
            cut.chunk_stages = stages;
            if (!lay_out(cut, rn_shared_bytes_each(resident))) continue;
            rn_candidate *candidate = rn_offer(offers, "rn50:back-to-back%s %dx%d stages %d+%d %dK",
                                               cut.blocks < cut.row_tiles ? " persistent" : "", cut.rows, cut.columns,
                                               cut.chunk_stages, cut.filter_stages, cut.shared_bytes >> 10);
            if (candidate) memcpy(candidate->settings, &cut, sizeof cut);
        }
    }
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (task->group_size != 2 || task->node != task->group) return;
    if (!rn_node_is_pointwise(task->graph, &task->group[0]) || !rn_node_is_pointwise(task->graph, &task->group[1]))
        return;
    if (!rn_gpu_runs_wgmma(task->gpu, task->graph->precision) || row_elements(task) != CHUNK) return;
    const rn_operands &in = task->node->in;
    rn_shape y = shape_of(task, task->node->out.y);
    int narrow_channels = shape_of(task, task->group[1].out.y).c;
    if (narrow_channels > MAX_COLUMNS || y.c % CHUNK) return;
    int pixels = y.n * y.h * y.w;
    Cut cut = {};
    cut.columns = ceil_div<int>(narrow_channels, CHUNK) * CHUNK;
    cut.chunks = y.c / CHUNK;
    cut.own_x_tiles = ceil_div<int>(shape_of(task, in.x).c, CHUNK);
    cut.x_tiles = cut.own_x_tiles + ceil_div<int>(shape_of(task, in.px).c, CHUNK);
    for (cut.rows = 64; cut.rows <= MAX_ROWS && cut.rows - 64 < pixels; cut.rows += 64) {
        cut.row_tiles = ceil_div(pixels, cut.rows);
        offer_depths(offers, cut, task->gpu->sms);
    }
}

template <typename T> rs_status run(const Cut &cut, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = &task->group[0], *next = &task->group[1];
    rn_shape y = shape_of(task, node->out.y);
    int narrow_channels = shape_of(task, next->out.y).c;
    Pair<T> pair = {};
    pair.projection = rn_projection_sweep(task->graph, node);
    RS_TRY(map_rows(pair.x, task, node->in.x, cut.rows, queue, err));
    RS_TRY(map_rows(pair.z, task, node->in.z, cut.rows, queue, err));
    RS_TRY(map_rows(pair.y, task, node->out.y, 16, queue, err));
    RS_TRY(map_rows(pair.w, task, node->in.w, CHUNK, queue, err));
    RS_TRY(map_rows(pair.projection_w, task, node->in.pw, CHUNK, queue, err));
    RS_TRY(map_rows(pair.next_w, task, next->in.w, CHUNK, queue, err));
    if (rn_id px = node->in.px)
        RS_TRY(rn_pixel_map(&pair.projection_x, rn_task_data(task, px), dtype_of(task, px), &pair.projection, cut.rows,
                            queue, err));
    pair.biases[0] = data_of<T>(task, node->in.b);
    pair.biases[1] = data_of<T>(task, node->in.pb);
    pair.pixels = y.n * y.h * y.w;
    pair.has_z = node->in.z;
    pair.rectify = node->relu;
    pair.next = {packs_of<T>(task, next->out.y),
                 {packs_of<T>(task, next->in.b)},
                 nullptr,
                 narrow_channels / Pack<T>::size,
                 next->relu};
    Geometry geometry = {dim3(1, 1, cut.blocks), 2u * cut.rows + 32 * RN_PRODUCER_WARPS, size_t(cut.shared_bytes)};
    return launch_kernel(cut.columns == 128 ? back_to_back<128, T> : back_to_back<64, T>, geometry, queue, err, cut,
                         pair);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    Cut cut;
    memcpy(&cut, kernel->candidate.settings, sizeof cut);
    return (dtype_of(task, task->node->in.x) == RN_BF16 ? run<bf16> : run<half>)(cut, task, queue, err);
}

} // namespace

RN_FAMILY(sm90_back_to_back, nullptr, offer_fused, nullptr, launch);
