/* Hopper's Tensor Memory Accelerator (TMA) and warpgroup matrix instructions (wgmma), as functions.
 *
 * Every tile in shared memory is rows of 128 bytes under the 128-byte swizzle, which TMA writes and wgmma
 * reads without bank conflicts. The swizzle depends on the address alone, so a tile may be read from any row on.
 * The one exception is the stem's images, whose rows are of 16 bytes and have no swizzle. */
#pragma once

#include <cuda.h>
#include <type_traits>

#include "model/cuda/kernels/cluster.cuh"
#include "model/cuda/kernels/common.cuh"

extern "C" {
#include "model/cuda/sm90/tiling.h"
}

enum { SQUARE_BYTES = 64 * RN_ROW_BYTES };

inline __device__ void prefetch_map(const CUtensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/* How the L2 cache is to treat what a copy reads: what is not wanted again soon, it drops first. These are the values
 * of createpolicy's evict_first and evict_normal, which as constants cost the producer warps nothing. */
inline __device__ uint64_t cache_policy(bool last_use) { return last_use ? 0x12f0000000000000 : 0x1000000000000000; }

/* A box of a matrix map: see rn_matrix_map. */
inline __device__ void tma_load_box(uint32_t to, Barrier landed, const CUtensorMap &map, int channel, int tap, int row,
                                    uint64_t policy) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
                 "l"(&map), "r"(landed.address), "r"(channel), "r"(tap), "r"(row), "l"(policy)
                 : "memory");
}

/* A run of pixels of a pixel map, from `start` (column, row, image) on, each displaced by one tap's offsets. */
inline __device__ void tma_load_im2col(uint32_t to, Barrier landed, const CUtensorMap &map, int channel, int3 start,
                                       uint16_t right, uint16_t down, uint64_t policy) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9;" ::"r"(to),
                 "l"(&map), "r"(landed.address), "r"(channel), "r"(start.x), "r"(start.y), "r"(start.z), "h"(right),
                 "h"(down), "l"(policy)
                 : "memory");
}

/* Starts copying a box out to a matrix map of one tap. What lies outside the matrix is dropped. */
inline __device__ void tma_store_box(const CUtensorMap &map, uint32_t from, int channel, int row) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, 0, %3}], [%1];\n"
                 "cp.async.bulk.commit_group;" ::"l"(&map),
                 "r"(from), "r"(channel), "r"(row)
                 : "memory");
}

/* Blocks until this thread's tma_store_box calls have no more use for shared memory. */
inline __device__ void tma_store_wait() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

/* Starts copying 16 bytes to shared memory. */
inline __device__ void copy_pack(void *to, const void *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}
/* For those of this thread. */
inline __device__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/* A warp's 16 x 16 values of a 16-bit type, as mma_from_registers takes them. Each lane gives the address of 16 bytes:
 * those of row lane % 16, from column lane / 16 * 8 on. */
inline __device__ uint4 load_fragment(uint32_t address) {
    uint4 words;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address)
                 : "memory");
    return words;
}
inline __device__ void store_fragment(uint32_t address, uint4 words) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
}

/* The same where shared memory holds the transpose. A lane gives row lane / 16 * 8 + lane % 8 of that, from column
 * lane / 8 % 2 * 8 on. */
inline __device__ uint4 load_transposed_fragment(uint32_t address) {
    uint4 words;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address)
                 : "memory");
    return words;
}
inline __device__ void store_transposed_fragment(uint32_t address, uint4 words) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
}

/* The half of a wgmma descriptor that varies: the tile's address in units of 16 bytes, and that a transposed tile
 * wider than one row, or the reduction of one with rows of 16 bytes, goes on `next_bytes` further. */
inline __device__ uint32_t tile_descriptor(uint32_t address, uint32_t next_bytes = SQUARE_BYTES) {
    return next_bytes / 16 << 16 | (address & 0x3ffff) / 16;
}

template <int row_bytes = RN_ROW_BYTES> __device__ uint64_t whole_descriptor(uint32_t tile) {
    constexpr uint64_t swizzle = row_bytes == RN_ROW_BYTES, to_next_8_rows = 8 * row_bytes / 16;
    return swizzle << 62 | to_next_8_rows << 32 | tile;
}

/* True in one thread of the warp. Code that the whole warp runs stays in uniform registers, which is where TMA
 * and wgmma take their operands from; the same goes for a value that passed through `uniform`. */
inline __device__ bool elected() {
    uint32_t chosen;
    asm volatile("{\n.reg .pred one;\nelect.sync _|one, 0xffffffff;\nselp.u32 %0, 1, 0, one;\n}" : "=r"(chosen));
    return chosen;
}
inline __device__ int uniform(int value) { return __shfl_sync(~0u, value, 0); }

/* pdl_wait, but only once `sum` has been worked out, while that is free; left alone, the assembler would
 * put the wait first. It must not be INT_MIN. */
inline __device__ void pdl_wait_after(int sum) {
    asm volatile("{\n.reg .pred go;\nsetp.ne.s32 go, %0, 0x80000000;\n@go griddepcontrol.wait;\n}" ::"r"(sum)
                 : "memory");
}

