/* widening_backward.cu in tf32, where wgmma transposes nothing.
 *
 * Eight warps turn dy into the wide gradient, in place. They hold it as mma.sync takes its transpose, and so add their
 * parts of the filter's gradient straight from their registers.
 *
 * A warpgroup works out the data gradient's transpose: its A is the whole filter, which stays in registers, and its B
 * the wide gradient as it lies. */
#pragma once

#include "model/cuda/sm90/warp_mma.cuh"
#include "model/cuda/sm90/widening/pass.cuh"

namespace widening::tf32 {

enum { SIDE = 32, SHARED_BYTES = Pass<float>::stages_end };

/* Pixels beyond the last come as zeros. Their gradient is not 0, but it meets an x that is. */
inline __device__ void find_filter_gradient(const Pass<float> &pass, char *shared, Pipeline pipeline, int warp) {
    Ring &ring = pipeline.ring;
    const int lane = threadIdx.x % 32, channel = wide_channel(warp, 0, 0);
    /* Of each 8 pixels a thread has two neighbours: of dy its own channels, and of each square of x its quad's pack. */
    const int row = lane % 4 * 2,
              first_dy = channel / SIDE * FLOAT_SQUARE_BYTES + row * RN_ROW_BYTES + (channel % SIDE * 4 ^ 16 * row);
    const int first_x = WIDE_BYTES + row * RN_ROW_BYTES + (lane / 4 ^ row) * 16;
    pdl_wait_and_trigger();
    float3 factors[2][2];
    load_factors(factors, pass, warp);
    float sums[2][NARROW / 8][4] = {};
    pipeline.filter_landed.wait(0);
#pragma unroll 1
    for (int tile = blockIdx.z; tile < pass.tiles; tile += gridDim.z, ring.advance()) {
        float convolved[2][SIDE / 2] = {};
        convolve_again<float>(convolved, pipeline, warp);
        char *stage = shared + pass.stages_offset + ring.stage * STAGE_BYTES;
        constexpr int next_pixel = RN_ROW_BYTES ^ 16; /* under the swizzle */
#pragma unroll
        for (int product = 0; product < 2; product++) {
            auto own = [&](int i) -> float & {
                int place = (first_dy ^ i % 2 * next_pixel ^ i / 2 % 2 * 32) + i / 4 * 8 * RN_ROW_BYTES;
                return *reinterpret_cast<float *>(stage + 2 * product * FLOAT_SQUARE_BYTES + place);
            };
            float(&wide)[SIDE / 2] = convolved[product];
            for (int i = 0; i < SIDE / 2; i++)
                wide[i] = rounded(Backward<float>::slope(own(i), wide[i], factors[product][i / 2 % 2]));
            for (int i = 0; i < SIDE / 2; i++) own(i) = wide[i];
        }
        fence_async_proxy();
        __syncwarp(); /* one lane arrives for the whole warp */
        ring.full().arrive_if(lane == 0);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            int step = i / 2, square = i % 2;
            Pack<float> x[2];
            for (int j = 0; j < 2; j++)
                x[j] = *reinterpret_cast<Pack<float> *>(stage + (first_x ^ j * next_pixel) +
                                                        square * FLOAT_SQUARE_BYTES + step * 8 * RN_ROW_BYTES);
#pragma unroll
            for (int j = 0; j < 8; j++) {
                const float *wide = convolved[j % 2] + 4 * step;
                mma_sync<float>(sums[j % 2][4 * square + j / 2],
                                Pack<float>::of({wide[0], wide[2], wide[1], wide[3]}).bits,
                                {x[0].word(j / 2), x[1].word(j / 2)});
            }
        }
        ring.empty().arrive_if(lane == 0);
    }
    /* Of each square of x, a thread has the packs of two quads. */
    float *first = pass.slices + (blockIdx.z * WIDE + channel) * NARROW + 4 * row;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        int product = i / 8, square = i / 4 % 2, item = i % 4;
        const auto *own = sums[product] + 4 * square;
        *reinterpret_cast<float4 *>(first + (64 * product + item / 2 * 8) * NARROW + square * SIDE +
                                    item % 2 * 4) = {own[0][item], own[1][item], own[2][item], own[3][item]};
    }
}

