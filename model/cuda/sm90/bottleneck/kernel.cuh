/* The kernel of bottleneck.cu. Each of its three convolutions has a bias and a ReLU.
 *
 * A block takes tiles of consecutive pixels. wgmma leaves a result in the registers in which it takes A, so a warp's 16
 * pixels go through all three layers without meeting another warp's:
 * 1. The 3x3 reads a halo: the tile's pixels, and an image row before and after. Each lane names its pixel's neighbour
 *    for a tap, or a row of zeros.
 * 2. The wide channels come 64 at a time. Such a chunk gets its residual, and is copied out from where that lay.
 * 3. It is then the next part of the last layer's reduction.
 *
 * Beside the halo there are two rings. One has the filters of all layers, in the order of their use. The other has
 * tiles of 64 channels: a projection's input if there is one, the chunks, and the last layer's result.
 *
 * Where tiles are too few to fill the GPU, a cluster of two blocks *splits* each, and each block reads half of the
 * filters. It takes half of the 3x3's channels and sends them to its peer, then half of the chunks, and sends the sums
 * for half of the last result. The grid is (split, blocks). */
#pragma once

#include "model/cuda/sm90/bottleneck/warp.cuh"

namespace bottleneck {

template <typename W, typename T>
__device__ void produce_pixels(const Layers<T> &layers, const Cut &cut, Rings &rings, int tile) {
    int row = tile * cut.rows;
    rings.halo.fill(rings.halo.stage_bytes, [&](uint32_t to, Barrier landed) {
        for (int channel = 0; channel < W::inner; channel += CHUNK)
#pragma unroll 1
            for (int box = 0; box < cut.halo_boxes; box++, to += SQUARE_BYTES)
                tma_load_box(to, landed, layers.x, channel, 0, row - cut.width - 1 + box * CHUNK, cache_policy(false));
    });
#pragma unroll 1
    for (int i = 0; i < W::projected + cut.chunks + W::last_squares / W::split; i++) {
        bool loads = i < (W::projected ? 1 : cut.chunks);
        rings.chunks.fill(loads ? rings.chunks.stage_bytes : 0, [&](uint32_t to, Barrier landed) {
            if (loads)
                tma_load_box(to, landed, layers.skip, (W::rank() * cut.chunks + i) * CHUNK, 0, row, cache_policy(true));
        });
    }
}

/* Filters are early operands. */
template <typename W, typename T>
__device__ void produce_filters(const Layers<T> &layers, const Cut &cut, Ring &ring, bool kept) {
    /* `square(i)` is (channel, tap, filter). */
    auto fill = [&](const CUtensorMap &map, auto square) {
        ring.fill(kept ? 0 : ring.stage_bytes, [&](uint32_t to, Barrier landed) {
            for (int i = 0; i < W::inner_squares && !kept; i++)
                tma_load_box(to + i * SQUARE_BYTES, landed, map, square(i).x, square(i).y, square(i).z,
                             cache_policy(true));
        });
    };
#pragma unroll 1
    for (int channel = 0; channel < W::inner / W::split; channel += CHUNK)
#pragma unroll 1
        for (int tap = 0; tap < TAPS; tap++)
            fill(layers.first_w, [&](int i) {
                return W::split > 1 ? int3{i * CHUNK, tap, W::rank() * CHUNK} : int3{channel, tap, i * CHUNK};
            });
#pragma unroll 1
    for (int chunk = 0; chunk < cut.chunks; chunk++) {
        int channel = (W::rank() * cut.chunks + chunk) * CHUNK;
        fill(layers.wide_w, [&](int i) { return int3{W::channel_of(i, W::inner_squares), 0, channel}; });
        if (W::projected) fill(layers.projection_w, [&](int) { return int3{0, 0, channel}; });
#pragma unroll 1
        for (int first = 0; first < W::last_squares; first += W::inner_squares)
            fill(layers.last_w, [&](int i) { return int3{channel, 0, W::channel_of(first + i, W::last_squares)}; });
    }
}

template <typename W, typename T>
__device__ void consume(const Layers<T> &layers, const Cut &cut, char *shared, Rings &rings, int warp) {
    float *zeros = reinterpret_cast<float *>(shared + cut.zeros_offset), *biases = zeros + RN_ROW_BYTES / sizeof(float);
    const int wide = W::split * cut.chunks * CHUNK;
    if (warp == 0) zeros[threadIdx.x] = 0;
#pragma unroll 1
    for (int i = 8 * threadIdx.x; i < W::inner + wide + W::last; i += 16 * cut.rows) {
        int layer = (i >= W::inner) + (i >= W::inner + wide), channel = i - (layer > 0) * W::inner - (layer > 1) * wide;
        Pack<T> own = layers.biases[layer][channel / 8], other = {};
        if (W::projected && layer == 1) other = layers.projection_bias[channel / 8];
        for (int j = 0; j < 8; j += 4)
            *reinterpret_cast<float4 *>(biases + i + j) = {own[j] + other[j], own[j + 1] + other[j + 1],
                                                           own[j + 2] + other[j + 2], own[j + 3] + other[j + 3]};
    }
    sync_consumers(cut.rows); /* every warp reads all of these */
    int lane = threadIdx.x % 32;
    asm("" : "+r"(lane)); /* or the compiler reads the slow special register at each use */
    Warp<W> own = {layers,
                   cut,
                   rings,
                   reinterpret_cast<float2 *>(biases) + lane % 4,
                   shared_address(zeros),
                   16 * warp,
                   lane,
                   reinterpret_cast<uint4 *>(shared + cut.sent_offset + warp * sent_bytes(W::last)) + lane,
                   {shared_address(reinterpret_cast<Header *>(shared)->gathered + 2 * warp)}};
    if (W::split > 1) cluster_wait(); /* the peer's barriers are set up */
    pdl_wait_and_trigger();
#pragma unroll 1
    for (int tile = blockIdx.y; tile < cut.tiles; tile += gridDim.y) own.run(tile);
    own.hand_back();
}

/* The warpgroup after the consumers has the producers: of pixels, of filters, and of what later kernels will read. */
template <typename W, typename T>
__device__ void produce(const Layers<T> &layers, const Cut &cut, Rings &rings, int helper) {
    if (helper == 0) pdl_wait();
    if (helper == 2) layers.lookahead.fetch();
#pragma unroll 1
    for (int tile = blockIdx.y; tile < cut.tiles; tile += gridDim.y) {
        if (helper == 0) produce_pixels<W>(layers, cut, rings, tile);
        if (helper == 1) produce_filters<W>(layers, cut, rings.filters, cut.keeps_filters && tile != blockIdx.y);
    }
}

/* For one thread of each warp, as in gemm.cuh. The halo has the first barriers, before those of the chunks. */
template <typename W> __device__ void set_up_barriers(Header &header, const Cut &cut, int warp) {
    for (int i = 0; i < 2 && W::split > 1 && warp < cut.rows / 16; i++) {
        Barrier arrived = {shared_address(&header.gathered[2 * warp + i])};
        arrived.init(1);
        arrived.arrive_expecting(i ? sent_bytes(W::last) - sent_bytes(0) : sent_bytes(0));
    }
#pragma unroll 1
    for (int i = warp; i < 1 + cut.chunk_stages + cut.filter_stages; i += blockDim.x / 32) {
        int row = i > cut.chunk_stages;
        set_up_stage(header, row, row ? i - 1 - cut.chunk_stages : i, 1, cut.rows / 16);
    }
    fence_barrier_init();
}

template <typename W, int rows>
__global__ void __launch_bounds__(2 * rows + 128, rows == 64 ? 2 : 1)
    run_tiles(const __grid_constant__ Cut cut, const __grid_constant__ Layers<typename W::Element> layers) {
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);
    int warp = uniform(threadIdx.x / 32), helper = warp - rows / 16;
    if (elected()) {
        const CUtensorMap *maps = &layers.x;
        if (warp < 8 && (W::projected || &maps[warp] != &layers.projection_w)) prefetch_map(maps[warp]);
        set_up_barriers<W>(header, cut, warp);
    }
    __syncthreads();                    /* the barriers are set up before any warp uses one */
    if (W::split > 1) cluster_arrive(); /* which tells the peer so */

    uint32_t base = shared_address(shared);
    Rings rings = {
        {base + RN_TILE_HEADER_BYTES, uint32_t(cut.chunks_offset - RN_TILE_HEADER_BYTES),
         shared_address(header.full[0]), 1},
        {base + cut.chunks_offset, rows * RN_ROW_BYTES, shared_address(header.full[0] + 1), cut.chunk_stages},
        {base + cut.filters_offset, W::inner * RN_ROW_BYTES, shared_address(header.full[1]), cut.filter_stages}};
    /* The consumers take the registers that the producers can spare. */
    if (helper < 0) {
        raise_registers<rows == 64 ? 224 : rows == 128 ? 232 : 160>();
        consume<W>(layers, cut, shared, rings, warp);
    } else {
        lower_registers<32>();
        produce<W>(layers, cut, rings, helper);
        if (W::split > 1) cluster_wait(); /* as in gemm.cuh */
    }
}

} // namespace bottleneck
