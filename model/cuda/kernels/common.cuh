/* What every kernel family uses: 16-byte packs of elements, programmatic dependent launch, and launching for a node's
 * type. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>
#include <type_traits>

extern "C" {
#include "base/random.h"
#include "model/cuda/kernel.h"
#include "model/cuda/machine_code.h"
#include "model/cuda/status.h"
}

using bf16 = __nv_bfloat16;

/* Two values of a 16-bit type, as CUDA's packed comparisons take them. */
template <typename T> using Pair = std::conditional_t<std::is_same_v<T, bf16>, __nv_bfloat162, half2>;

template <typename T> __host__ __device__ constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }

/* As many neighbouring channels as one access moves. Arithmetic is on floats. */
template <typename T> struct Pack {
    static constexpr int size = 16 / sizeof(T);
    uint4 bits;

    __device__ uint32_t word(int i) const { return i == 0 ? bits.x : i == 1 ? bits.y : i == 2 ? bits.z : bits.w; }
    __device__ float operator[](int i) const;
    static __device__ uint32_t join(const float *values, int word);
    static __device__ Pack of(const float (&values)[size]) {
        return {{join(values, 0), join(values, 1), join(values, 2), join(values, 3)}};
    }
};

template <> inline __device__ float Pack<float>::operator[](int i) const { return __uint_as_float(word(i)); }
template <> inline __device__ float Pack<bf16>::operator[](int i) const {
    return __uint_as_float(i % 2 ? word(i / 2) & 0xffff0000u : word(i / 2) << 16);
}
template <> inline __device__ float Pack<half>::operator[](int i) const {
    return __half2float(__ushort_as_half(word(i / 2) >> 16 * (i % 2)));
}
template <> inline __device__ uint32_t Pack<float>::join(const float *values, int word) {
    return __float_as_uint(values[word]);
}
template <> inline __device__ uint32_t Pack<bf16>::join(const float *values, int word) {
    __nv_bfloat162 pair = __floats2bfloat162_rn(values[2 * word], values[2 * word + 1]);
    return *reinterpret_cast<uint32_t *>(&pair);
}
template <> inline __device__ uint32_t Pack<half>::join(const float *values, int word) {
    half2 pair = __floats2half2_rn(values[2 * word], values[2 * word + 1]);
    return *reinterpret_cast<uint32_t *>(&pair);
}

/* Unlike fmaxf this keeps a NaN, so that a step that went wrong cannot look finite. */
inline __device__ float at_least(float value, float floor) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(floor));
    return value;
#else
    return value < floor ? floor : value;
#endif
}

inline __device__ float relu(float value) { return at_least(value, 0); }

