#include "model/cuda/kernels/common.cuh"

extern "C" {
#include "model/cuda/kernels/compare.h"
}

namespace {

enum { MOST_THREADS = 1 << 20 };

__device__ bool all_same;

__global__ void compare(const uint8_t *a, const uint8_t *b, size_t bytes) {
    bool same = true;
#pragma unroll 8
    for (size_t i = global_thread(); i < bytes; i += gridDim.x * blockDim.x) same &= a[i] == b[i];
    if (!same) all_same = false;
}

} // namespace

rs_status rn_cuda_compare(bool *same, const void *a, const void *b, size_t bytes, rs_error *err) {
    *same = true;
    RS_TRY(RN_CUDA(cudaMemcpyToSymbol(all_same, same, sizeof *same)));
    rn_queue queue = {};
    RS_TRY(launch_kernel(compare, threads_for(MOST_THREADS), &queue, err, static_cast<const uint8_t *>(a),
                         static_cast<const uint8_t *>(b), bytes));
    return RN_CUDA(cudaMemcpyFromSymbol(same, all_same, sizeof *same));
}
