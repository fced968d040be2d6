/* The 7x7 stem straight from three-channel images on Hopper, with its bias, ReLU and, in inference, the max pool.
 *
 * A row of the window is 21 neighbouring values of an image row, or 24 with zeros in the filter on either side, which
 * keeps it aligned to words. So a block copies a patch of the image as it is, and each thread picks its part of A from
 * there into registers: no im2col is ever stored. The tile's outputs stay in shared memory for the pool. Blocks are
 * persistent, as each first has to rearrange the filters. */
#include "model/cuda/kernels/partial_sums.cuh"
#include "model/cuda/sm90/instructions.cuh"

namespace {

enum { THREADS = 512, FILTERS = 64, WINDOW = 7, COLOURS = 3, WINDOW_VALUES = 24, PATCH_PITCH = 128 };

template <typename T, bool pool> struct Tile {
    /* Outputs written, and outputs of the convolution that they need: 256 at most, a row of A each. */
    static constexpr int out_height = pool ? 7 : 16, out_width = pool ? 8 : 16;
    static constexpr int height = pool ? 2 * out_height + 1 : out_height, width = pool ? 2 * out_width + 1 : out_width;
    static constexpr int patch_rows = 2 * height + WINDOW - 2, loads = ceil_div(patch_rows * PATCH_PITCH, int(THREADS));
    static constexpr int size = Pack<T>::size, packs = FILTERS / size;
    static constexpr int row_packs = WINDOW_VALUES / size; /* in a row of the window */

    uint4 filters[row_packs][FILTERS][8]; /* eight rows of the window, the last all zeros, as swizzled tiles of B */
    alignas(16) T patch[loads * THREADS];
    Pack<T> outputs[THREADS / 2][packs + 1]; /* one more, so that neighbouring rows start in different banks */
};

template <typename T> struct Stem {
    const T *x, *w, *bias;
    Pack<T> *y;
    rn_shape in, out;
    int conv_height, conv_width, tiles_across, tiles_down, tiles;
    bool rectify;
    float2 *partial_sums; /* may be absent */
};

template <typename T> using Sums = ColumnSums<Pack<T>::size, FILTERS / Pack<T>::size>;

/* wgmma would cut tf32 operands short. */
template <typename T> __device__ T rounded(T value) {
    if constexpr (std::is_same_v<T, float>)
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(reinterpret_cast<uint32_t &>(value)) : "f"(value));
    return value;
}

template <typename T, bool pool> __device__ void arrange_filters(Tile<T, pool> &tile, const T *w) {
    int filter = threadIdx.x / 8, row = threadIdx.x % 8;
    const T *source = w + (filter * WINDOW + row) * WINDOW * COLOURS - 1;
    alignas(16) T values[WINDOW_VALUES];
#pragma unroll
    for (int i = 0; i < WINDOW_VALUES; i++)
        values[i] = row < WINDOW && i >= 1 && i <= WINDOW * COLOURS ? rounded(source[i]) : T(0.0f);
#pragma unroll
    for (int i = 0; i < tile.row_packs; i++) {
        int pack = row * tile.row_packs + i;
        tile.filters[pack / 8][filter][(pack ^ filter) % 8] = reinterpret_cast<const uint4 *>(values)[i];
    }
    fence_async_proxy();
}

/* The first output of the convolution in a tile: (column, row, image). */
template <typename T, bool pool> __device__ int3 origin_of(unsigned index, const Stem<T> &stem) {
    using Shape = Tile<T, pool>;
    int line = index / stem.tiles_across, image = line / unsigned(stem.tiles_down);
    int left = (index - line * stem.tiles_across) * Shape::out_width,
        top = (line - image * stem.tiles_down) * Shape::out_height;
    return {pool ? 2 * left - 1 : left, pool ? 2 * top - 1 : top, image};
}

template <typename T, int loads> __device__ void load_patch(T (&values)[loads], int3 origin, const Stem<T> &stem) {
    int pitch = stem.in.w * COLOURS, column = (2 * origin.x - WINDOW / 2) * COLOURS - 1 + threadIdx.x % PATCH_PITCH;
    int row = 2 * origin.y - WINDOW / 2 + threadIdx.x / PATCH_PITCH;
    unsigned rows = column >= 0 && column < pitch ? stem.in.h : 0;
    const T *source = stem.x + ((origin.z * stem.in.h + row) * pitch + column);
#pragma unroll
    for (int i = 0, down = 0; i < loads; i++, down += THREADS / PATCH_PITCH)
        values[i] = unsigned(row + down) < rows ? source[down * pitch] : T(0.0f);
}

