/* CUDA's status codes as errors. */
#pragma once

#include <cuda_runtime_api.h>

#include "base/error.h"

/* Words a failure of `what`, and clears it from the runtime if it is one that can be cleared. */
void rn_cuda_failure(cudaError_t code, const char *what, rs_error *err);

static inline rs_status rn_cuda_status(cudaError_t code, const char *what, rs_error *err) {
    if (code == cudaSuccess) return RS_OK;
    rn_cuda_failure(code, what, err);
    return code == cudaErrorMemoryAllocation ? RS_NO_MEMORY : RS_DEVICE;
}

/* Expects `err` in scope. */
#define RN_CUDA(call) rn_cuda_status(call, #call, err)

/* cudaMalloc, with an error that says how much was wanted for `purpose` and how much is free. */
rs_status rn_cuda_allocate(void **out, size_t bytes, const char *purpose, rs_error *err);
