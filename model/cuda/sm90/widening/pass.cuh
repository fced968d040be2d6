/* What the kernels of widening_backward.cu share: their arguments, and the producer warp.
 *
 * A tile has as many pixels as a row has channels. A stage holds its squares of the batch norm's dy, then those of the
 * batch norm's x, then those of the convolution's x. */
#pragma once

#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/sm90/gemm.cuh"

extern "C" {
#include "model/cuda/sm90/lower.h"
}

namespace widening {

enum { NARROW = RN_NARROW_CHANNELS, WIDE = RN_WIDE_CHANNELS, DATA_WARPS = 4, FILTER_WARPS = 8 };
enum { WIDE_BYTES = WIDE * RN_ROW_BYTES, STAGE_BYTES = 2 * WIDE_BYTES + NARROW * RN_ROW_BYTES };

template <typename T> struct Pass {
    static constexpr int side = RN_ROW_BYTES / sizeof(T);
    CUtensorMap dy, norm_x, x, w;
    const T *filter;
    Backward<T> norm; /* with its sums already in dw and db */
    Rows pixels;
    int tiles;
    Output<T> out;
    float *slices;
};

/* A stage has landed once TMA is done, and is full once the filter warps have turned dy into the wide gradient. */
inline __device__ Ring set_up_ring(char *shared, int offset, int stages, int warp) {
    Header &header = *reinterpret_cast<Header *>(shared);
    if (warp < stages && elected()) {
        set_up_stage(header, 1, warp, FILTER_WARPS, DATA_WARPS + FILTER_WARPS);
        Barrier{shared_address(&header.landed[warp])}.init(1);
        fence_barrier_init();
    }
    __syncthreads(); /* the barriers are set up before any warp uses one */
    return {shared_address(shared) + offset, STAGE_BYTES, shared_address(header.full[1]), stages, true};
}

template <typename T> __device__ void produce(const Pass<T> &pass, Ring ring) {
    constexpr int side = Pass<T>::side;
    if (elected())
        for (const CUtensorMap *map : {&pass.dy, &pass.norm_x, &pass.x}) prefetch_map(*map);
    pdl_wait();
    /* From the last pixels back: those of dy were written last, and are the likeliest to be in the cache still. */
#pragma unroll 1
    for (int tile = pass.tiles - 1 - blockIdx.z; tile >= 0; tile -= gridDim.z)
        ring.fill(STAGE_BYTES, [&](uint32_t to, Barrier landed) {
#pragma unroll 1
            for (int channel = 0; channel < WIDE; channel += side, to += side * RN_ROW_BYTES) {
                tma_load_box(to, landed, pass.dy, channel, 0, tile * side, cache_policy(false));
                tma_load_box(to + WIDE_BYTES, landed, pass.norm_x, channel, 0, tile * side, cache_policy(true));
                if (channel < NARROW)
                    tma_load_box(to + 2 * WIDE_BYTES, landed, pass.x, channel, 0, tile * side, cache_policy(true));
            }
        });
}

} // namespace widening