/* `windows` are the first words of this thread's two pixels' windows, plus its place in a pack. */
template <typename T, bool pool>
__device__ void multiply(float (&sums)[FILTERS / 2], const Tile<T, pool> &tile, const uint32_t *const (&windows)[2]) {
    constexpr int row_packs = Tile<T, pool>::row_packs, packs = WINDOW * row_packs, steps = ceil_div(packs, 2),
                  at_once = 6;
    const uint32_t filters = tile_descriptor(shared_address(tile.filters));
#pragma unroll
    for (int first = 0; first < steps; first += at_once) {
        uint32_t a[at_once][4];
#pragma unroll
        for (int i = 0; i < 4 * at_once; i++) {
            int pack = 2 * first + i / 2,
                word = pack / row_packs * (PATCH_PITCH * sizeof(T) / 4) + pack % row_packs * 4;
            a[i / 4][i % 4] = pack < packs ? windows[i % 2][word] : 0;
        }
        pin(sums);
        mma_begin();
#pragma unroll
        for (int step = first; step < min(first + at_once, steps); step++)
            mma_from_registers<T>(sums, a[step - first], filters + step / 4 * (SQUARE_BYTES / 16) + step % 4 * 2);
        mma_commit();
        mma_wait<0>();
        pin(sums);
    }
}

template <typename T> __device__ void store_pair(Pack<T> *row, int column, const float (&pair)[2]) {
    T *to = reinterpret_cast<T *>(row) + column;
    if constexpr (sizeof(T) == 4) *reinterpret_cast<float2 *>(to) = {pair[0], pair[1]};
    if constexpr (sizeof(T) == 2) *reinterpret_cast<uint32_t *>(to) = Pack<T>::join(pair, 0);
}

template <typename T, bool pool>
__device__ void write_tile(const Tile<T, pool> &tile, int3 origin, const Stem<T> &stem, Sums<T> &column_sums) {
    using Shape = Tile<T, pool>;
    float2 sums[Shape::size] = {};
#pragma unroll
    for (int first = 0; first < Shape::out_height * Shape::out_width * Shape::packs; first += THREADS) {
        unsigned i = first + threadIdx.x, pack = i % Shape::packs;
        int across = i / Shape::packs % Shape::out_width, down = i / Shape::packs / Shape::out_width;
        int column = across + (pool ? (origin.x + 1) / 2 : origin.x),
            row = down + (pool ? (origin.y + 1) / 2 : origin.y);
        if (down >= Shape::out_height || row >= stem.out.h || column >= stem.out.w) continue;
        int pixel = (down * Shape::width + across) * (pool ? 2 : 1);
        Pack<T> best = floor_for<T>(stem.rectify);
#pragma unroll
        for (int tap = 0; tap < (pool ? 9 : 1); tap++)
            best = larger(best, tile.outputs[pixel + tap / 3 * Shape::width + tap % 3][pack]);
        stem.y[((origin.z * stem.out.h + row) * stem.out.w + column) * Shape::packs + pack] = best;
        add_pack(sums, best, best);
    }
    if (!pool) column_sums.add(sums);
}

