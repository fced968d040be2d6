/* widening_backward.cu in 16-bit types, whose operands wgmma can transpose. Two warpgroups turn dy into the wide
 * gradient in place, and add their halves of the filter's gradient. A third multiplies by the filter, and ends as any
 * data gradient does. */
#pragma once

#include "model/cuda/sm90/widening/pass.cuh"

namespace widening::sixteen_bits {

enum { SIDE = 64, SQUARES = WIDE / SIDE, STAGES = 2, THREADS = 32 * (DATA_WARPS + FILTER_WARPS + 1) };

/* Shared memory: the header, the filter, the stages, the epilogue's staging. */
enum {
    FILTER_OFFSET = RN_TILE_HEADER_BYTES,
    STAGES_OFFSET = FILTER_OFFSET + WIDE_BYTES,
    STAGING_OFFSET = STAGES_OFFSET + STAGES * STAGE_BYTES,
    SHARED_BYTES = STAGING_OFFSET + SIDE * (SIDE + RN_STAGING_PAD) * sizeof(float),
};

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
    Barrier filter_landed = {shared_address(reinterpret_cast<Header *>(shared)->full[0])};
    int warp = uniform(threadIdx.x / 32);
    if (warp == DATA_WARPS + FILTER_WARPS && elected()) {
        filter_landed.init(1);
        fence_barrier_init();
        filter_landed.arrive_expecting(WIDE_BYTES);
        for (int i = 0; i < SQUARES; i++)
            tma_load_box(shared_address(shared) + FILTER_OFFSET + i * SQUARE_BYTES, filter_landed, pass.w, 0, 0,
                         i * SIDE, cache_policy(false));
    }
    Ring ring = set_up_ring(shared, STAGES_OFFSET, STAGES, warp);
    if (warp < DATA_WARPS) {
        find_data_gradient(pass, shared, ring, filter_landed, warp);
    } else if (warp < DATA_WARPS + FILTER_WARPS) {
        find_filter_gradient(pass, shared, ring, warp - DATA_WARPS);
    } else {
        produce(pass, ring);
    }
}

} // namespace widening::sixteen_bits
