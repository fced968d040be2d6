/* mma.sync: one warp's matrix instruction, for tiles that are too small for wgmma. */
#pragma once

#include <type_traits>

#include "model/cuda/kernels/common.cuh"

/* d (16 x 8) += a * b, for 32 bytes' worth of the reduction. A lane holds word lane % 4 of each 16 bytes: in `a` of
 * rows lane / 4 and 8 below, first half first, and in `b` of column lane / 4. Float32 must have been rounded to tf32.
 */
template <typename T> __device__ void mma_sync(float (&d)[4], uint4 a, uint2 b) {
#define MMA_SYNC(shape, type)                                                                                          \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32"                                        \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                    \
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                                      \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
    if constexpr (std::is_same_v<T, float>) MMA_SYNC("m16n8k8", "tf32");
    if constexpr (std::is_same_v<T, bf16>) MMA_SYNC("m16n8k16", "bf16");
    if constexpr (std::is_same_v<T, half>) MMA_SYNC("m16n8k16", "f16");
#undef MMA_SYNC
}
