/* The 3x3 max pool and the global average pool, with their gradients. Shapes' c counts packs here. */
#include "model/cuda/kernels/pool.cuh"

namespace {

template <typename T>
__global__ void max_pool(Pack<T> *y, Winners<T> *mask, const Pack<T> *x, rn_shape in, rn_shape out, unsigned packs) {
    pdl_wait_and_trigger();
    unsigned i = global_thread();
    if (i >= packs) return;
    Place at(i, out);
    Window<T> window(at, x, in);
    float signs[Pack<T>::size];
    for (float &sign : signs) sign = 1;
    Winners<T> winners = {};
    y[i] = window.pick(winners, at, signs);
    if (mask) mask[i] = winners;
}

/* The gradients of a 2x2 cell of the input, which lies in the four windows from its own to the right and down. */
template <typename T> struct Cell {
    Pack<T> gradients[4] = {};
    Winners<T> winners[4] = {};

    __device__ Cell(Place at, const Pack<T> *dy, const Winners<T> *taps, rn_shape out) {
        for (int window = 0; window < 4; window++) {
            int row = at.row + window / 2, column = at.column + window % 2, i = at.index(out, row, column);
            if (row >= out.h || column >= out.w) continue;
            gradients[window] = dy[i];
            winners[window] = taps[i];
        }
    }

    __device__ float gradient(int pixel, int j) const {
        float sum = 0;
#pragma unroll
        for (int window = 0; window < 4; window++) {
            int tap_row = pixel / 2 + 1 - window / 2 * 2, tap_column = pixel % 2 + 1 - window % 2 * 2;
            if (tap_row >= 0 && tap_column >= 0 && winners[window].is(j, 3 * tap_row + tap_column))
                sum += gradients[window][j];
        }
        return sum;
    }
};

template <typename T>
__global__ void max_pool_grad(Pack<T> *dx, const Pack<T> *dy, const Winners<T> *mask, rn_shape in, rn_shape out,
                              unsigned packs) {
    pdl_wait_and_trigger();
    if (global_thread() >= packs) return;
    Place at(global_thread(), out);
    Cell<T> cell(at, dy, mask, out);
#pragma unroll
    for (int pixel = 0; pixel < 4; pixel++) {
        float sums[Pack<T>::size];
        for (int j = 0; j < Pack<T>::size; j++) sums[j] = cell.gradient(pixel, j);
        if (int i = at.in_cell(in, pixel); i >= 0) dx[i] = Pack<T>::of(sums);
    }
}

/* So many threads share the pixels of one pack of channels that the 49 of a 224 px image take one round of loads. */
enum { AVERAGING_THREADS = 8, AVERAGED_AT_ONCE = 7 };

template <typename T> __global__ void __launch_bounds__(128, 1) avg_pool(Pack<T> *y, const Pack<T> *x, rn_shape in) {
    /* Neighbouring threads take neighbouring packs, so that a warp reads whole sectors. */
    constexpr int across = 32 / AVERAGING_THREADS;
    int item = global_thread() / 32 * across + threadIdx.x % across, helper = threadIdx.x % 32 / across,
        pixels = in.h * in.w;
    int own = min(item, in.n * in.c - 1);
    const Pack<T> *first = x + own / in.c * pixels * in.c + own % in.c;
    float sums[Pack<T>::size] = {}, share = 1.0f / pixels;
    pdl_wait_and_trigger();
    for (int start = helper; start < pixels; start += AVERAGED_AT_ONCE * AVERAGING_THREADS) {
        Pack<T> values[AVERAGED_AT_ONCE];
        for (int k = 0; k < AVERAGED_AT_ONCE; k++)
            values[k] = first[min(start + k * AVERAGING_THREADS, pixels - 1) * in.c];
        for (int k = 0; k < AVERAGED_AT_ONCE; k++) {
            float weight = start + k * AVERAGING_THREADS < pixels ? share : 0;
            for (int j = 0; j < Pack<T>::size; j++) sums[j] += weight * values[k][j];
        }
    }
    for (int distance = across; distance < 32; distance *= 2)
        for (int j = 0; j < Pack<T>::size; j++) sums[j] += __shfl_xor_sync(~0u, sums[j], distance);
    if (item == own && helper == 0) y[item] = Pack<T>::of(sums);
}

template <typename T> __global__ void avg_pool_grad(Pack<T> *dx, const Pack<T> *dy, rn_shape in, unsigned packs) {
    pdl_wait_and_trigger();
    unsigned i = global_thread();
    if (i >= packs) return;
    Place at(i, in);
    Pack<T> gradient = dy[at.image * in.c + at.pack];
    float shares[Pack<T>::size], share = 1.0f / (in.h * in.w);
    for (int j = 0; j < Pack<T>::size; j++) shares[j] = gradient[j] * share;
    dx[i] = Pack<T>::of(shares);
}

template <typename T>
rs_status launch_typed(const rn_task *task, rn_id large, rn_id small, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    rn_shape in = shape_of(task, large), out = shape_of(task, small);
    unsigned in_packs = count_packs<T>(in), out_packs = count_packs<T>(out);
    in.c = out.c = in.c / Pack<T>::size;
    Pack<T> *x = packs_of<T>(task, large), *y = packs_of<T>(task, small);
    switch (node->op) {
    case RN_MAX_POOL:
        return launch_kernel(max_pool<T>, threads_for(out_packs), queue, err, y,
                             data_of<Winners<T>>(task, node->out.mask), x, in, out, out_packs);
    case RN_MAX_POOL_GRAD:
        return launch_kernel(max_pool_grad<T>, threads_for(out_packs), queue, err, x, y,
                             data_of<Winners<T>>(task, node->in.mask), in, out, out_packs);
    case RN_AVG_POOL:
        return launch_kernel(avg_pool<T>, threads_for(out_packs * AVERAGING_THREADS, 128), queue, err, y, x, in);
    default: return launch_kernel(avg_pool_grad<T>, threads_for(in_packs), queue, err, x, y, in, in_packs);
    }
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    rn_id large = in.x ? in.x : out.dx, small = in.x ? out.y : in.dy;
    return with_type(dtype_of(task, large),
                     [&](auto type) { return launch_typed<decltype(type)>(task, large, small, queue, err); });
}

} // namespace

RN_FAMILY(pool, (offer_for<RN_MAX_POOL, RN_MAX_POOL_GRAD, RN_AVG_POOL, RN_AVG_POOL_GRAD>), nullptr, nullptr, launch);
