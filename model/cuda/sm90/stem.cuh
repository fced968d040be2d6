/* The 7x7 stem straight from three-channel images on Hopper, with its bias, ReLU and, in inference, the max pool.
 *
 * A row of the window is 21 neighbouring values of an image row, or 24 with zeros in the filter on either side, which
 * keeps it aligned to words. So a block copies a patch of the image as it is, and each thread picks its part of A from
 * there into registers: no im2col is ever stored. The tile's outputs stay in shared memory for the pool. Blocks are
 * persistent, as each first has to rearrange the filters. */
#pragma once

#include "model/cuda/kernels/partial_sums.cuh"
#include "model/cuda/sm90/instructions.cuh"

namespace stem {

enum { THREADS = 512, FILTERS = 64, WINDOW = 7, COLOURS = 3, WINDOW_VALUES = 24, PATCH_PITCH = 128 };

/* A small tile is for a single image, which it spreads over more SMs. */
enum Cut { UNPOOLED, POOLED, POOLED_SMALL };

template <typename T, Cut cut> struct Tile {
    static constexpr bool pool = cut != UNPOOLED;
    /* Outputs written, and outputs of the convolution that they need: 256 at most, a row of A each. */
    static constexpr int out_height = !pool ? 16 : cut == POOLED ? 7 : 4;
    static constexpr int out_width = !pool ? 16 : cut == POOLED ? 8 : 7;
    static constexpr int height = pool ? 2 * out_height + 1 : out_height, width = pool ? 2 * out_width + 1 : out_width;
    static constexpr int patch_rows = 2 * height + WINDOW - 2, loads = ceil_div(patch_rows * PATCH_PITCH, int(THREADS));
    static constexpr int size = Pack<T>::size, packs = FILTERS / size;
    static constexpr int row_packs = WINDOW_VALUES / size; /* in a row of the window */

    uint4 filters[row_packs][FILTERS][8]; /* eight rows of the window, the last all zeros, as swizzled tiles of B */
    alignas(16) T patch[loads * THREADS];
    Pack<T> outputs[THREADS / 2][packs + 1]; /* one more, so that neighbouring rows start in different banks */
    float2 biases[FILTERS / 2];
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

/* Starts copying 16 bytes to shared memory. */
inline __device__ void copy_pack(void *to, const void *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}
/* For those of this thread. */
inline __device__ void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/* The filters have come as they are stored, in the place of the outputs. */
template <typename T, Cut cut> __device__ void arrange_filters(Tile<T, cut> &tile) {
    const T *w = reinterpret_cast<const T *>(tile.outputs);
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
template <typename T, Cut cut> __device__ int3 origin_of(unsigned index, const Stem<T> &stem) {
    using Shape = Tile<T, cut>;
    constexpr bool pool = Shape::pool;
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
template <typename T, Cut cut>
__device__ void multiply(float (&sums)[FILTERS / 2], const Tile<T, cut> &tile, const uint32_t *const (&windows)[2]) {
    constexpr int row_packs = Tile<T, cut>::row_packs, packs = WINDOW * row_packs, steps = ceil_div(packs, 2),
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

template <typename T, Cut cut, typename Store>
__device__ void write_tile(const Tile<T, cut> &tile, int3 origin, const Stem<T> &stem, Sums<T> &column_sums,
                           Store store) {
    using Shape = Tile<T, cut>;
    constexpr bool pool = Shape::pool;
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
        store(&stem.y[((origin.z * stem.out.h + row) * stem.out.w + column) * Shape::packs + pack], best);
        add_pack(sums, best, best);
    }
    if (!pool) column_sums.add(sums);
}

/* Starts loading the block's first patch, and the filters. */
template <typename T, Cut cut, int loads>
__device__ void request_operands(T (&patch)[loads], Tile<T, cut> &tile, const Stem<T> &stem) {
    constexpr int packs = FILTERS * WINDOW * WINDOW * COLOURS / Pack<T>::size;
    static_assert(packs * sizeof(uint4) <= sizeof tile.outputs);
#pragma unroll
    for (int i = threadIdx.x; i < packs; i += THREADS)
        copy_pack(reinterpret_cast<uint4 *>(tile.outputs) + i, reinterpret_cast<const uint4 *>(stem.w) + i);
    load_patch(patch, origin_of<T, cut>(blockIdx.x, stem), stem);
    if (threadIdx.x < FILTERS)
        reinterpret_cast<float *>(tile.biases)[threadIdx.x] = stem.bias ? float(stem.bias[threadIdx.x]) : 0;
}

/* Computes the block's tiles, once every thread's copies have landed. `store(address, pack)` writes the output. */
template <typename T, Cut cut, int loads, typename Store>
__device__ void convolve_tiles(T (&patch)[loads], Tile<T, cut> &tile, const Stem<T> &stem, Store store) {
    using Shape = Tile<T, cut>;
    constexpr bool pool = Shape::pool;
    const float2 *biases = tile.biases;
    int3 next = origin_of<T, cut>(blockIdx.x, stem);
    arrange_filters(tile);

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
        __syncthreads(); /* the patch is whole, and what was in the outputs' place has been read */
        index += gridDim.x;
        if (index < stem.tiles) load_patch(patch, next = origin_of<T, cut>(index, stem), stem);

        float sums[FILTERS / 2];
        for (int i = 0; i < FILTERS / 2; i++)
            sums[i] = i % 2 ? biases[i / 4 * 4 + quarter].y : biases[i / 4 * 4 + quarter].x;
        if (cut != POOLED_SMALL || uniform(threadIdx.x / 128) * 64 < Shape::height * Shape::width)
            multiply(sums, tile, windows);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int at = pixel + 8 * i;
            if (cut == POOLED_SMALL && at >= Shape::height * Shape::width) break;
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
        write_tile(tile, origin, stem, column_sums, store);
    }
    static_assert(pool || sizeof tile.patch >= THREADS / 32 * FILTERS * sizeof(float2));
    if (!pool && stem.partial_sums)
        column_sums.write(stem.partial_sums + blockIdx.x * FILTERS, FILTERS, reinterpret_cast<float2 *>(tile.patch),
                          FILTERS, THREADS / 32);
}

/* Across, down and in all. */
template <typename T, Cut cut> int3 count_tiles(rn_shape out) {
    int across = ceil_div(out.w, Tile<T, cut>::out_width), down = ceil_div(out.h, Tile<T, cut>::out_height);
    return {across, down, out.n * across * down};
}

template <typename T, Cut cut> Stem<T> arguments_for(const rn_task *task, float2 *partial_sums) {
    const rn_node *node = task->node;
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, node);
    rn_shape out = shape_of(task, node->out.y);
    int3 tiles = count_tiles<T, cut>(out);
    return {data_of<T>(task, node->in.x),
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
            partial_sums};
}

} // namespace stem
