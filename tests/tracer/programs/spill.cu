// Three kernels under Google Benchmark, each timed in one of the usual ways. With -DSPILL, `polynomial` is given too
// few registers.
#include <benchmark/benchmark.h>

constexpr int n = 1 << 22;

#ifdef SPILL
#define BOUNDS __launch_bounds__(256, 8)
#else
#define BOUNDS __launch_bounds__(256)
#endif

namespace demo {
template <int terms> __global__ void BOUNDS polynomial(float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float c[terms];
#pragma unroll
    for (int t = 0; t < terms; t++) c[t] = x[i] + t;
#pragma unroll 1
    for (int round = 0; round < 8; round++)
#pragma unroll
        for (int t = 0; t < terms; t++) c[t] = c[t] * 0.5f + c[(t + 7) % terms] * 0.25f;
    float sum = 0;
#pragma unroll
    for (int t = 0; t < terms; t++) sum += c[t];
    x[i] = sum / terms;
}

__global__ void scale(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f; }
} // namespace demo

static float *data() {
    static float *x;
    if (!x && cudaMalloc(&x, n * sizeof *x) == cudaSuccess) cudaMemset(x, 0, n * sizeof *x);
    return x;
}

static void with_events(benchmark::State &state) {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    for (auto _ : state) {
        cudaMemsetAsync(data(), 0, n * sizeof(float));
        cudaEventRecord(start);
        for (int i = 0; i < 4; i++) demo::scale<<<n / 256, 256>>>(data());
        cudaEventRecord(end);
        cudaEventSynchronize(end);
        float ms;
        cudaEventElapsedTime(&ms, start, end);
        state.SetIterationTime(ms / 1e3);
    }
}
BENCHMARK(with_events)->UseManualTime();

static void synchronised(benchmark::State &state) {
    float *x = data();
    for (auto _ : state) {
        demo::scale<<<n / 256, 256>>>(x);
        demo::polynomial<40><<<n / 256, 256>>>(x);
        cudaDeviceSynchronize();
    }
}
BENCHMARK(synchronised)->UseRealTime();

static void copied_back(benchmark::State &state) {
    float *x = data(), first;
    for (auto _ : state) {
        demo::scale<<<n / 256, 256>>>(x);
        cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost);
    }
}
BENCHMARK(copied_back)->UseRealTime();

int main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
    return cudaDeviceReset() != cudaSuccess;
}
