/* Batch norm by the running statistics: folded into a filter once, or applied to activations without fusion. */
#include "model/cuda/kernels/common.cuh"

namespace {

struct Frozen {
    const float *weight, *bias, *mean, *variance;

    __device__ float scale(int channel) const { return weight[channel] / sqrtf(variance[channel] + RN_BN_EPSILON); }
};

/* One block a filter. */
template <typename T> __global__ void fold(T *w, T *b, const float *filters, Frozen norm, int filter_size) {
    pdl_wait_and_trigger();
    int filter = blockIdx.x;
    float scale = norm.scale(filter);
    for (int i = threadIdx.x; i < filter_size; i += blockDim.x)
        w[filter * filter_size + i] = T(scale * filters[filter * filter_size + i]);
    if (threadIdx.x == 0) b[filter] = T(norm.bias[filter] - scale * norm.mean[filter]);
}

template <typename T>
__global__ void normalise(Pack<T> *y, const Pack<T> *x, Frozen norm, int channels, unsigned packs) {
    pdl_wait_and_trigger();
    unsigned i = global_thread();
    if (i >= packs) return;
    Pack<T> value = x[i];
    float result[Pack<T>::size];
    for (int j = 0, channel = i * Pack<T>::size % channels; j < Pack<T>::size; j++, channel++)
        result[j] = (value[j] - norm.mean[channel]) * norm.scale(channel) + norm.bias[channel];
    y[i] = Pack<T>::of(result);
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    Frozen norm = {data_of<float>(task, in.w), data_of<float>(task, in.b), data_of<float>(task, in.mean),
                   data_of<float>(task, in.var)};
    rn_shape x = shape_of(task, in.x);
    return with_type(dtype_of(task, out.y ? out.y : out.w), [&](auto type) {
        using T = decltype(type);
        if (task->node->op == RN_FOLD)
            return launch_kernel(fold<T>, {unsigned(x.n), 256}, queue, err, data_of<T>(task, out.w),
                                 data_of<T>(task, out.b), data_of<float>(task, in.x), norm, x.h * x.w * x.c);
        return launch_kernel(normalise<T>, threads_for(count_packs<T>(x)), queue, err, packs_of<T>(task, out.y),
                             packs_of<T>(task, in.x), norm, x.c, count_packs<T>(x));
    });
}

} // namespace

RN_FAMILY(fold, (offer_for<RN_FOLD, RN_BN_FROZEN>), nullptr, nullptr, launch);