/* A thread's two rows of A are neighbouring channels, so that it ends with those of eight pixels. */
inline __device__ void find_data_gradient(const Pass<float> &pass, Ring ring) {
    const int quarter = threadIdx.x % 4, channel = threadIdx.x / 4 * 2;
    const Output<float> &out = pass.out;
    uint32_t a[WIDE / 8][4];
#pragma unroll
    for (int i = 0; i < WIDE / 4; i++) {
        float2 two = *reinterpret_cast<const float2 *>(pass.filter + (4 * i + quarter) * NARROW + channel);
        a[i / 2][i % 2 * 2] = __float_as_uint(rounded(two.x));
        a[i / 2][i % 2 * 2 + 1] = __float_as_uint(rounded(two.y));
    }
    pdl_wait_and_trigger();
    float2 totals[2] = {};
#pragma unroll 1
    for (int tile = pass.tiles - 1 - blockIdx.z; tile >= 0; tile -= gridDim.z, ring.advance()) {
        const int first_pixel = tile * SIDE + 2 * quarter, first = (first_pixel * NARROW + channel) / 2;
        auto exists = [&](int i) { return i / 2 * 8 + i % 2 < pass.pixels.count - first_pixel; };
        auto offset = [](int i) { return (i / 2 * 8 + i % 2) * (NARROW / 2); };
        float2 x[8] = {};
        unsigned masks[8];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            if (out.x && exists(i)) x[i] = (reinterpret_cast<const float2 *>(out.x) + first)[offset(i)];
            masks[i] = !exists(i) ? 0 : out.mask ? (out.mask + first / 4)[offset(i) / 4] : 0xff;
        }
        float sums[SIDE / 2] = {};
        const uint32_t wide = tile_descriptor(ring.tile());
        pin(sums);
        ring.full().wait(ring.parity);
        mma_begin();
#pragma unroll
        for (int k = 0; k < WIDE / 8; k++)
            mma_from_registers<float>(sums, a[k], wide + k / 4 * (FLOAT_SQUARE_BYTES / 16) + k % 4 * 2);
        mma_commit();
        mma_wait<0>();
        pin(sums);
        ring.empty().arrive_if(threadIdx.x % 32 == 0);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const float *own = sums + i / 2 * 4 + i % 2;
            if (exists(i)) (reinterpret_cast<float2 *>(out.data) + first)[offset(i)] = {own[0], own[2]};
            for (int j = 0; j < 2; j++) {
                float passed = masks[i] >> channel % 8 & 1 << j ? own[2 * j] : 0;
                totals[j] = {totals[j].x + passed, totals[j].y + passed * (j ? x[i].y : x[i].x)};
            }
        }
    }
    if (out.partial_sums) write_quad_sums(out.partial_sums + blockIdx.z * NARROW + channel, totals);
}

static __global__ void __launch_bounds__(THREADS, 1) backward(const __grid_constant__ Pass<float> pass) {
    extern __shared__ __align__(1024) char shared[];
    int warp = uniform(threadIdx.x / 32);
    Pipeline pipeline = set_up_pipeline<float>(shared, warp);
    if (warp < DATA_WARPS) {
        raise_registers<200>();
        find_data_gradient(pass, pipeline.ring);
    } else if (warp < DATA_WARPS + FILTER_WARPS) {
        raise_registers<144>();
        find_filter_gradient(pass, shared, pipeline, warp - DATA_WARPS);
    } else {
        lower_registers<24>();
        if (warp == DATA_WARPS + FILTER_WARPS) produce(pass, pipeline);
    }
}

} // namespace widening::tf32
