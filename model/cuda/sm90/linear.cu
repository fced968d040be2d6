/* A linear layer on few rows: the classifier. Its time is that of fetching the filters, so they are spread over many
 * blocks, which load them into registers before the input exists. A block's warps split the reduction.
 *
 * A lane loads 16 neighbouring bytes of a row, and uses them as its words of two fragments. That permutes the channels,
 * but alike in the input and in the filters. */
#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/warp_mma.cuh"

namespace {

enum { WARPS = 16, ROWS = 16, FILTERS = 8, MOST_ROWS = 32 };
enum { ROUND_PACKS = 4 * WARPS }; /* of a row, that the block loads at once */

template <typename T> struct Linear {
    const uint4 *x, *w;
    const T *bias; /* may be absent */
    T *y;
    int rows, filters, packs; /* in a row */
};

/* Zeros for what lies outside the matrix. */
template <int count>
__device__ void load_row(uint4 (&own)[count], const uint4 *matrix, int row, int rows, int first, int packs) {
#pragma unroll
    for (int i = 0, pack = first; i < count; i++, pack += ROUND_PACKS)
        own[i] = row < rows && pack < packs ? __ldcg(matrix + (row * packs + pack)) : uint4{};
}

template <typename T> __global__ void __launch_bounds__(32 * WARPS) multiply(const __grid_constant__ Linear<T> layer) {
    constexpr int rounds = 2 * sizeof(T); /* in flight: 2048 channels */
    __shared__ float parts[WARPS][ROWS * FILTERS];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, first_pack = 4 * warp + lane % 4;
    const int first_filter = blockIdx.x * FILTERS, first_row = blockIdx.y * ROWS;
    const int out_filter = first_filter + threadIdx.x % FILTERS, out_row = first_row + threadIdx.x / FILTERS;
    const bool writes = threadIdx.x < ROWS * FILTERS && out_filter < layer.filters && out_row < layer.rows;
    uint4 w[rounds];
    load_row(w, layer.w, first_filter + lane / 4, layer.filters, first_pack, layer.packs);
    const T bias = writes && layer.bias ? __ldcg(layer.bias + out_filter) : T(0.0f);
    pdl_wait_and_trigger();

    float sums[4] = {};
    for (int done = 0; done < layer.packs; done += rounds * ROUND_PACKS) {
        uint4 x[2][rounds];
        if (done) load_row(w, layer.w, first_filter + lane / 4, layer.filters, done + first_pack, layer.packs);
        load_row(x[0], layer.x, first_row + lane / 4, layer.rows, done + first_pack, layer.packs);
        load_row(x[1], layer.x, first_row + lane / 4 + 8, layer.rows, done + first_pack, layer.packs);
#pragma unroll
        for (int i = 0; i < rounds; i++) {
            uint4 upper = rounded_pack<T>(x[0][i]), lower = rounded_pack<T>(x[1][i]), b = rounded_pack<T>(w[i]);
            mma_sync<T>(sums, {upper.x, lower.x, upper.y, lower.y}, {b.x, b.y});
            mma_sync<T>(sums, {upper.z, lower.z, upper.w, lower.w}, {b.z, b.w});
        }
    }
    reinterpret_cast<float2 *>(parts[warp])[lane] = {sums[0], sums[1]};
    reinterpret_cast<float2 *>(parts[warp])[32 + lane] = {sums[2], sums[3]};
    __syncthreads(); /* every warp's part is there */
    if (!writes) return;
    float total = float(bias);
#pragma unroll
    for (int i = 0; i < WARPS; i++) total += parts[i][threadIdx.x];
    layer.y[out_row * layer.filters + out_filter] = T(total);
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    const rn_node *node = task->node;
    if (!rn_node_is_pointwise(task->graph, node) || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return RS_OK;
    rn_shape x = shape_of(task, node->in.x);
    bool whole_packs = x.c * rn_dtype_bytes(dtype_of(task, node->in.x)) % sizeof(uint4) == 0;
    bool plain = !node->in.z && !node->relu && !rn_node_is_merged(node);
    if (plain && whole_packs && x.h * x.w == 1 && x.n <= MOST_ROWS) rn_offer(offers, "rn50:linear");
    return RS_OK;
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in;
    rn_shape x = shape_of(task, in.x);
    int filters = shape_of(task, in.w).n;
    return with_type(dtype_of(task, in.x), [&](auto type) {
        using T = decltype(type);
        Linear<T> layer = {data_of<uint4>(task, in.x),
                           data_of<uint4>(task, in.w),
                           data_of<T>(task, in.b),
                           data_of<T>(task, task->node->out.y),
                           x.n,
                           filters,
                           x.c / Pack<T>::size};
        dim3 blocks(ceil_div<int>(filters, FILTERS), ceil_div<int>(x.n, ROWS));
        return launch_kernel(multiply<T>, {blocks, 32 * WARPS}, queue, err, layer);
    });
}

} // namespace

RN_FAMILY(sm90_linear, offer, nullptr, nullptr, launch);
