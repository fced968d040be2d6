/* How activations pass between the persistent kernel's blocks, with no barrier, flag or fence.
 *
 * Each layer's output has a mailbox of its own, which every launch writes once and in full. A ReLU leaves sign bits
 * spare, so the top bit of each 8-byte word is a tag that changes with every launch, whatever the data. A reader
 * repeats its loads until they carry the tag. Such a word is written and read in one piece, and says nothing about any
 * other. */
#pragma once

#include "model/cuda/sm90/persistent_multiply.cuh"

constexpr uint32_t TAG_BIT = 1u << 31;

/* All blocks are resident, so a word that has not come after seconds never will. An error is better than a hang. */
struct Patience {
    int polls = 0;

    __device__ void spend() {
        if (++polls == 1 << 23) __trap();
    }
};

/* The functions that end in _if take no branch: they do nothing if `wanted` is 0. */
inline __device__ void read_word_if(uint64_t &word, uint32_t wanted, const char *address) {
    asm volatile("{\n.reg .pred go;\nsetp.ne.u32 go, %2, 0;\n@go ld.relaxed.gpu.global.b64 %0, [%1];\n}"
                 : "+l"(word)
                 : "l"(address), "r"(wanted)
                 : "memory");
}

/* Reads pack `index` from `packs` on, if `wanted` has that bit. */
inline __device__ void read_pack_if(ulonglong2 &words, uint32_t wanted, uint32_t bit, const char *packs,
                                    uint32_t index) {
    asm volatile("{\n.reg .pred go;\n.reg .b32 own;\n.reg .b64 address;\n"
                 "and.b32 own, %2, %3;\nsetp.ne.u32 go, own, 0;\nmad.wide.u32 address, %5, 16, %4;\n"
                 "@go ld.relaxed.gpu.global.v2.b64 {%0, %1}, [address];\n}"
                 : "+l"(words.x), "+l"(words.y)
                 : "r"(wanted), "r"(bit), "l"(packs), "r"(index)
                 : "memory");
}

inline __device__ uint2 halves_of(uint64_t word) { return {uint32_t(word), uint32_t(word >> 32)}; }

inline __device__ void write_word_if(uint32_t wanted, char *address, uint2 word) {
    asm volatile("{\n.reg .pred go;\n.reg .b64 word;\nsetp.ne.u32 go, %3, 0;\nmov.b64 word, {%1, %2};\n"
                 "@go st.relaxed.gpu.global.b64 [%0], word;\n}" ::"l"(address),
                 "r"(word.x), "r"(word.y), "r"(wanted)
                 : "memory");
}

inline __device__ void write_pack(void *address, uint4 words, uint32_t tag) {
    uint64_t low = words.x | uint64_t((words.y & ~TAG_BIT) | tag) << 32;
    uint64_t high = words.z | uint64_t((words.w & ~TAG_BIT) | tag) << 32;
    asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1, %2};" ::"l"(address), "l"(low), "l"(high) : "memory");
}

inline __device__ void store_shared_if(uint32_t wanted, uint32_t bit, uint32_t address, uint4 words) {
    asm volatile("{\n.reg .pred go;\n.reg .b32 own;\nand.b32 own, %5, %6;\nsetp.ne.u32 go, own, 0;\n"
                 "@go st.shared.v4.b32 [%0], {%1, %2, %3, %4};\n}" ::"r"(address),
                 "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(wanted), "r"(bit)
                 : "memory");
}

inline __device__ uint32_t offset_of(int pixel, const rn_rectangle &area) {
    return pixel * area.pixel_pitch + row_of(pixel, area) * area.row_gap;
}

/* One thread's part in copying a patch into shared memory, without its tags. */
struct Gatherer {
    const char *source;
    uint32_t place, missing; /* a bit for each load */
    uint32_t moves[RN_PASS_LOADS / 2];
    uint32_t loads;
    static_assert(offsetof(rn_pass, gather.from) % 16 == 0 && offsetof(rn_pass, gather.to) % 16 == 0);

    __device__ Gatherer(const rn_pass &pass, int thread) {
        const rn_gather &gather = pass.gather;
        const rn_patch &patch = pass.patch;
        const int pack = thread & ((1 << patch.packs_log2) - 1), pixel = thread >> patch.packs_log2;
        const int row = row_of(pixel, gather.area), column = pixel - row * gather.area.columns;
        const int y = row + patch.top, x = column + patch.left;
        const int skew = (y >> patch.halved) * pass.tile.area.columns + (x >> patch.halved);
        source = gather.source + (offset_of(pixel, gather.area) + 16 * pack);
        place = patch.origin + y * patch.row_pitch + 16 * ((x << patch.packs_log2) + skew + pack);
        missing = pixel < gather.area.pixels ? gather.loads : 0;
        if (row >= gather.edge_rows) missing &= ~gather.lower_loads;
        if (column >= gather.edge_columns) missing &= ~gather.right_loads;
        memcpy(moves, __builtin_assume_aligned(gather.from, 16), sizeof moves);
        loads = gather.loads;
    }