/* Tensor cores would cut tf32 operands short. */
template <typename T> __device__ T rounded(T value) {
    if constexpr (std::is_same_v<T, float>)
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(reinterpret_cast<uint32_t &>(value)) : "f"(value));
    return value;
}
template <typename T> __device__ uint4 rounded_pack(uint4 pack) {
    auto word = [](uint32_t bits) { return sizeof(T) == 4 ? __float_as_uint(rounded(__uint_as_float(bits))) : bits; };
    return {word(pack.x), word(pack.y), word(pack.z), word(pack.w)};
}

/* Lets wgmma and TMA see what this thread has stored in shared memory. */
inline __device__ void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/* For a whole warpgroup, of a kernel whose bounds fix its registers: takes more of them, or gives some up. */
template <int count> __device__ void raise_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}
template <int count> __device__ void lower_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

inline __device__ void mma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline __device__ void mma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int pending> __device__ void mma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/* Keeps the compiler from moving a use of the sums across a wait, which it cannot see that they depend on. */
template <int count> __device__ void pin(float (&sums)[count]) {
#pragma unroll
    for (int i = 0; i < count; i++) asm volatile("" : "+f"(sums[i])::"memory");
}

/* clang-format off */
#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_32 NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_64 NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47" \
                          ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define MMA(shape, operands, ...) \
    asm volatile("wgmma.mma_async.sync.aligned.m64" shape " " operands ";" \
                 : __VA_ARGS__ : "l"(a), "l"(b), "n"(int(a_transposed)), "n"(int(b_transposed)))
#define MMA_OF_TYPE(n, operands, transposes, ...) \
    if constexpr (std::is_same_v<T, float>) MMA(n "k8.f32.tf32.tf32", operands ",1,1,1", __VA_ARGS__); \
    if constexpr (std::is_same_v<T, bf16>) MMA(n "k16.f32.bf16.bf16", operands ",1,1,1," transposes, __VA_ARGS__); \
    if constexpr (std::is_same_v<T, half>) MMA(n "k16.f32.f16.f16", operands ",1,1,1," transposes, __VA_ARGS__)

/* d (64 x 2 * count, over a warpgroup) += a * b, for 32 bytes' worth of the reduction. A tile is transposed if the
 * reduction runs down its rows rather than along them; only 16-bit types can be. */
template <typename T, bool a_transposed, bool b_transposed, int count>
__device__ void mma(float (&d)[count], uint32_t a_tile, uint32_t b_tile) {
    uint64_t a = whole_descriptor(a_tile), b = whole_descriptor(b_tile);
    if constexpr (count == 16) { MMA_OF_TYPE("n32", "{" NAMES_16 "},%16,%17", "%18,%19", SUMS_16(0)); }
    if constexpr (count == 32) { MMA_OF_TYPE("n64", "{" NAMES_32 "},%32,%33", "%34,%35", SUMS_16(0), SUMS_16(16)); }
    if constexpr (count == 64) {
        MMA_OF_TYPE("n128", "{" NAMES_64 "},%64,%65", "%66,%67", SUMS_16(0), SUMS_16(16), SUMS_16(32), SUMS_16(48));
    }
}

#define MMA_FROM_REGISTERS(shape, operands, ...) \
    asm volatile("wgmma.mma_async.sync.aligned.m64" shape " " operands ";" \
                 : __VA_ARGS__ : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), \
                   "l"(whole_descriptor<b_row_bytes>(b_tile)), "n"(int(b_transposed)))
#define MMA_FROM_REGISTERS_OF_TYPE(n, operands, transposes, ...) \
    if constexpr (std::is_same_v<T, float>) MMA_FROM_REGISTERS(n "k8.f32.tf32.tf32", operands ",1,1,1", __VA_ARGS__); \
    if constexpr (std::is_same_v<T, bf16>) MMA_FROM_REGISTERS(n "k16.f32.bf16.bf16", operands ",1,1,1," transposes, __VA_ARGS__); \
    if constexpr (std::is_same_v<T, half>) MMA_FROM_REGISTERS(n "k16.f32.f16.f16", operands ",1,1,1," transposes, __VA_ARGS__)

/* The same with A in registers: word lane % 4 of the first 16 bytes in rows lane / 4 and 8 below, of the warp's 16
 * rows, then the same of the second 16 bytes. */
template <typename T, int b_row_bytes = RN_ROW_BYTES, bool b_transposed = false, int count>
__device__ void mma_from_registers(float (&d)[count], const uint32_t (&a)[4], uint32_t b_tile) {
    if constexpr (count == 16) { MMA_FROM_REGISTERS_OF_TYPE("n32", "{" NAMES_16 "},{%16,%17,%18,%19},%20", "%21", SUMS_16(0)); }
    if constexpr (count == 32) {
        MMA_FROM_REGISTERS_OF_TYPE("n64", "{" NAMES_32 "},{%32,%33,%34,%35},%36", "%37", SUMS_16(0), SUMS_16(16));
    }
    if constexpr (count == 64) {
        MMA_FROM_REGISTERS_OF_TYPE("n128", "{" NAMES_64 "},{%64,%65,%66,%67},%68", "%69", SUMS_16(0), SUMS_16(16),
                                   SUMS_16(32), SUMS_16(48));
    }
}
/* clang-format on */
