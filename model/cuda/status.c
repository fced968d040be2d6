#include "model/cuda/status.h"

#include <string.h>

void rn_cuda_failure(cudaError_t code, const char *what, rs_error *err) {
    cudaGetLastError();
    const char *advice = code == cudaErrorNoKernelImageForDevice || code == cudaErrorUnsupportedPtxVersion
                             ? "; build rn50 again on this machine, or name its GPU in -DRELSPEED_GPUS"
                             : "";
    rs_error_set(err, "%.*s: %s%s", (int)strcspn(what, "("), what, cudaGetErrorString(code), advice);
}

rs_status rn_cuda_allocate(void **out, size_t bytes, const char *purpose, rs_error *err) {
    *out = NULL;
    cudaError_t code = bytes ? cudaMalloc(out, bytes) : cudaSuccess;
    if (code != cudaErrorMemoryAllocation) return rn_cuda_status(code, "cudaMalloc", err);
    cudaGetLastError();
    size_t available = 0, total = 0;
    cudaMemGetInfo(&available, &total);
    return rs_fail(err, RS_NO_MEMORY,
                   "out of GPU memory: %zu MiB are needed for %s, and %zu of %zu MiB are free; use a smaller batch or "
                   "image size",
                   bytes >> 20, purpose, available >> 20, total >> 20);
}
