/* widening_backward.cu in 16-bit types, whose operands wgmma can transpose. Two warpgroups turn dy into the wide
 * gradient in place, and add their halves of the filter's gradient. A third multiplies by the filter, and ends as any
 * data gradient does. */
#pragma once

#include "model/cuda/sm90/widening/pass.cuh"

namespace widening::sixteen_bits {

enum { SIDE = 64, SQUARES = WIDE / SIDE };
enum {
    STAGING_OFFSET = Pass<half>::stages_end,
    SHARED_BYTES = STAGING_OFFSET + SIDE * (SIDE + RN_STAGING_PAD) * sizeof(float)
};

/* Turns a warp's 16 channels of dy into the wide gradient, in place and in `wide`. */
template <typename T>
__device__ void apply_norm(Pack<T> (&wide)[4], const float (&convolved)[SIDE / 2], uint32_t first,
                           const float3 (&factors)[2]) {
    for (int k = 0; k < 4; k++) wide[k] = {load_transposed_fragment(first + 16 * k * RN_ROW_BYTES)};
#pragma unroll
    for (int k = 0; k < 4; k++) {
        Pack<T> x = Pack<T>::of(reinterpret_cast<const float(&)[8]>(convolved[8 * k])); /* as it was stored */
        float values[8];
        for (int i = 0; i < 8; i++) values[i] = Backward<T>::slope(wide[k][i], x[i], factors[i / 2 % 2]);
        wide[k] = Pack<T>::of(values);
        store_transposed_fragment(first + 16 * k * RN_ROW_BYTES, wide[k].bits);
    }
}

/* Pixels beyond the last come as zeros. Their gradient is not 0, but it meets an x that is. */
template <typename T> __device__ void find_filter_gradient(const Pass<T> &pass, Pipeline pipeline, int warp) {
    Ring &ring = pipeline.ring;
    const int lane = threadIdx.x % 32, pack = warp % 4 * 2 + lane / 8 % 2;
    const int place = warp / 4 * 2 * SQUARE_BYTES + (lane / 16 * 8 + lane % 8) * RN_ROW_BYTES + (pack ^ lane % 8) * 16;
    pdl_wait_and_trigger();
    float3 factors[2][2];
    load_factors(factors, pass, warp);
    float sums[2][SIDE / 2] = {};
    pipeline.filter_landed.wait(0);
#pragma unroll 1
    for (int tile = blockIdx.z; tile < pass.tiles; tile += gridDim.z, ring.advance()) {
        float convolved[2][SIDE / 2] = {};
        convolve_again<T>(convolved, pipeline, warp);
        Pack<T> wide[2][4];
#pragma unroll
        for (int i = 0; i < 2; i++)
            apply_norm(wide[i], convolved[i], ring.tile() + place + i * SQUARE_BYTES, factors[i]);
        fence_async_proxy();
        __syncwarp(); /* one lane arrives for the whole warp */
        ring.full().arrive_if(lane == 0);
        const uint32_t x = tile_descriptor(ring.tile() + WIDE_BYTES);
        for (auto &own : sums) pin(own);
        mma_begin();
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const Pack<T> &a = wide[i / 4][i % 4]; /* 16 rows of x each, in units of 16 bytes */
            mma_from_registers<T, RN_ROW_BYTES, true>(sums[i / 4], {a.word(0), a.word(1), a.word(2), a.word(3)},
                                                      x + i % 4 * RN_ROW_BYTES);
        }
        mma_commit();
        mma_wait<0>();
        for (auto &own : sums) pin(own);
        ring.empty().arrive_if(lane == 0);
    }
    /* A thread has pairs of channels in two filters of each square, and a quad's pairs fill a sector. */
    float *first = pass.slices + (blockIdx.z * WIDE + wide_channel(warp, 0, 0)) * SIDE + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2; i++)
#pragma unroll
        for (int j = 0; j < SIDE / 2; j += 2)
            *reinterpret_cast<float2 *>(first + (i * SIDE + j / 2 % 2 * 8) * SIDE + j / 4 * 8) = {sums[i][j],
                                                                                                  sums[i][j + 1]};
}

template <typename T>
__device__ void find_data_gradient(const Pass<T> &pass, char *shared, Pipeline pipeline, int warp) {
    Ring &ring = pipeline.ring;
    using Writer = Epilogue<T, SIDE, SUMMED_GRADIENT>;
    Writer writer = {
        pass.out, reinterpret_cast<float *>(shared + STAGING_OFFSET) + warp * Writer::staging_floats, {}, 1, 16};
    uint32_t filter = tile_descriptor(pipeline.filter);
    pdl_wait_and_trigger();
    pipeline.filter_landed.wait(0);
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

template <typename T> __global__ void __launch_bounds__(THREADS, 1) backward(const __grid_constant__ Pass<T> pass) {
    extern __shared__ __align__(1024) char shared[];
    int warp = uniform(threadIdx.x / 32);
    Pipeline pipeline = set_up_pipeline<T>(shared, warp);
    if (warp < DATA_WARPS) {
        find_data_gradient(pass, shared, pipeline, warp);
    } else if (warp < DATA_WARPS + FILTER_WARPS) {
        raise_registers<176>();
        find_filter_gradient(pass, pipeline, warp - DATA_WARPS);
    } else {
        lower_registers<32>();
        if (warp == DATA_WARPS + FILTER_WARPS) produce(pass, pipeline);
    }
}

} // namespace widening::sixteen_bits