/* Element by element, two 16-bit values an instruction. A NaN wins. From compute capability 8.0 on. */
template <typename T> __device__ uint32_t larger_word(uint32_t a, uint32_t b) {
    if constexpr (std::is_same_v<T, float>) asm("max.NaN.f32 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (std::is_same_v<T, bf16>) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    if constexpr (std::is_same_v<T, half>) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

template <typename T> __device__ Pack<T> larger(Pack<T> left, Pack<T> right) {
#if __CUDA_ARCH__ >= 800
    uint4 a = left.bits, b = right.bits;
    return {{larger_word<T>(a.x, b.x), larger_word<T>(a.y, b.y), larger_word<T>(a.z, b.z), larger_word<T>(a.w, b.w)}};
#else
    float values[Pack<T>::size];
    for (int j = 0; j < Pack<T>::size; j++) values[j] = at_least(left[j], right[j]);
    return Pack<T>::of(values);
#endif
}

/* What `larger` makes a ReLU of, or nothing. */
template <typename T> __device__ Pack<T> floor_for(bool rectify) {
    float values[Pack<T>::size];
    for (float &value : values) value = rectify ? 0 : -INFINITY;
    return Pack<T>::of(values);
}

/* One round of adding `2 * half` pairs of sums over a warp. Of two threads `distance` apart, the lower is left with the
 * totals of the first half, and the upper with those of the second, both at the front. */
template <int size> __device__ void trade_halves(float2 (&sums)[size], int half, int distance) {
    bool upper = threadIdx.x & distance;
#pragma unroll
    for (int j = 0; j < size / 2; j++) {
        if (j >= half) break;
        float2 own = upper ? sums[j + half] : sums[j], given = upper ? sums[j] : sums[j + half];
        sums[j] = {own.x + __shfl_xor_sync(~0u, given.x, distance), own.y + __shfl_xor_sync(~0u, given.y, distance)};
    }
}

/* The total of this thread's column in a table whose rows are `pitch` apart. */
inline __device__ float2 add_column(const float2 *table, int pitch, int rows) {
    float2 total = {};
#pragma unroll 4
    for (int row = 0; row < rows; row++) {
        float2 sums = table[row * pitch + threadIdx.x];
        total = {total.x + sums.x, total.y + sums.y};
    }
    return total;
}

/* A load of what is not wanted again soon, which the L2 cache then drops first. */
template <typename T> __device__ Pack<T> read_last(const Pack<T> *pack) { return {__ldcs(&pack->bits)}; }

/* Stores at `place` unless that is negative. Behind an `if`, the compiler would work the pack out inside the branch,
 * and so one at a time, with nothing to fill a lone warp's waits. */
template <typename T> __device__ void store_at(Pack<T> *all, int place, Pack<T> pack) {
    asm volatile(
        "{\n.reg .pred go;\nsetp.ge.s32 go, %0, 0;\n@go st.global.v4.u32 [%1], {%2, %3, %4, %5};\n}" ::"r"(place),
        "l"(all + place), "r"(pack.bits.x), "r"(pack.bits.y), "r"(pack.bits.z), "r"(pack.bits.w));
}

inline __device__ void store_at(uint8_t *all, int place, unsigned byte) {
    asm volatile("{\n.reg .pred go;\nsetp.ge.s32 go, %0, 0;\n@go st.global.u8 [%1], %2;\n}" ::"r"(place),
                 "l"(all + place), "r"(byte));
}

/* A barrier for some of a block's warps. That of __syncthreads has the number 0. */
inline __device__ void sync_threads(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

inline __device__ void prefetch_line(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

inline __device__ unsigned global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
inline __device__ unsigned own_block() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
inline __device__ unsigned count_blocks() { return gridDim.x * gridDim.y * gridDim.z; }

/* Programmatic dependent launch (PDL). Blocks until the kernel before this one has ended and its writes can be seen.
 * Every block must call this, before it writes anything or reads anything but its early operands. */
inline __device__ void pdl_wait() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Once every block has said so, the next kernel may start. Never before the wait: see dependent.c. */
inline __device__ void pdl_trigger() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

inline __device__ void pdl_wait_and_trigger() {
    pdl_wait();
    pdl_trigger();
}

struct Geometry {
    dim3 blocks, threads;
    size_t shared_bytes = 0;
    dim3 cluster = {1, 1, 1};
};

/* One thread for each of `count` items. */
inline Geometry threads_for(size_t count, unsigned threads = 256) {
    return {unsigned(ceil_div<size_t>(count, threads)), threads};
}

inline void add_to_footprint(rn_footprint &footprint, const void *kernel, const Geometry &g) {
    const uint64_t facts[] = {rn_machine_code_hash(kernel),
                              g.blocks.x,
                              g.blocks.y,
                              g.blocks.z,
                              g.threads.x,
                              g.threads.y,
                              g.threads.z,
                              g.shared_bytes,
                              g.cluster.x,
                              g.cluster.y};
    footprint.fingerprint = rs_hash_bytes(footprint.fingerprint, facts, sizeof facts);
    if (footprint.launches++) return;
    footprint.blocks = g.blocks.x * g.blocks.y * g.blocks.z;
    footprint.threads = g.threads.x * g.threads.y * g.threads.z;
    footprint.shared_bytes = g.shared_bytes;
    footprint.cluster = g.cluster.x * g.cluster.y;
}

template <typename... Parameters, typename... Arguments>
rs_status launch_kernel(void (*kernel)(Parameters...), const Geometry &geometry, const rn_queue *queue, rs_error *err,
                        const Arguments &...arguments) {
    if (queue->dry_run) {
        add_to_footprint(*queue->dry_run, reinterpret_cast<const void *>(kernel), geometry);
        return RS_OK;
    }
    cudaFuncAttributes compiled;
    RS_TRY(RN_CUDA(cudaFuncGetAttributes(&compiled, kernel)));
    if (geometry.shared_bytes > size_t(compiled.maxDynamicSharedSizeBytes))
        RS_TRY(
            RN_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, geometry.shared_bytes)));
    if (geometry.shared_bytes) /* an SM must drain before it can give more to shared memory */
        RS_TRY(RN_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 100)));
    cudaLaunchAttribute attributes[2] = {};
    unsigned count = 0;
    /* Code that was compiled for an older GPU has no wait in it. */
    if (queue->dependent && compiled.ptxVersion >= 90) {
        attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[count++].val.programmaticStreamSerializationAllowed = 1;
    }
    const dim3 &cluster = geometry.cluster;
    if (unsigned size = cluster.x * cluster.y; size > 1) {
        if (compiled.ptxVersion < 90) return rs_fail(err, RS_UNSUPPORTED, "this build has no code for clusters");
        if (size > 8) RS_TRY(RN_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1)));
        attributes[count].id = cudaLaunchAttributeClusterDimension;
        attributes[count++].val.clusterDim = {cluster.x, cluster.y, 1};
    }
    cudaLaunchConfig_t config = {geometry.blocks, geometry.threads, geometry.shared_bytes,
                                 queue->stream,   attributes,       count};
    cudaError_t code = cudaLaunchKernelEx(&config, kernel, arguments...);
    rs_status status = rn_cuda_status(code, "cudaLaunchKernelEx", err);
    return code == cudaErrorInvalidClusterSize || code == cudaErrorLaunchOutOfResources ? RS_UNSUPPORTED : status;
}

/* Calls `body` with a value of the C++ type of `dtype`. */
template <typename Body> rs_status with_type(rn_dtype dtype, Body body) {
    return dtype == RN_BF16 ? body(bf16()) : dtype == RN_F16 ? body(half()) : body(float());
}

inline rn_shape shape_of(const rn_task *task, rn_id id) { return rn_task_tensor(task, id)->shape; }
inline rn_dtype dtype_of(const rn_task *task, rn_id id) { return rn_task_tensor(task, id)->dtype; }
template <typename T> T *data_of(const rn_task *task, rn_id id) { return static_cast<T *>(rn_task_data(task, id)); }
template <typename T> Pack<T> *packs_of(const rn_task *task, rn_id id) { return data_of<Pack<T>>(task, id); }
template <typename T> unsigned count_packs(rn_shape shape) {
    return ceil_div<size_t>(rn_shape_count(shape), Pack<T>::size);
}

/* The `offer` of a family that has one kernel for each of its ops. */
template <rn_op... ops> rs_status offer_for(rn_offers *offers, const rn_task *task, rs_error *) {
    if (((task->node->op == ops) || ...)) rn_offer(offers, "rn50:%s", rn_op_name(task->node->op));
    return RS_OK;
}

#define RN_FAMILY(name, offer, offer_fused, build, launch)                                                             \
    extern "C" const rn_family rn_##name##_family = {#name, offer, offer_fused, build, launch}
