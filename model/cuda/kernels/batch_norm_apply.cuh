/* Batch norm's second pass as a launch of its own, from the coefficients that `gather` leaves.
 *
 * It is many short blocks, which fit in beside the other streams' kernels. They start from the last rows, which are the
 * likeliest to be in the cache still, and load them while `gather` runs: that has waited for all else. */
#pragma once

#include <type_traits>

#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/kernels/pool.cuh"

enum { APPLYING_THREADS = 256 };

/* Waits for `gather`, and loads what it has left for one pack of channels. */
template <typename Factors, int size>
__device__ void receive(Factors (&factors)[size], const float4 *coefficients, int pack) {
    constexpr int count = sizeof factors / sizeof(float4);
    pdl_wait_and_trigger();
    for (int j = 0; j < count; j++) reinterpret_cast<float4 *>(factors)[j] = coefficients[pack * count + j];
}

/* 2^width_bits neighbouring threads cover the block's packs of one row. */
template <typename Op, int in_flight>
__global__ void __launch_bounds__(APPLYING_THREADS)
    apply(Op op, int all_rows, int packs, int width_bits, const float4 *coefficients) {
    unsigned strips = packs >> width_bits, block = gridDim.x - 1 - blockIdx.x;
    int pack = (block % strips << width_bits) + threadIdx.x % (1u << width_bits);
    int step = APPLYING_THREADS >> width_bits;
    int first = block / strips * in_flight * step + (threadIdx.x >> width_bits);
    typename Op::Row rows[in_flight] = {};
#pragma unroll
    for (int k = 0, row = first; k < in_flight; k++, row += step)
        if (row < all_rows) op.load_last(rows[k], row * packs + pack);
    alignas(16) typename Op::Factors factors[Op::size];
    receive(factors, coefficients, pack);
#pragma unroll
    for (int k = 0, row = first; k < in_flight; k++, row += step)
        op.write(rows[k], factors, row < all_rows ? row * packs + pack : -1);
}

/* A merged max pool. A thread takes one pack of its result. */
template <typename T> struct Pooling {
    Pack<T> *picked;
    Winners<T> *taps;
    rn_shape in, out;
    unsigned packs;
};

/* Batch norm and ReLU keep or reverse the order of a channel's values, so the pool can come first. */
template <typename T>
__global__ void __launch_bounds__(APPLYING_THREADS)
    apply_pooled(Forward<T> op, Pooling<T> pool, const float4 *coefficients) {
    constexpr int size = Pack<T>::size;
    unsigned i = (gridDim.x - 1 - blockIdx.x) * blockDim.x + threadIdx.x;
    bool inside = i < pool.packs;
    Place at(inside ? i : 0, pool.out);
    Window<T> window(at, op.x, pool.in);
    float signs[size];
    for (int j = 0; j < size; j++) {
        float weight = op.weight[at.pack * size + j];
        signs[j] = weight > 0 ? 1.0f : weight < 0 ? -1.0f : 0;
    }
    Winners<T> winners = {};
    typename Forward<T>::Row row = {window.pick(winners, at, signs)};
    alignas(16) float2 factors[size];
    receive(factors, coefficients, at.pack);
    op.write(row, factors, inside ? int(i) : -1);
    if (!inside) return;
    pool.picked[i] = row.x;
    pool.taps[i] = winners;
}

template <template <typename> class Op, typename T>
rs_status launch_second_pass(const Op<T> &op, const float4 *coefficients, int rows_in_flight, const rn_task *task,
                             const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    if (!node->out.y && !node->out.dx) return RS_OK;
    rn_shape x = shape_of(task, node->in.x);
    x.c /= Pack<T>::size;
    if constexpr (std::is_same_v<Op<T>, Forward<T>>) {
        if (node->pool) {
            Pooling<T> pool = {packs_of<T>(task, node->out.picked), data_of<Winners<T>>(task, node->out.taps), x,
                               shape_of(task, node->out.picked)};
            pool.out.c = x.c;
            pool.packs = rn_shape_count(pool.out);
            return launch_kernel(apply_pooled<T>, threads_for(pool.packs, APPLYING_THREADS), queue, err, op, pool,
                                 coefficients);
        }
    }
    RS_ASSERT(!node->pool);
    int rows = x.n * x.h * x.w, width_bits = __builtin_ctz(x.c | 32);
    unsigned blocks = ceil_div(rows, rows_in_flight * APPLYING_THREADS >> width_bits) * (x.c >> width_bits);
    return launch_kernel(rows_in_flight == 4 ? apply<Op<T>, 4> : apply<Op<T>, 2>, {blocks, APPLYING_THREADS}, queue,
                         err, op, rows, x.c, width_bits, coefficients);
}
