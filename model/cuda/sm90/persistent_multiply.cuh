/* The persistent kernel's arithmetic. Tiles have 16 to 128 pixels and as few as 8 filters, too small for wgmma, so
 * warps use mma.sync and split the reduction among them. Each takes its filters into registers before the patch comes.
 */
#pragma once

#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/warp_mma.cuh"

extern "C" {
#include "model/cuda/persistent/pass.h"
}

/* In every pass all threads meet at each of these once. */
enum { OPERANDS_READY = 1, PATCH_USED };

inline __device__ void meet(int barrier) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(2 * RN_PASS_THREADS) : "memory");
}
inline __device__ void arrive(int barrier) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "n"(2 * RN_PASS_THREADS) : "memory");
}

/* A block's place in its program. */
struct Cursor {
    char *shared;
    const rn_pass *pass;
    int index;

    __device__ void advance() {
        pass++;
        index++;
    }
    __device__ uint32_t address(int offset) const { return shared_address(shared) + offset; }
    __device__ Barrier landed() const { return {address(RN_ZERO_BYTES + 8 * index)}; }
};

inline __device__ int row_of(int pixel, const rn_rectangle &area) {
    return unsigned(pixel * area.reciprocal) >> RN_RECIPROCAL_BITS;
}

template <typename T> __device__ float2 unpack(uint32_t word) {
    Pack<T> pack = {{word}};
    return {pack[0], pack[1]};
}

/* Taps of a 3x3, a bit each. */
enum { TOP_TAPS = 0007, BOTTOM_TAPS = 0700, LEFT_TAPS = 0111, RIGHT_TAPS = 0444 };

/* Short of all nine, the number of slices is a power of two. Fewer tests make longer runs without a branch. */
inline __device__ bool is_past(int slice, int slices) { return slice && !(slice & (slice - 1)) && slice == slices; }

/* A warp's filters for one pass. All shapes share one array, as each keeps what it does not overwrite. */
using Filters = uint2[RN_PASS_SLICES][RN_SLICE_FRAGMENTS];

