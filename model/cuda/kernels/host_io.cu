/* The two ends of a host-to-host step. Both reach the host's pinned memory themselves, over the bus: a copy would be
 * a node of the CUDA graph that no kernel can overlap. */
#include "model/cuda/kernels/common.cuh"

namespace {

enum { COLOURS = 3, BYTES_A_THREAD = 16, PICKING_THREADS = 256 };

/* The arena's alignment lets the last thread read past the end of x. */
template <typename T> __global__ void normalise(T *y, const uint4 *x, rn_colours colours, unsigned count) {
    constexpr int size = Pack<T>::size;
    pdl_wait_and_trigger();
    unsigned first = global_thread() * BYTES_A_THREAD;
    if (first >= count) return;
    Pack<float> bytes = {__ldcv(x + global_thread())}; /* never from a cache: the host may have written it again */
    float scale[COLOURS], shift[COLOURS];              /* from this thread's first colour on */
    for (int k = 0; k < COLOURS; k++) {
        int colour = (first + k) % COLOURS;
        auto of = [&](const float(&all)[COLOURS]) { return colour == 0 ? all[0] : colour == 1 ? all[1] : all[2]; };
        scale[k] = 1 / (255 * of(colours.deviation));
        shift[k] = -of(colours.mean) / of(colours.deviation);
    }
#pragma unroll
    for (int start = 0; start < BYTES_A_THREAD; start += size) {
        float values[size];
        for (int j = 0, i = start; j < size; j++, i++)
            values[j] = (bytes.word(i / 4) >> i % 4 * 8 & 255) * scale[i % COLOURS] + shift[i % COLOURS];
        if (first + start + size <= count) {
            *reinterpret_cast<Pack<T> *>(y + first + start) = Pack<T>::of(values);
        } else {
#pragma unroll
            for (int j = 0; j < size; j++)
                if (first + start + j < count) y[first + start + j] = T(values[j]);
        }
    }
}

/* A number that sorts as the value does, with a NaN above all, and among equals the lower index above the higher. */
__device__ uint64_t rank_of(float value, int index) {
    uint32_t bits = __float_as_uint(value + 0.0f); /* the sum turns -0 into 0 */
    uint32_t ordered = isnan(value) ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
    return uint64_t(ordered) << 32 | ~uint32_t(index);
}

__device__ uint64_t warp_maximum(uint64_t rank) {
    for (int distance = 16; distance > 0; distance /= 2) rank = max(rank, __shfl_xor_sync(~0u, rank, distance));
    return rank;
}

/* One block an image. */
template <typename T> __global__ void argmax(int *y, const T *x, int classes) {
    __shared__ uint64_t by_warp[PICKING_THREADS / 32];
    pdl_wait_and_trigger();
    uint64_t best = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < classes; i += PICKING_THREADS)
        best = max(best, rank_of(float(x[blockIdx.x * classes + i]), i));
    best = warp_maximum(best);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = best;
    __syncthreads(); /* every warp's best is in the table */
    best = warp_maximum(by_warp[threadIdx.x % (PICKING_THREADS / 32)]);
    if (threadIdx.x == 0) y[blockIdx.x] = ~uint32_t(best);
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    rn_shape x = shape_of(task, node->in.x);
    return with_type(rn_precision_dtype(task->graph->precision), [&](auto type) {
        using T = decltype(type);
        if (node->op == RN_ARGMAX)
            return launch_kernel(argmax<T>, {unsigned(x.n), PICKING_THREADS}, queue, err,
                                 data_of<int>(task, node->out.y), data_of<T>(task, node->in.x), x.c);
        unsigned count = rn_shape_count(x);
        return launch_kernel(normalise<T>, threads_for(ceil_div<unsigned>(count, BYTES_A_THREAD), 128), queue, err,
                             data_of<T>(task, node->out.y), data_of<uint4>(task, node->in.x), *node->colours, count);
    });
}

} // namespace

RN_FAMILY(host_io, (offer_for<RN_NORMALISE, RN_ARGMAX>), nullptr, nullptr, launch);
