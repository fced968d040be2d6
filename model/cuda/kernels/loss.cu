/* Mean cross-entropy with its gradient, and the gradient of the classifier's bias. */
#include "model/cuda/kernels/common.cuh"

namespace {

enum { MAX_WARPS = 16, HELD_CLASSES = 1024 };

template <typename Combine> __device__ float across_warp(float value, Combine combine) {
    for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

__device__ float warp_sum(float value) {
    return across_warp(value, [](float a, float b) { return a + b; });
}

__device__ float warp_maximum(float value) {
    return across_warp(value, [](float a, float b) { return fmaxf(a, b); });
}

/* Each warp gives the total of its images' losses. */
__device__ void write_mean(float *loss, float total, int batch) {
    __shared__ float totals[MAX_WARPS];
    int lane = threadIdx.x % 32;
    if (lane == 0) totals[threadIdx.x / 32] = total;
    __syncthreads(); /* every warp has written its total */
    total = warp_sum(lane < blockDim.x / 32 ? totals[lane] : 0);
    if (threadIdx.x == 0) *loss = total / batch;
}

/* One block, so that the mean needs no second kernel and no atomics. A warp holds an image's logits in registers. */
template <typename T>
__global__ void __launch_bounds__(32 * MAX_WARPS)
    cross_entropy(float *loss, Pack<T> *dx, const Pack<T> *x, const int *labels, int batch, int packs, float scale) {
    constexpr int size = Pack<T>::size, held = HELD_CLASSES / 32 / size;
    pdl_wait_and_trigger();
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, warps = blockDim.x / 32;
    float total = 0;
    for (int image = warp; image < batch; image += warps) {
        int label = labels[image];
        Pack<T> logits[held];
        for (int k = 0; k < held; k++) logits[k] = x[image * packs + min(32 * k + lane, packs - 1)];
        float top = -INFINITY, mass = 0, chosen = 0, weights[held][size];
        for (int k = 0; k < held; k++)
            for (int j = 0; j < size; j++) top = fmaxf(top, logits[k][j]);
        top = warp_maximum(top);
#pragma unroll
        for (int k = 0; k < held; k++) {
            for (int j = 0; j < size; j++) {
                mass += weights[k][j] = 32 * k + lane < packs ? expf(logits[k][j] - top) : 0;
                if ((32 * k + lane) * size + j == label) chosen = logits[k][j] - top;
            }
        }
        mass = warp_sum(mass);
        float share = 1 / mass, factor = scale / batch;
#pragma unroll
        for (int k = 0; k < held; k++) {
            for (int j = 0; j < size; j++)
                weights[k][j] = (weights[k][j] * share - ((32 * k + lane) * size + j == label)) * factor;
            if (32 * k + lane < packs) dx[image * packs + 32 * k + lane] = Pack<T>::of(weights[k]);
        }
        total += logf(mass) - warp_sum(chosen);
    }
    write_mean(loss, total, batch);
}

/* The same for classes that are too many for registers, or that do not fill whole packs. */
template <typename T>
__global__ void __launch_bounds__(32 * MAX_WARPS)
    cross_entropy_of_any(float *loss, T *dx, const T *x, const int *labels, int batch, int classes, float scale) {
    pdl_wait_and_trigger();
    int lane = threadIdx.x % 32;
    float total = 0;
    for (int image = threadIdx.x / 32; image < batch; image += blockDim.x / 32) {
        const T *logits = x + image * classes;
        int label = labels[image];
        float top = -INFINITY, mass = 0, chosen = 0;
        for (int c = lane; c < classes; c += 32) top = fmaxf(top, float(logits[c]));
        top = warp_maximum(top);
        for (int c = lane; c < classes; c += 32) {
            mass += expf(float(logits[c]) - top);
            if (c == label) chosen = float(logits[c]) - top;
        }
        mass = warp_sum(mass);
        for (int c = lane; c < classes; c += 32)
            dx[image * classes + c] = T((expf(float(logits[c]) - top) / mass - (c == label)) * (scale / batch));
        total += logf(mass) - warp_sum(chosen);
    }
    write_mean(loss, total, batch);
}

template <typename T> __global__ void bias_grad(float *db, const T *dy, int rows, int channels) {
    pdl_wait_and_trigger();
    int channel = global_thread();
    if (channel >= channels) return;
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += float(dy[row * channels + channel]);
    db[channel] = sum;
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    rn_id source = in.x ? in.x : in.dy;
    rn_shape shape = shape_of(task, source);
    int rows = shape.n * shape.h * shape.w;
    return with_type(dtype_of(task, source), [&](auto type) {
        using T = decltype(type);
        if (task->node->op == RN_BIAS_GRAD)
            return launch_kernel(bias_grad<T>, threads_for(shape.c), queue, err, data_of<float>(task, out.db),
                                 data_of<T>(task, source), rows, shape.c);
        Geometry geometry = {1, 32u * min(rows, MAX_WARPS)};
        if (shape.c > HELD_CLASSES || shape.c % Pack<T>::size)
            return launch_kernel(cross_entropy_of_any<T>, geometry, queue, err, data_of<float>(task, out.y),
                                 data_of<T>(task, out.dx), data_of<T>(task, source), data_of<int>(task, in.labels),
                                 rows, shape.c, task->node->scale);
        return launch_kernel(cross_entropy<T>, geometry, queue, err, data_of<float>(task, out.y),
                             packs_of<T>(task, out.dx), packs_of<T>(task, source), data_of<int>(task, in.labels), rows,
                             shape.c / Pack<T>::size, task->node->scale);
    });
}

} // namespace

RN_FAMILY(loss, (offer_for<RN_LOSS, RN_BIAS_GRAD>), nullptr, nullptr, launch);
