/* What the kernels of widening_backward.cu share: their arguments, and the producer warp.
 *
 * A tile has as many pixels as a row has channels. A stage holds its squares of the batch norm's dy, then those of the
 * convolution's x. Shared memory holds the header, the filter, the stages, and what else a kernel needs. */
#pragma once

#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/sm90/gemm.cuh"

extern "C" {
#include "model/cuda/sm90/lower.h"
}

namespace widening {

enum { NARROW = RN_NARROW_CHANNELS, WIDE = RN_WIDE_CHANNELS, DATA_WARPS = 4, FILTER_WARPS = 8 };
enum { THREADS = 512, STAGES = 4, WIDE_BYTES = WIDE * RN_ROW_BYTES, STAGE_BYTES = WIDE_BYTES + NARROW * RN_ROW_BYTES };

template <typename T> struct Pass {
    static constexpr int side = RN_ROW_BYTES / sizeof(T);
    static constexpr int filter_bytes = WIDE * NARROW * sizeof(T), stages_offset = RN_TILE_HEADER_BYTES + filter_bytes;
    static constexpr int stages_end = stages_offset + STAGES * STAGE_BYTES;
    CUtensorMap dy, x, w;
    const T *filter;
    Backward<T> norm; /* with its sums already in dw and db */
    Rows pixels;
    int tiles;
    Output<T> out;
    float *slices;
};

/* A stage has landed once TMA is done, and is full once the filter warps have turned dy into the wide gradient. */
struct Pipeline {
    Ring ring;
    uint32_t filter; /* [row of channels][wide channel] */
    Barrier filter_landed;
};

template <typename T> __device__ Pipeline set_up_pipeline(char *shared, int warp) {
    Header &header = *reinterpret_cast<Header *>(shared);
    Barrier filter_landed = {shared_address(header.full[0])};
    if (warp <= STAGES && elected()) {
        if (warp < STAGES) set_up_stage(header, 1, warp, FILTER_WARPS, DATA_WARPS + FILTER_WARPS);
        (warp < STAGES ? Barrier{shared_address(&header.landed[warp])} : filter_landed).init(1);
        fence_barrier_init();
    }
    __syncthreads(); /* the barriers are set up before any warp uses one */
    Ring ring = {shared_address(shared) + Pass<T>::stages_offset, STAGE_BYTES, shared_address(header.full[1]), STAGES,
                 true};
    return {ring, shared_address(shared) + RN_TILE_HEADER_BYTES, filter_landed};
}

/* For a whole warp: asks the L2 cache for what the data gradient's ending reads of a tile. */
template <typename T> __device__ void prefetch_for_sums(const Pass<T> &pass, int tile) {
    constexpr int packs = NARROW * RN_ROW_BYTES / sizeof(Pack<T>);
    if (!pass.out.x) return;
#pragma unroll 1
    for (int i = tile * packs + threadIdx.x % 32 * 8;
         i < min((tile + 1) * packs, pass.pixels.count * pass.out.row_packs); i += 256) {
        prefetch_line(pass.out.x + i);
        if (pass.out.mask && i % 64 == 0) prefetch_line(mask_byte<T>(pass.out.mask, i));
    }
}

template <typename T> __device__ void produce(const Pass<T> &pass, Pipeline pipeline) {
    constexpr int side = Pass<T>::side;
    if (elected()) {
        pipeline.filter_landed.arrive_expecting(pass.filter_bytes);
#pragma unroll 1
        for (int row = 0; row < pass.filter_bytes / RN_ROW_BYTES; row += side)
            tma_load_box(pipeline.filter + row * RN_ROW_BYTES, pipeline.filter_landed, pass.w, row / WIDE * side, 0,
                         row % WIDE, cache_policy(false));
        prefetch_map(pass.dy);
        prefetch_map(pass.x);
    }
    pdl_wait();
    /* From the last pixels back: those of dy were written last, and are the likeliest to be in the cache still. */
#pragma unroll 1
    for (int tile = pass.tiles - 1 - blockIdx.z; tile >= 0; tile -= gridDim.z) {
        pipeline.ring.fill(STAGE_BYTES, [&](uint32_t to, Barrier landed) {
#pragma unroll 1
            for (int channel = 0; channel < WIDE; channel += side, to += side * RN_ROW_BYTES) {
                tma_load_box(to, landed, pass.dy, channel, 0, tile * side, cache_policy(false));
                if (channel < NARROW)
                    tma_load_box(to + WIDE_BYTES, landed, pass.x, channel, 0, tile * side, cache_policy(true));
            }
        });
        prefetch_for_sums(pass, tile);
    }
}

/* A filter warp works on transposes, with a row for each wide channel. Each thread has two rows, 8 apart, in each of
 * two products of 64 rows. */
inline __device__ int wide_channel(int warp, int product, int lower) {
    return (warp / 4 * 2 + product) * 64 + warp % 4 * 16 + threadIdx.x % 32 / 4 + 8 * lower;
}

template <typename T> __device__ void load_factors(float3 (&factors)[2][2], const Pass<T> &pass, int warp) {
    for (int i = 0; i < 4; i++)
        factors[i / 2][i % 2] =
            pass.norm.coefficients_from_results(wide_channel(warp, i / 2, i % 2), WIDE, pass.pixels);
}

/* Waits for the current stage, and works out again what the forward pass gave the batch norm: both products. */
template <typename T, int count>
__device__ void convolve_again(float (&sums)[2][count], const Pipeline &pipeline, int warp) {
    for (auto &own : sums) pin(own);
    pipeline.ring.landed().wait(pipeline.ring.parity);
    mma_begin();
    for (int product = 0; product < 2; product++) {
        uint32_t w = tile_descriptor(pipeline.filter + (warp / 4 * 2 + product) * SQUARE_BYTES);
        uint32_t x = tile_descriptor(pipeline.ring.tile() + WIDE_BYTES);
#pragma unroll
        for (int k = 0; k < NARROW * sizeof(T) / 32; k++)
            mma<T, false, false>(sums[product], w + k / 4 * (WIDE_BYTES / 16) + k % 4 * 2,
                                 x + k / 4 * (Pass<T>::side * RN_ROW_BYTES / 16) + k % 4 * 2);
    }
    mma_commit();
    mma_wait<0>();
    for (auto &own : sums) pin(own);
}

} // namespace widening
