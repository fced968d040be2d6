/* Ops on single elements: those that fusion usually absorbs, a library convolution's epilogue, and conversion. */
#include "model/cuda/kernels/common.cuh"

extern "C" {
#include "model/cuda/kernels/elementwise.h"
}

namespace {

/* y = relu?(x + b? + z?), where b has `b_packs` packs and repeats. */
template <typename T>
__global__ void add(Pack<T> *y, const Pack<T> *x, const Pack<T> *b, const Pack<T> *z, unsigned b_packs, bool rectify,
                    unsigned packs) {
    pdl_wait_and_trigger();
    unsigned i = global_thread();
    if (i >= packs) return;
    Pack<T> value = x[i], bias = b ? b[i % b_packs] : Pack<T>{}, addend = z ? z[i] : Pack<T>{};
    float sums[Pack<T>::size];
    for (int j = 0; j < Pack<T>::size; j++) {
        sums[j] = value[j] + bias[j] + addend[j];
        if (rectify) sums[j] = relu(sums[j]);
    }
    y[i] = Pack<T>::of(sums);
}

template <typename T> __global__ void relu_grad(Pack<T> *dx, const Pack<T> *dy, const Pack<T> *y, unsigned packs) {
    pdl_wait_and_trigger();
    unsigned i = global_thread();
    if (i >= packs) return;
    Pack<T> gradient = dy[i], output = y[i];
    float kept[Pack<T>::size];
    for (int j = 0; j < Pack<T>::size; j++) kept[j] = output[j] > 0 ? gradient[j] : 0;
    dx[i] = Pack<T>::of(kept);
}

template <typename To, typename From> __global__ void convert(To *y, const From *x, unsigned count) {
    pdl_wait_and_trigger();
    struct alignas(4 * sizeof(From)) In {
        From values[4];
    };
    struct alignas(4 * sizeof(To)) Out {
        To values[4];
    };
    unsigned first = 4 * global_thread();
    if (first + 4 <= count) {
        In in = *reinterpret_cast<const In *>(x + first);
        Out out;
        for (int j = 0; j < 4; j++) out.values[j] = To(float(in.values[j]));
        *reinterpret_cast<Out *>(y + first) = out;
    } else {
        for (unsigned i = first; i < count; i++) y[i] = To(float(x[i]));
    }
}

rs_status launch_add(const rn_task *task, rn_id x, bool rectify, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    return with_type(dtype_of(task, x), [&](auto type) {
        using T = decltype(type);
        unsigned packs = count_packs<T>(shape_of(task, x));
        return launch_kernel(add<T>, threads_for(packs), queue, err, packs_of<T>(task, node->out.y),
                             packs_of<T>(task, x), packs_of<T>(task, node->in.b), packs_of<T>(task, node->in.z),
                             shape_of(task, x).c / Pack<T>::size, rectify, packs);
    });
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    if (task->node->op == RN_RELU_GRAD)
        return with_type(dtype_of(task, in.dy), [&](auto type) {
            using T = decltype(type);
            unsigned packs = count_packs<T>(shape_of(task, in.dy));
            return launch_kernel(relu_grad<T>, threads_for(packs), queue, err, packs_of<T>(task, out.dx),
                                 packs_of<T>(task, in.dy), packs_of<T>(task, in.y), packs);
        });
    if (task->node->op != RN_CONVERT) return launch_add(task, in.x, task->node->op == RN_RELU, queue, err);
    unsigned count = rn_shape_count(shape_of(task, in.x));
    return with_type(dtype_of(task, out.y), [&](auto to) {
        return with_type(dtype_of(task, in.x), [&](auto from) {
            return launch_kernel(convert<decltype(to), decltype(from)>, threads_for(ceil_div(count, 4u)), queue, err,
                                 data_of<decltype(to)>(task, out.y), data_of<decltype(from)>(task, in.x), count);
        });
    });
}

} // namespace

rs_status rn_launch_epilogue(const rn_task *task, const rn_queue *queue, rs_error *err) {
    return launch_add(task, task->node->out.y, task->node->relu, queue, err);
}

RN_FAMILY(elementwise, (offer_for<RN_ADD, RN_RELU, RN_RELU_GRAD, RN_CONVERT>), nullptr, nullptr, launch);
