#include "model/cuda/kernels/common.cuh"

extern "C" {
#include "model/cuda/kernels/preemption.h"
}

namespace {

/* The watch outlasts a time slice. A leap is far longer than a tick of the clock, which may be a microsecond. */
enum { WATCH_NS = 5000000, LEAP_NS = 30000 };

__device__ float preempted;

__device__ uint64_t clock_ns() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void watch_clock() {
    uint64_t start = clock_ns(), last = start, away = 0;
    while (last - start < WATCH_NS) {
        uint64_t now = clock_ns();
        if (now - last > LEAP_NS) away += now - last;
        last = now;
    }
    preempted = float(away) / float(last - start);
}

} // namespace

rs_status rn_cuda_preempted_share(float *share, rs_error *err) {
    rn_queue queue = {};
    RS_TRY(launch_kernel(watch_clock, {1, 1}, &queue, err));
    return RN_CUDA(cudaMemcpyFromSymbol(share, preempted, sizeof *share));
}
