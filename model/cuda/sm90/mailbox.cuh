/* How the blocks of one kernel hand each other a few numbers through global memory, in one trip.
 *
 * A reader polls the numbers themselves. They are stored with their bits inverted, so that a word of zeros means "not
 * yet", and needs neither a flag nor a fence. The mailbox has two sides: a launch writes on one, and wipes the other
 * for the next launch.
 *
 * A block may wait only for blocks that are running, and CUDA does not promise that all are: another stream or process
 * may hold their SMs. So each block answers a roll call once it runs. If one tires of waiting for the rest, it calls
 * the meeting off for all. Then no block waits for another, and the last to leave does what they would have shared. */
#pragma once

#include "model/cuda/kernels/common.cuh"

struct Mailbox {
    enum { SIDE_PACKS = (RN_MAILBOX_BYTES - 128) / 2 / sizeof(uint4) };
    /* The top bit names the side in use. The answers of a whole grid add up to that bit, so the last one flips it. */
    enum : unsigned { CALLED_OFF = 1, ANSWER = 2, SIDE = 1u << 31 };

    unsigned roll, left;
    unsigned used[2]; /* packs on each side */
    alignas(128) uint4 sides[2][SIDE_PACKS];
};
static_assert(sizeof(Mailbox) <= RN_MAILBOX_BYTES);

/* What a block learns from the roll call. Every block learns the same. */
struct Meeting {
    bool held;
    int side;
};

/* For one warp of each block, after pdl_wait: until then the mailbox belongs to the kernel before. */
struct RollCall {
    enum { PATIENCE = 4096 }; /* looks, of about 0.3 us each */
    bool answered = false;
    unsigned before, used;

    /* Calls after the first do nothing. */
    __device__ void answer(Mailbox *box) {
        if (answered) return;
        answered = true;
        unsigned share = own_block() ? Mailbox::ANSWER : Mailbox::SIDE - Mailbox::ANSWER * (count_blocks() - 1);
        asm volatile("{\n.reg .pred first;\nsetp.eq.u32 first, %3, 0;\n@first atom.global.add.u32 %0, [%1], %2;\n}"
                     : "=r"(before)
                     : "l"(&box->roll), "r"(share), "r"(threadIdx.x % 32));
        used = static_cast<volatile Mailbox *>(box)->used[threadIdx.x % 2];
    }

    __device__ Meeting decide(Mailbox *box) {
        answer(box);
        unsigned seen;
        if (threadIdx.x % 32 == 0) {
            for (int looks = 0;; looks++) {
                seen = static_cast<volatile Mailbox *>(box)->roll;
                if ((seen ^ before) & Mailbox::SIDE || seen & Mailbox::CALLED_OFF) break;
                if (looks >= PATIENCE) atomicCAS(&box->roll, seen, seen | Mailbox::CALLED_OFF);
            }
        }
        return {!(__shfl_sync(~0u, seen, 0) & Mailbox::CALLED_OFF), int(__shfl_sync(~0u, before, 0) / Mailbox::SIDE)};
    }

    /* Makes the mailbox ready for the next launch, given that this one writes so many packs. */
    __device__ void tidy(Mailbox *box, int side, unsigned packs) const {
        if (!own_block()) box->used[side] = packs;
        unsigned stale = __shfl_sync(~0u, used, !side);
#pragma unroll 1
        for (unsigned i = 32 * own_block() + threadIdx.x % 32; i < stale; i += 32 * count_blocks())
            box->sides[!side][i] = {};
    }
};

/* After a meeting that was called off, for one thread, once its block's writes are fenced. Returns whether this block
 * is the last, which then sees the writes of all. */
inline __device__ bool leave(Mailbox *box) {
    bool last = atomicInc(&box->left, count_blocks() - 1) == count_blocks() - 1;
    if (last) atomicAnd(&box->roll, ~Mailbox::CALLED_OFF);
    __threadfence();
    return last;
}

/* The one pattern that would read as "not yet" is a NaN, and becomes another. */
inline __device__ uint32_t sealed(float value) { return max(~__float_as_uint(value), 1u); }

inline __device__ void post(uint2 *to, float2 pair) {
    asm volatile("st.relaxed.gpu.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(sealed(pair.x)), "r"(sealed(pair.y)));
}

/* Blocks until `count` packs have been posted, `pitch` apart, and adds them in their order. */
template <int most> __device__ void add_posted(float4 &total, const uint4 *first, int pitch, int count) {
    uint4 packs[most] = {};
    auto is_missing = [&](int i) { return !min(min(packs[i].x, packs[i].y), min(packs[i].z, packs[i].w)); };
#pragma unroll
    for (int i = 0; i < most; i++) packs[i] = {i < count ? 0 : ~0u, ~0u, ~0u, ~0u};
    for (bool waiting = true; waiting;) {
#pragma unroll
        for (int i = 0; i < most; i++)
            if (is_missing(i))
                asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                             : "=r"(packs[i].x), "=r"(packs[i].y), "=r"(packs[i].z), "=r"(packs[i].w)
                             : "l"(first + i * pitch));
        waiting = false;
#pragma unroll
        for (int i = 0; i < most; i++) waiting |= is_missing(i);
    }
#pragma unroll
    for (int i = 0; i < most; i++) {
        total.x += __uint_as_float(~packs[i].x);
        total.y += __uint_as_float(~packs[i].y);
        total.z += __uint_as_float(~packs[i].z);
        total.w += __uint_as_float(~packs[i].w);
    }
}
