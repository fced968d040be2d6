/* widening_backward.cu in tf32, where wgmma transposes nothing.
 *
 * Each of eight warps turns one square of dy into the wide gradient, in place. It does so in the order in which
 * mma.sync takes that square transposed, and so adds its part of the filter's gradient straight from its registers.
 *
 * A warpgroup works out the data gradient's transpose: its A is the whole filter, which stays in registers, and its B
 * the wide gradient as it lies. */
#pragma once

#include "model/cuda/sm90/warp_mma.cuh"
#include "model/cuda/sm90/widening/pass.cuh"

namespace widening::tf32 {

enum { SIDE = 32, STAGES = 3, THREADS = 512, SHARED_BYTES = RN_TILE_HEADER_BYTES + STAGES * STAGE_BYTES };

/* Which pack of a square's row a quad of lanes takes. Neighbouring quads then use different banks. */
inline __device__ int pack_of(int quad) { return quad % 2 * 4 + quad / 2; }

/* Pixels beyond the last come as zeros. Their gradient is not 0, but it meets an x that is. */
inline __device__ void find_filter_gradient(const Pass<float> &pass, char *shared, Ring ring, int warp) {
    const int lane = threadIdx.x % 32, pack = pack_of(lane / 4);
    pdl_wait_and_trigger();
    float3 factors[4];
    for (int j = 0; j < 4; j++)
        factors[j] = pass.norm.coefficients_from_results(warp * SIDE + 4 * pack + j, WIDE, pass.pixels);
    float sums[2][NARROW / 8][4] = {};
#pragma unroll 1
    for (int tile = blockIdx.z; tile < pass.tiles; tile += gridDim.z, ring.advance()) {
        /* This thread's pack of one of its pixels, of which every two are one step of the reduction. */
        auto at = [&](int offset, int i) -> Pack<float> & {
            int row = 4 * i + lane % 4, place = row * RN_ROW_BYTES + (pack ^ row % 8) * sizeof(Pack<float>);
            return *reinterpret_cast<Pack<float> *>(shared + RN_TILE_HEADER_BYTES + ring.stage * STAGE_BYTES + offset +
                                                    place);
        };
        ring.landed().wait(ring.parity);
#pragma unroll
        for (int step = 0; step < SIDE / 8; step++) {
            Pack<float> wide[2];
            for (int i = 0; i < 2; i++) {
                Pack<float> &own = at(warp * FLOAT_SQUARE_BYTES, 2 * step + i);
                Pack<float> dy = own, x = at(WIDE_BYTES + warp * FLOAT_SQUARE_BYTES, 2 * step + i);
                float values[4];
                for (int j = 0; j < 4; j++) values[j] = rounded(Backward<float>::slope(dy[j], x[j], factors[j]));
                own = wide[i] = Pack<float>::of(values);
            }
            if (step == SIDE / 8 - 1) {
                fence_async_proxy();
                __syncwarp(); /* one lane arrives for the whole warp */
                ring.full().arrive_if(lane == 0);
            }
#pragma unroll
            for (int square = 0; square < NARROW / SIDE; square++) {
                Pack<float> x[2];
                for (int i = 0; i < 2; i++) x[i] = at(2 * WIDE_BYTES + square * FLOAT_SQUARE_BYTES, 2 * step + i);
#pragma unroll
                for (int j = 0; j < 4; j++)
                    for (int m = 0; m < 4; m += 2)
                        mma_sync<float>(sums[m / 2][4 * square + j],
                                        {wide[0].word(m), wide[0].word(m + 1), wide[1].word(m), wide[1].word(m + 1)},
                                        {x[0].word(j), x[1].word(j)});
            }
        }
        ring.empty().arrive_if(lane == 0);
    }
    /* A thread has its pack's four filters, and of each square of x the packs of two quads. */
    float *first = pass.slices + (blockIdx.z * WIDE + warp * SIDE + 4 * pack) * NARROW;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        int filter = i / 4, square = i / 2 % 2, item = filter % 2 * 2 + i % 2;
        const auto *own = sums[filter / 2] + 4 * square;
        *reinterpret_cast<float4 *>(first + filter * NARROW + square * SIDE + 4 * pack_of(lane % 4 * 2 + i % 2)) = {
            own[0][item], own[1][item], own[2][item], own[3][item]};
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
    Ring ring = set_up_ring(shared, RN_TILE_HEADER_BYTES, STAGES, warp);
    if (warp < DATA_WARPS) {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 216;");
        find_data_gradient(pass, ring);
    } else if (warp < DATA_WARPS + FILTER_WARPS) {
        find_filter_gradient(pass, shared, ring, warp - DATA_WARPS);
    } else {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (warp == DATA_WARPS + FILTER_WARPS) produce(pass, ring);
    }
}

} // namespace widening::tf32
