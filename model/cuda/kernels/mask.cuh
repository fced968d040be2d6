/* A ReLU's mask, a bit an element, applied to packs. */
#pragma once

#include "model/cuda/kernels/common.cuh"

/* The byte of a ReLU's mask that covers pack `i`. */
template <typename T> __device__ const uint8_t *mask_byte(const uint8_t *mask, unsigned i) {
    return mask + i / (8 / Pack<T>::size);
}

/* Clears what that byte clears. Two packs of float32 share one, and so must two neighbouring threads. */
template <typename T> __device__ Pack<T> masked(Pack<T> pack, unsigned bits) {
    if (sizeof(T) == 4) bits >>= threadIdx.x % 2 * 4;
    /* The product puts each of four bits at the top of a byte, from where prmt can spread it over an element. */
    uint32_t tops[2] = {(bits & 15) * 0x10204080u, (bits >> 4 & 15) * 0x10204080u};
    auto word = [&](int i) {
        uint32_t kept, bytes = sizeof(T) == 4 ? 0x8888 + 0x1111 * i : 0x9988 + 0x2222 * i;
        asm("prmt.b32 %0, %1, %2, %3;" : "=r"(kept) : "r"(tops[0]), "r"(tops[1]), "r"(bytes));
        return pack.word(i) & kept;
    };
    return {{word(0), word(1), word(2), word(3)}};
}

/* A bit for each element that is positive. Whole warps call this. */
template <typename T> __device__ unsigned mask_of(Pack<T> pack) {
    unsigned bits = 0;
    if constexpr (sizeof(T) == 4) {
        for (int j = 0; j < 4; j++) bits |= (pack[j] > 0) << j;
        return bits | __shfl_xor_sync(~0u, bits, 1) << 4; /* two packs share a byte */
    } else {
#if __CUDA_ARCH__ < 800
        for (int j = 0; j < 8; j++) bits |= (pack[j] > 0) << j;
#else
        for (int i = 0; i < 4; i++) { /* a comparison fills each half of a word, of which one bit is kept */
            uint32_t word = pack.word(i), zeros = 0;
            uint32_t positive = __hgt2_mask(reinterpret_cast<Pair<T> &>(word), reinterpret_cast<Pair<T> &>(zeros));
            bits |= positive & 0x20001u << 2 * i;
        }
#endif
        return bits | bits >> 16;
    }
}