    /* Stores what has its tag, and asks again for the rest. If the patch before is `in_use`, that is waited for with
     * the loads under way. */
    template <int count> __device__ void copy(const Cursor &at, uint32_t tag, bool in_use) {
        const rn_gather &gather = at.pass->gather;
        ulonglong2 packs[count] = {};
#pragma unroll 1
        for (Patience patience;; patience.spend()) {
            asm volatile("" : "+l"(source), "+r"(place)); /* addresses that were kept would not fit in registers */
#pragma unroll
            for (int i = 0; i < count; i++)
                read_pack_if(packs[i], missing, 1 << i, source, __byte_perm(moves[i / 2], 0, i % 2 ? 0x4432 : 0x4410));
            if (in_use) meet(PATCH_USED);
            in_use = false;
            const uint32_t asked = missing;
            uint32_t moves_here[count / 2];
            memcpy(moves_here, __builtin_assume_aligned(gather.to, 8), sizeof moves_here);
#pragma unroll
            for (int i = 0; i < count; i++) {
                uint2 low = halves_of(packs[i].x), high = halves_of(packs[i].y);
                uint4 plain = {low.x, low.y ^ tag, high.x, high.y ^ tag};
                uint32_t move = __byte_perm(moves_here[i / 2], 0, i % 2 ? 0x4432 : 0x4410);
                store_shared_if(asked, 1 << i, at.address(place) + 16 * move, plain);
                if (!((plain.y | plain.w) & TAG_BIT)) missing &= ~(1 << i);
                packs[i] = {plain.x | uint64_t(plain.y) << 32, plain.z | uint64_t(plain.w) << 32}; /* in place */
            }
            if (!__any_sync(~0u, missing)) return;
        }
    }
};

/* The ReLU of two values, rounded and packed. A NaN stays one. */
template <typename T> __device__ uint32_t rectified(float low, float high) {
    uint32_t pair;
    if constexpr (std::is_same_v<T, bf16>) asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    if constexpr (std::is_same_v<T, half>) asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

/* Which words of a tile a thread writes. */
struct Words {
    int word;
    int pixels;      /* of the tile, from this thread's first on; 0 if it has none */
    uint32_t offset; /* of the first in the output, and in the residual */
    uint32_t sums;   /* and in shared memory */

    __device__ Words(const rn_pass &pass, int thread) {
        const rn_tile &tile = pass.tile;
        const int words_log2 = tile.filters_log2 - 2, first = thread >> words_log2;
        word = thread & ((1 << words_log2) - 1);
        pixels = first < tile.step ? tile.area.pixels - first : 0;
        offset = offset_of(first, tile.area) + 8 * word;
        sums = pass.shares.sums_at + (word >> 1) * pass.shares.plane_pitch + (word & 1) * 16 + 32 * first;
    }
};

struct Residuals {
    uint64_t words[RN_MOST_WORDS] = {};
    bool requested = false;

    template <int count> __device__ void request(const rn_tile &tile, const Words &own, uint32_t tag) {
        const char *source = tile.residual + own.offset;
#pragma unroll
        for (int i = 0; i < count; i++) {
            words[i] = uint64_t(tag) << 32;
            read_word_if(words[i], i * tile.step < own.pixels, source + uint32_t(i * tile.step_bytes));
        }
        requested = true;
    }

    /* They were mostly asked for a pass ahead, and were there by then. */
    template <typename T, int count>
    __device__ void take(float4 (&values)[count], const rn_tile &tile, const Words &own, uint32_t tag) {
#pragma unroll 1
        for (Patience patience;; patience.spend()) {
            uint32_t stale = requested ? 0 : TAG_BIT;
#pragma unroll
            for (int i = 0; i < count; i++) stale |= halves_of(words[i]).y ^ tag;
            if (!__any_sync(~0u, stale & TAG_BIT)) break;
            request<count>(tile, own, tag);
        }
        requested = false;
#pragma unroll
        for (int i = 0; i < count; i++) {
            float2 low = unpack<T>(halves_of(words[i]).x), high = unpack<T>(halves_of(words[i]).y & ~TAG_BIT);
            values[i] = {low.x, low.y, high.x, high.y};
        }
    }
};

inline __device__ float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

/* Waits for the warps' sums, and adds those of `count` words to `values`, or with `fresh` puts them there. */
template <int splits, bool fresh, int count>
__device__ void add_splits(float4 (&values)[count], const Cursor &at, const Words &own) {
    const char *sums = at.shared + own.sums;
    const int split_pitch = at.pass->shares.split_pitch, word_pitch = 32 * at.pass->tile.step;
    meet(PATCH_USED);
    if (own.pixels <= 0) return;
#pragma unroll
    for (int i = 0; i < count * splits; i++) {
        float4 part = *reinterpret_cast<const float4 *>(sums + i / splits * word_pitch + i % splits * split_pitch);
        values[i / splits] = fresh && i % splits == 0 ? part : values[i / splits] + part;
    }
}

template <typename T, int splits, int count, bool residual>
__device__ void write_tile(const Cursor &at, const Words &own, Residuals &residuals, uint32_t tag) {
    const rn_tile &tile = at.pass->tile;
    const int step = tile.step, step_bytes = tile.step_bytes;
    char *output = tile.output + own.offset;
    float4 values[count] = {};
    if constexpr (residual) residuals.take<T>(values, tile, own, tag);
    add_splits<splits, !residual>(values, at, own);
#pragma unroll
    for (int i = 0; i < count; i++) {
        uint2 word = {rectified<T>(values[i].x, values[i].y),
                      (rectified<T>(values[i].z, values[i].w) & ~TAG_BIT) | tag};
        write_word_if(i * step < own.pixels, output + uint32_t(i * step_bytes), word);
    }
}

template <typename T> __device__ void write_plain_tile(const Cursor &at, const Words &own) {
    const rn_tile &tile = at.pass->tile;
    T *output = reinterpret_cast<T *>(tile.output + own.offset);
    const int filters = own.pixels > 0 ? tile.filters - 4 * own.word : 0;
    float4 sums[1] = {};
    add_splits<RN_PASS_WARPS, true>(sums, at, own);
    const float values[] = {sums[0].x, sums[0].y, sums[0].z, sums[0].w};
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (i < filters) output[i] = T(values[i]);
}
