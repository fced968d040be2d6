/* The 3x3 max pool and the global average pool, with their gradients. Shapes' c counts packs here. */
#include "model/cuda/kernels/tally.cuh"

namespace {

/* For each channel of a pack, which of the window's nine pixels won. */
template <typename T> struct alignas(Pack<T>::size) Winners { uint8_t taps[Pack<T>::size]; };

struct Place {
    int image, row, column, pack;

    __device__ Place(unsigned i, rn_shape shape)
        : image(i / shape.c / shape.w / shape.h), row(i / shape.c / shape.w % shape.h), column(i / shape.c % shape.w),
          pack(i % shape.c) {}
    __device__ int index(rn_shape shape, int at_row, int at_column) const {
        return ((image * shape.h + at_row) * shape.w + at_column) * shape.c + pack;
    }
    /* One of the four pixels of the input under this place of the output, or -1 if it lies outside. */
    __device__ int in_cell(rn_shape in, int pixel) const {
        int at_row = 2 * row + pixel / 2, at_column = 2 * column + pixel % 2;
        return at_row < in.h && at_column < in.w ? index(in, at_row, at_column) : -1;
    }
};

template <typename T>
__global__ void max_pool(Pack<T> *y, Winners<T> *mask, const Pack<T> *x, rn_shape in, rn_shape out, unsigned packs) {
    take_turn();
    unsigned i = global_thread();
    if (i >= packs) return;
    Place at(i, out);
    /* Clamping repeats a pixel of the window, so that all nine loads can be issued without a branch. */
    Pack<T> window[9];
    for (int tap = 0; tap < 9; tap++)
        window[tap] = x[at.index(in, min(max(2 * at.row - 1 + tap / 3, 0), in.h - 1),
                                 min(max(2 * at.column - 1 + tap % 3, 0), in.w - 1))];
    float best[Pack<T>::size];
    Winners<T> winners;
#pragma unroll
    for (int j = 0; j < Pack<T>::size; j++) {
        int winner = 0;
        best[j] = window[0][j];
        for (int tap = 1; tap < 9; tap++) {
            if (!(window[tap][j] > best[j] || isnan(window[tap][j]))) continue;
            best[j] = window[tap][j];
            winner = tap;
        }
        /* A repeat above or to the left comes first, and so wins in its original's stead. */
        winners.taps[j] = winner + (at.row == 0 && winner < 3 ? 3 : 0) + (at.column == 0 && winner % 3 == 0);
    }
    y[i] = Pack<T>::of(best);
    if (mask) mask[i] = winners;
}

/* The gradients of a 2x2 cell of the input, which lies in the four windows from its own to the right and down. */
template <typename T>
__device__ void unpool(Pack<T> (&cell)[4], Place at, const Pack<T> *dy, const Winners<T> *mask, rn_shape out) {
    Pack<T> gradients[4] = {};
    Winners<T> winners[4] = {};
    for (int window = 0; window < 4; window++) {
        int row = at.row + window / 2, column = at.column + window % 2;
        if (row >= out.h || column >= out.w) continue;
        gradients[window] = dy[at.index(out, row, column)];
        winners[window] = mask[at.index(out, row, column)];
    }
#pragma unroll
    for (int pixel = 0; pixel < 4; pixel++) {
        float sums[Pack<T>::size] = {};
#pragma unroll
        for (int window = 0; window < 4; window++) {
            int tap_row = pixel / 2 + 1 - window / 2 * 2, tap_column = pixel % 2 + 1 - window % 2 * 2;
            if (tap_row < 0 || tap_column < 0) continue;
            for (int j = 0; j < Pack<T>::size; j++)
                if (winners[window].taps[j] == 3 * tap_row + tap_column) sums[j] += gradients[window][j];
        }
        cell[pixel] = Pack<T>::of(sums);
    }
}

template <typename T>
__global__ void max_pool_grad(Pack<T> *dx, const Pack<T> *dy, const Winners<T> *mask, rn_shape in, rn_shape out,
                              unsigned packs) {
    take_turn();
    if (global_thread() >= packs) return;
    Place at(global_thread(), out);
    Pack<T> cell[4];
    unpool(cell, at, dy, mask, out);
    for (int pixel = 0; pixel < 4; pixel++)
        if (int i = at.in_cell(in, pixel); i >= 0) dx[i] = cell[pixel];
}

enum { SUMMED_CHANNELS = 64, SUMMING_WARPS = 8 };

/* The same for the stem's channels, with the sums of its batch norm, whose operands `x` and `passed` are. */
template <typename T>
__global__ void __launch_bounds__(32 * SUMMING_WARPS)
    max_pool_grad_summing(Pack<T> *dx, float2 *parts, const Pack<T> *dy, const Winners<T> *mask, const Pack<T> *x,
                          const uint8_t *passed, rn_shape in, rn_shape out, unsigned packs) {
    __shared__ float2 table[SUMMING_WARPS * SUMMED_CHANNELS];
    float2 sums[Pack<T>::size] = {};
    take_turn();
    for (unsigned first = global_thread(); first < packs; first += gridDim.x * blockDim.x) {
        Place at(first, out);
        Pack<T> cell[4], inputs[4];
        unsigned bits[4];
        for (int pixel = 0; pixel < 4; pixel++) {
            int i = max(at.in_cell(in, pixel), 0);
            inputs[pixel] = x[i];
            bits[pixel] = passed ? *mask_byte<T>(passed, i) : 0xff;
        }
        unpool(cell, at, dy, mask, out);
        for (int pixel = 0; pixel < 4; pixel++) {
            int i = at.in_cell(in, pixel);
            if (i < 0) continue;
            dx[i] = cell[pixel];
            add_pack(sums, masked(cell[pixel], bits[pixel]), inputs[pixel]);
        }
    }
    Tally<Pack<T>::size, SUMMED_CHANNELS / Pack<T>::size> tally;
    tally.add(sums);
    tally.write(parts + blockIdx.x * SUMMED_CHANNELS, SUMMED_CHANNELS, table, SUMMED_CHANNELS, SUMMING_WARPS);
}

/* So many threads share the pixels of one pack of channels that the 49 of a 224 px image take one round of loads. */
enum { AVERAGING_THREADS = 8, AVERAGED_AT_ONCE = 7 };

template <typename T> __global__ void __launch_bounds__(128, 1) avg_pool(Pack<T> *y, const Pack<T> *x, rn_shape in) {
    /* Neighbouring threads take neighbouring packs, so that a warp reads whole sectors. */
    constexpr int across = 32 / AVERAGING_THREADS;
    int item = global_thread() / 32 * across + threadIdx.x % across, part = threadIdx.x % 32 / across,
        pixels = in.h * in.w;
    int own = min(item, in.n * in.c - 1);
    const Pack<T> *first = x + own / in.c * pixels * in.c + own % in.c;
    float sums[Pack<T>::size] = {}, share = 1.0f / pixels;
    take_turn();
    for (int start = part; start < pixels; start += AVERAGED_AT_ONCE * AVERAGING_THREADS) {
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
    if (item == own && part == 0) y[item] = Pack<T>::of(sums);
}

template <typename T> __global__ void avg_pool_grad(Pack<T> *dx, const Pack<T> *dy, rn_shape in, unsigned packs) {
    take_turn();
    unsigned i = global_thread();
    if (i >= packs) return;
    Place at(i, in);
    Pack<T> gradient = dy[at.image * in.c + at.pack];
    float shares[Pack<T>::size], share = 1.0f / (in.h * in.w);
    for (int j = 0; j < Pack<T>::size; j++) shares[j] = gradient[j] * share;
    dx[i] = Pack<T>::of(shares);
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *err) {
    if (!task->summing)
        return offer_for<RN_MAX_POOL, RN_MAX_POOL_GRAD, RN_AVG_POOL, RN_AVG_POOL_GRAD>(offers, task, err);
    if (task->node->op != RN_MAX_POOL_GRAD || shape_of(task, task->node->in.dy).c != SUMMED_CHANNELS) return RS_OK;
    for (int resident = 1; resident <= 4; resident++) {
        int blocks = resident * task->gpu->processors;
        rn_offer(offers, "rn50:max_pool_grad summing %d blocks", blocks)->parts = blocks;
    }
    return RS_OK;
}

template <typename T>
rs_status launch_typed(const rn_task *task, unsigned parts, rn_id large, rn_id small, const rn_queue *queue,
                       rs_error *err) {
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
        if (parts) {
            const rn_operands &norm = rn_node_fed_norm(task->graph, node)->in;
            return launch_kernel(max_pool_grad_summing<T>, {parts, 32 * SUMMING_WARPS}, queue, err, x,
                                 static_cast<float2 *>(queue->workspace), y, data_of<Winners<T>>(task, node->in.mask),
                                 packs_of<T>(task, norm.x), data_of<uint8_t>(task, norm.mask), in, out, out_packs);
        }
        return launch_kernel(max_pool_grad<T>, threads_for(out_packs), queue, err, x, y,
                             data_of<Winners<T>>(task, node->in.mask), in, out, out_packs);
    case RN_AVG_POOL:
        return launch_kernel(avg_pool<T>, threads_for(out_packs * AVERAGING_THREADS, 128), queue, err, y, x, in);
    default: return launch_kernel(avg_pool_grad<T>, threads_for(in_packs), queue, err, x, y, in, in_packs);
    }
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in, &out = task->node->out;
    rn_id large = in.x ? in.x : out.dx, small = in.x ? out.y : in.dy;
    return with_type(dtype_of(task, large), [&](auto type) {
        return launch_typed<decltype(type)>(task, kernel->candidate.parts, large, small, queue, err);
    });
}

} // namespace

RN_FAMILY(pool, offer, make_room_for_sums, launch);
