/* Momentum SGD over one bucket, which writes the weights' 16-bit copy as it goes. */
#include <type_traits>

#include "model/cuda/kernels/common.cuh"

namespace {

enum { THREADS = 256, IN_FLIGHT = 2 };

struct Rule {
    float scale, momentum, lr;

    __device__ void apply(float &weight, float &velocity, float gradient) const {
        velocity = momentum * velocity + scale * gradient;
        weight -= lr * velocity;
    }
};

/* Four elements, moved with the streaming hint: none is touched again in this step, and the backward pass beside
 * this kernel has better use for the L2 cache. */
template <typename T> struct alignas(4 * sizeof(T)) Four {
    using Bits = std::conditional_t<sizeof(T) == 4, uint4, uint2>;
    T values[4];

    __device__ void load(const T *from, unsigned i) {
        *reinterpret_cast<Bits *>(values) = __ldcs(reinterpret_cast<const Bits *>(from) + i);
    }
    __device__ void store(T *to, unsigned i) const {
        __stcs(reinterpret_cast<Bits *>(to) + i, *reinterpret_cast<const Bits *>(values));
    }
};

template <typename Gradient, typename Cast>
__global__ void sgd(float *w, float *velocity, Cast *cast, const Gradient *dw, Rule rule, unsigned count) {
    pdl_wait_and_trigger();
    unsigned fours = count / 4, stride = gridDim.x * THREADS;
    for (unsigned first = global_thread(); first < fours; first += IN_FLIGHT * stride) {
        Four<float> weights[IN_FLIGHT], velocities[IN_FLIGHT];
        Four<Gradient> gradients[IN_FLIGHT];
        for (unsigned k = 0, i = first; k < IN_FLIGHT; k++, i += stride) {
            if (i >= fours) continue;
            weights[k].load(w, i);
            velocities[k].load(velocity, i);
            gradients[k].load(dw, i);
        }
        for (unsigned k = 0, i = first; k < IN_FLIGHT; k++, i += stride) {
            if (i >= fours) continue;
            Four<Cast> narrow;
            for (int j = 0; j < 4; j++) {
                rule.apply(weights[k].values[j], velocities[k].values[j], float(gradients[k].values[j]));
                narrow.values[j] = Cast(weights[k].values[j]);
            }
            weights[k].store(w, i);
            velocities[k].store(velocity, i);
            if (cast) narrow.store(cast, i);
        }
    }
    if (unsigned i = 4 * fours + global_thread(); i < count) {
        rule.apply(w[i], velocity[i], float(dw[i]));
        if (cast) cast[i] = Cast(w[i]);
    }
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    unsigned count = rn_shape_count(shape_of(task, node->in.w));
    /* Few blocks, which leave room on every SM for the main stream's. */
    unsigned blocks = min(ceil_div(count, 4u * THREADS * IN_FLIGHT), unsigned(task->gpu->sms));
    return with_type(dtype_of(task, node->in.dw), [&](auto gradient) {
        return with_type(dtype_of(task, node->out.y), [&](auto cast) {
            return launch_kernel(sgd<decltype(gradient), decltype(cast)>, {blocks, THREADS}, queue, err,
                                 data_of<float>(task, node->in.w), data_of<float>(task, node->in.velocity),
                                 data_of<decltype(cast)>(task, node->out.y),
                                 data_of<decltype(gradient)>(task, node->in.dw),
                                 Rule{node->scale, node->momentum, node->lr}, count);
        });
    });
}

} // namespace

RN_FAMILY(sgd, offer_for<RN_SGD>, nullptr, nullptr, launch);