/* One warp's work on one layer: `rows` fragments of pixels by `columns` fragments of filters. */
template <typename T, int rows, int columns> struct Share {
    static constexpr int slice_steps = RN_SLICE_FRAGMENTS / columns, steps = RN_PASS_SLICES * slice_steps;
    static constexpr int lead = 4 / rows; /* steps by which the loads of pixels run ahead */

    int lane = threadIdx.x % 32, split, first_filter, first_pixel;
    float sums[rows][columns][4] = {};
    uint32_t windows[rows], taps[rows]; /* this lane's pixels: their addresses, and which slices are no padding */

    __device__ explicit Share(const rn_shares &shares) {
        int warp = threadIdx.x / 32, others = warp >> shares.splits_log2;
        split = warp & ((1 << shares.splits_log2) - 1);
        first_filter = (others & ((1 << shares.columns_log2) - 1)) * 8 * columns;
        first_pixel = (others >> shares.columns_log2) * 16 * rows;
    }

    __device__ void find_windows(const Cursor &at) {
        const rn_patch &patch = at.pass->patch;
        const rn_rectangle &tile = at.pass->tile.area;
#pragma unroll
        for (int i = 0; i < rows; i++) {
            int pixel = first_pixel + 16 * i + lane % 16, row = row_of(pixel, tile);
            int y = row << patch.halved, x = (pixel - row * tile.columns) << patch.halved;
            int packs = (x << patch.packs_log2) + pixel + 2 * slice_steps * split + lane / 16;
            windows[i] = at.address(patch.origin + y * patch.row_pitch + 16 * packs);
            taps[i] = pixel < tile.pixels ? (1 << at.pass->shares.slices) - 1 : 0;
            if (y < patch.top) taps[i] &= ~TOP_TAPS;
            if (y > patch.last_row) taps[i] &= ~BOTTOM_TAPS;
            if (x < patch.left) taps[i] &= ~LEFT_TAPS;
            if (x > patch.last_column) taps[i] &= ~RIGHT_TAPS;
        }
    }

    /* A box is [run of 64 channels][filter][128 bytes, swizzled], and a 3x3's taps follow one another like channels. */
    __device__ void load_filters(Filters &filters, const Cursor &at) {
        const rn_shares shares = at.pass->shares;
        const uint32_t box = at.address(at.pass->box.at);
        uint32_t places[2];
#pragma unroll
        for (int pair = 0; pair < 2; pair++) {
            int fragment = 2 * pair + lane / 16, filter = first_filter + fragment % columns * 8 + lane % 8;
            int byte = (split * slice_steps + fragment / columns) * 32 + lane / 8 % 2 * 16;
            places[pair] = ((byte & ~127) << at.pass->tile.filters_log2 | 128 * filter | (byte & 127)) ^ lane % 8 * 16;
        }
        at.landed().wait(0);
#pragma unroll
        for (int slice = 0; slice < RN_PASS_SLICES; slice++) {
            if (is_past(slice, shares.slices)) break;
            uint32_t offset = 0;
#pragma unroll
            for (int bit = 0; bit < 4; bit++) offset ^= slice >> bit & 1 ? shares.slice_bits[bit] : 0;
#pragma unroll
            for (int pair = 0; pair < 2; pair++) {
                uint4 words = load_fragment(box + (places[pair] ^ offset));
                filters[slice][2 * pair] = {words.x, words.y};
                filters[slice][2 * pair + 1] = {words.z, words.w};
            }
        }
    }

    __device__ void add_biases(const Cursor &at) {
        const rn_box &box = at.pass->box;
        if (split || !box.bias_bytes) return;
        const uint32_t *biases = reinterpret_cast<const uint32_t *>(at.shared + box.at + box.bytes) + first_filter / 2;
#pragma unroll
        for (int j = 0; j < columns; j++) {
            float2 bias = unpack<T>(biases[4 * j + lane % 4]);
#pragma unroll
            for (int i = 0; i < 4 * rows; i++) sums[i / 4][j][i % 4] += i % 2 ? bias.y : bias.x;
        }
    }

    __device__ void multiply(const Filters &filters, const Cursor &at) {
        const rn_shares &shares = at.pass->shares;
        const int slices = shares.slices;
        const int down[] = {0, shares.down[0], shares.down[1]}, across[] = {0, shares.across[0], shares.across[1]};
        const uint32_t zeros = at.address(0);
        uint4 pixels[lead + 1][rows];
        auto load = [&](int step) {
            int slice = step / slice_steps;
#pragma unroll
            for (int i = 0; i < rows; i++) {
                uint32_t address = windows[i] + down[slice / 3] + across[slice % 3];
                /* Padding is read from the zeros, in the bank that the pixel would have had. */
                if (!(taps[i] >> slice & 1)) address = zeros | (address & 127);
                pixels[step % (lead + 1)][i] = load_fragment(address + 32 * (step % slice_steps));
            }
        };
        meet(OPERANDS_READY);
#pragma unroll
        for (int step = 0; step < lead; step++) load(step);
#pragma unroll
        for (int step = 0; step < steps; step++) {
            if (step % slice_steps == 0 && is_past(step / slice_steps, slices)) break;
            if (step + lead < steps) load(step + lead);
#pragma unroll
            for (int i = 0; i < rows * columns; i++)
                mma_sync<T>(sums[i / columns][i % columns], pixels[step % (lead + 1)][i / columns],
                            filters[step / slice_steps][step % slice_steps * columns + i % columns]);
        }
    }

    __device__ void run(Filters &filters, Cursor &at) {
        for (bool last = false; !last; at.advance()) {
            const rn_shares &shares = at.pass->shares;
            const int plane_pitch = shares.plane_pitch;
            char *own = at.shared + shares.sums_at + split * shares.split_pitch + first_filter / 8 * plane_pitch +
                        32 * first_pixel + 8 * lane;
            last = at.pass->tile.ending;
            find_windows(at);
            load_filters(filters, at);
            add_biases(at);
            multiply(filters, at);
#pragma unroll
            for (int i = 0; i < 2 * rows * columns && last; i++) {
                int eight = i / columns, column = i % columns;
                const float *pair = &sums[eight / 2][column][eight % 2 * 2];
                *reinterpret_cast<float2 *>(own + column * plane_pitch + 8 * 32 * eight) = {pair[0], pair[1]};
            }
            arrive(PATCH_USED);
        }
    }
};

/* The average pool. A warp takes every eighth pixel, and a lane two channels. */
template <typename T> __device__ void average(Cursor &at) {
    const rn_shares &shares = at.pass->shares;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, pixels = shares.pooled;
    const uint32_t *words = reinterpret_cast<const uint32_t *>(at.shared + at.pass->patch.origin) + lane;
    char *own = at.shared + shares.sums_at + warp * shares.split_pitch + lane / 4 * shares.plane_pitch + lane % 4 * 8;
    const float share = 1.0f / pixels;
    float2 sums = {};
    meet(OPERANDS_READY);
#pragma unroll 4
    for (int pixel = warp; pixel < pixels; pixel += RN_PASS_WARPS) {
        float2 pair = unpack<T>(words[pixel * (RN_POOLED_CHANNELS / 2 + 4)]);
        sums = {sums.x + share * pair.x, sums.y + share * pair.y};
    }
    *reinterpret_cast<float2 *>(own) = sums;
    arrive(PATCH_USED);
    at.advance();
}

template <typename T> __device__ void multiply_all(Cursor at) {
    Filters filters = {};
    for (;;) {
        switch (at.pass->kind) {
#define RUN_SHAPE(rows, columns)                                                                                       \
    case RN_WARP_SHAPE(rows, columns): Share<T, rows, columns>(at.pass->shares).run(filters, at); break;
            RN_WARP_SHAPES(RUN_SHAPE)
        case RN_PASS_POOL: average<T>(at); break;
        default: return;
        }
    }
}