/* The bound leaves registers for the next kernel to start beside this one. */
template <typename T, bool pool> __global__ void __launch_bounds__(640) convolve(const __grid_constant__ Stem<T> stem) {
    using Shape = Tile<T, pool>;
    extern __shared__ __align__(1024) char shared[];
    __shared__ float2 biases[FILTERS / 2];
    Shape &tile = *reinterpret_cast<Shape *>(shared + -shared_address(shared) % 1024);
    pdl_wait_and_trigger();
    int3 next = origin_of<T, pool>(blockIdx.x, stem);
    T patch[Shape::loads];
    load_patch(patch, next, stem);
    if (threadIdx.x < FILTERS)
        reinterpret_cast<float *>(biases)[threadIdx.x] = stem.bias ? float(stem.bias[threadIdx.x]) : 0;
    arrange_filters(tile, stem.w);

    int quarter = threadIdx.x % 4, pixel = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    const uint32_t *windows[2];
    for (int i = 0; i < 2; i++) {
        int at = min(pixel + 8 * i, Shape::height * Shape::width - 1);
        const T *corner = tile.patch + 2 * (at / Shape::width * PATCH_PITCH + at % Shape::width * COLOURS);
        windows[i] = reinterpret_cast<const uint32_t *>(corner) + quarter;
    }
    Sums<T> column_sums;
    for (int index = blockIdx.x; index < stem.tiles;) {
        int3 origin = next;
        for (int i = 0; i < Shape::loads; i++) tile.patch[i * THREADS + threadIdx.x] = rounded(patch[i]);
        __syncthreads(); /* the patch is whole, and the last tile's outputs have been read */
        index += gridDim.x;
        if (index < stem.tiles) load_patch(patch, next = origin_of<T, pool>(index, stem), stem);

        float sums[FILTERS / 2];
        for (int i = 0; i < FILTERS / 2; i++)
            sums[i] = i % 2 ? biases[i / 4 * 4 + quarter].y : biases[i / 4 * 4 + quarter].x;
        multiply(sums, tile, windows);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int at = pixel + 8 * i;
            /* The ReLU comes with the pool, so 0 can stand in for the pool's padding. */
            bool padding = pool && (unsigned(origin.y + at / Shape::width) >= stem.conv_height ||
                                    unsigned(origin.x + at % Shape::width) >= stem.conv_width);
#pragma unroll
            for (int j = 0; j < FILTERS / 8; j++) {
                float pair[2];
                for (int k = 0; k < 2; k++) pair[k] = padding ? 0 : sums[4 * j + 2 * i + k];
                store_pair(tile.outputs[at], 8 * j + 2 * quarter, pair);
            }
        }
        __syncthreads(); /* the outputs are whole, and the patch has been read */
        write_tile(tile, origin, stem, column_sums);
    }
    static_assert(sizeof tile.patch >= THREADS / 32 * FILTERS * sizeof(float2));
    if (!pool && stem.partial_sums)
        column_sums.write(stem.partial_sums + blockIdx.x * FILTERS, FILTERS, reinterpret_cast<float2 *>(tile.patch),
                          FILTERS, THREADS / 32);
}

/* Across, down and in all. */
template <typename T, bool pool> int3 count_tiles(rn_shape out) {
    int across = ceil_div(out.w, Tile<T, pool>::out_width), down = ceil_div(out.h, Tile<T, pool>::out_height);
    return {across, down, out.n * across * down};
}

bool can_run(const rn_task *task) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return false;
    rn_shape w = shape_of(task, node->in.w);
    bool fits = w.n == FILTERS && w.h == WINDOW && w.w == WINDOW && w.c == COLOURS && node->stride == 2 &&
                node->pad == WINDOW / 2;
    return fits && !node->in.z && !node->in.px && (!node->pool || node->relu);
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    if (can_run(task)) rn_offer(offers, "rn50:stem%s", task->node->pool ? " pool" : "");
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (!norm_after(task) || !can_run(task) || task->node->pool) return;
    int blocks = min(count_tiles<float, false>(shape_of(task, task->node->out.y)).z, task->gpu->sms);
    pass_sums(rn_offer(offers, "rn50:stem sums"), blocks);
}

template <typename T, bool pool>
rs_status run(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_node *node = task->node;
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, node);
    rn_shape out = shape_of(task, node->out.y);
    int3 tiles = count_tiles<T, pool>(out);
    Stem<T> stem = {data_of<T>(task, node->in.x),
                    data_of<T>(task, node->in.w),
                    data_of<T>(task, node->in.b),
                    packs_of<T>(task, node->out.y),
                    conv.x,
                    out,
                    conv.y.h,
                    conv.y.w,
                    tiles.x,
                    tiles.y,
                    tiles.z,
                    node->relu,
                    kernel->candidate.fused ? static_cast<float2 *>(queue->workspace) : nullptr};
    Geometry geometry = {unsigned(min(stem.tiles, task->gpu->sms)), THREADS, sizeof(Tile<T, pool>) + 1024};
    return launch_kernel(convolve<T, pool>, geometry, queue, err, stem);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        return (task->node->pool ? run<decltype(type), true> : run<decltype(type), false>)(kernel, task, queue, err);
    });
}

} // namespace

RN_FAMILY(sm90_stem, offer, offer_fused, make_room_for_sums, launch);
