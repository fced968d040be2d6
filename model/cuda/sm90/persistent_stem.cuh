/* The stem with its bias, ReLU and max pool, as the persistent kernel's blocks compute it: a small tile each, on all
 * their warps at once.
 *
 * A row of the window is 21 neighbouring values of an image row, or 24 with zeros in the filter on either side, which
 * keeps it aligned to words. So a block copies a patch of the image as it is, and each thread picks its part of A from
 * there into registers: no im2col is ever stored. The tile's outputs stay in shared memory for the pool. */
#pragma once

#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/stem/shape.cuh"

namespace stem {

enum { THREADS = 512, WINDOW_VALUES = 24, PATCH_PITCH = 128 };
enum { PACKS = FILTERS / 8, ROW_PACKS = WINDOW_VALUES / 8 }; /* in a pixel of the output; in a row of the window */

/* Outputs written, and outputs of the convolution that they need, a row of A each. */
enum { OUT_HEIGHT = 4, OUT_WIDTH = 7, HEIGHT = 2 * OUT_HEIGHT + 1, WIDTH = 2 * OUT_WIDTH + 1 };
enum { LOADS = ceil_div<int>((2 * HEIGHT + WINDOW - 2) * PATCH_PITCH, THREADS) };

template <typename T> struct Tile {
    uint4 filters[ROW_PACKS][FILTERS][8]; /* eight rows of the window, the last all zeros, as swizzled tiles of B */
    alignas(16) T patch[LOADS * THREADS];
    Pack<T> outputs[HEIGHT * WIDTH][PACKS + 1]; /* one more, so that neighbouring rows start in different banks */
    float2 biases[FILTERS / 2];
};

template <typename T> struct Stem {
    const T *x, *w, *bias;
    Pack<T> *y;
    rn_shape in, out;
    int conv_height, conv_width, tiles_across, tiles_down, tiles;
};

/* The filters have come as they are stored, in the place of the outputs. */
template <typename T> __device__ void arrange_filters(Tile<T> &tile) {
    const T *w = reinterpret_cast<const T *>(tile.outputs);
    int filter = threadIdx.x / 8, row = threadIdx.x % 8;
    const T *source = w + (filter * WINDOW + row) * WINDOW * COLOURS - 1;
    alignas(16) T values[WINDOW_VALUES];
#pragma unroll
    for (int i = 0; i < WINDOW_VALUES; i++)
        values[i] = row < WINDOW && i >= 1 && i <= WINDOW * COLOURS ? source[i] : T(0.0f);
#pragma unroll
    for (int i = 0; i < ROW_PACKS; i++) {
        int pack = row * ROW_PACKS + i;
        tile.filters[pack / 8][filter][(pack ^ filter) % 8] = reinterpret_cast<const uint4 *>(values)[i];
    }
    fence_async_proxy();
}

/* The first output of the convolution in a tile: (column, row, image). */
template <typename T> __device__ int3 origin_of(unsigned index, const Stem<T> &stem) {
    int line = index / stem.tiles_across, image = line / unsigned(stem.tiles_down);
    int left = (index - line * stem.tiles_across) * OUT_WIDTH, top = (line - image * stem.tiles_down) * OUT_HEIGHT;
    return {2 * left - 1, 2 * top - 1, image};
}

template <typename T> __device__ void load_patch(T (&values)[LOADS], int3 origin, const Stem<T> &stem) {
    int pitch = stem.in.w * COLOURS, column = (2 * origin.x - WINDOW / 2) * COLOURS - 1 + threadIdx.x % PATCH_PITCH;
    int row = 2 * origin.y - WINDOW / 2 + threadIdx.x / PATCH_PITCH;
    unsigned rows = column >= 0 && column < pitch ? stem.in.h : 0;
    const T *source = stem.x + ((origin.z * stem.in.h + row) * pitch + column);
#pragma unroll
    for (int i = 0, down = 0; i < LOADS; i++, down += THREADS / PATCH_PITCH)
        values[i] = unsigned(row + down) < rows ? source[down * pitch] : T(0.0f);
}

/* `windows` are the first words of this thread's two pixels' windows, plus its place in a pack. */
template <typename T>
__device__ void multiply(float (&sums)[FILTERS / 2], const Tile<T> &tile, const uint32_t *const (&windows)[2]) {
    constexpr int packs = WINDOW * ROW_PACKS, steps = ceil_div(packs, 2), at_once = 6;
    const uint32_t filters = tile_descriptor(shared_address(tile.filters));
#pragma unroll
    for (int first = 0; first < steps; first += at_once) {
        uint32_t a[at_once][4];
#pragma unroll
        for (int i = 0; i < 4 * at_once; i++) {
            int pack = 2 * first + i / 2, word = pack / ROW_PACKS * (PATCH_PITCH / 2) + pack % ROW_PACKS * 4;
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

template <typename T, typename Store>
__device__ void pool(const Tile<T> &tile, int3 origin, const Stem<T> &stem, Store store) {
    int pack = threadIdx.x % PACKS, across = threadIdx.x / PACKS % OUT_WIDTH, down = threadIdx.x / PACKS / OUT_WIDTH;
    int column = across + (origin.x + 1) / 2, row = down + (origin.y + 1) / 2;
    if (down >= OUT_HEIGHT || row >= stem.out.h || column >= stem.out.w) return;
    Pack<T> best = {};
#pragma unroll
    for (int tap = 0; tap < 9; tap++)
        best = larger(best, tile.outputs[(2 * down + tap / 3) * WIDTH + 2 * across + tap % 3][pack]);
    store(&stem.y[((origin.z * stem.out.h + row) * stem.out.w + column) * PACKS + pack], best);
}

/* Starts loading the block's first patch, and the filters. */
template <typename T> __device__ void request_operands(T (&patch)[LOADS], Tile<T> &tile, const Stem<T> &stem) {
    constexpr int packs = FILTERS * WINDOW * WINDOW * COLOURS / Pack<T>::size;
    static_assert(packs * sizeof(uint4) <= sizeof tile.outputs);
#pragma unroll
    for (int i = threadIdx.x; i < packs; i += THREADS)
        copy_pack(reinterpret_cast<uint4 *>(tile.outputs) + i, reinterpret_cast<const uint4 *>(stem.w) + i);
    load_patch(patch, origin_of(blockIdx.x, stem), stem);
    if (threadIdx.x < FILTERS)
        reinterpret_cast<float *>(tile.biases)[threadIdx.x] = stem.bias ? float(stem.bias[threadIdx.x]) : 0;
}

/* Computes the block's tiles, once every thread's copies have landed. `store(address, pack)` writes the output. */
template <typename T, typename Store>
__device__ void convolve_tiles(T (&patch)[LOADS], Tile<T> &tile, const Stem<T> &stem, Store store) {
    const float2 *biases = tile.biases;
    int3 next = origin_of(blockIdx.x, stem);
    arrange_filters(tile);

    int quarter = threadIdx.x % 4, pixel = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    const uint32_t *windows[2];
    for (int i = 0; i < 2; i++) {
        int at = min(pixel + 8 * i, HEIGHT * WIDTH - 1);
        const T *corner = tile.patch + 2 * (at / WIDTH * PATCH_PITCH + at % WIDTH * COLOURS);
        windows[i] = reinterpret_cast<const uint32_t *>(corner) + quarter;
    }
    for (int index = blockIdx.x; index < stem.tiles;) {
        int3 origin = next;
        for (int i = 0; i < LOADS; i++) tile.patch[i * THREADS + threadIdx.x] = patch[i];
        __syncthreads(); /* the patch is whole, and what was in the outputs' place has been read */
        index += gridDim.x;
        if (index < stem.tiles) load_patch(patch, next = origin_of(index, stem), stem);

        float sums[FILTERS / 2];
        for (int i = 0; i < FILTERS / 2; i++)
            sums[i] = i % 2 ? biases[i / 4 * 4 + quarter].y : biases[i / 4 * 4 + quarter].x;
        if (uniform(threadIdx.x / 128) * 64 < HEIGHT * WIDTH) multiply(sums, tile, windows);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int at = pixel + 8 * i;
            if (at >= HEIGHT * WIDTH) break;
            /* The ReLU comes with the pool, so 0 can stand in for the pool's padding. */
            bool padding = unsigned(origin.y + at / WIDTH) >= stem.conv_height ||
                           unsigned(origin.x + at % WIDTH) >= stem.conv_width;
#pragma unroll
            for (int j = 0; j < PACKS; j++)
                reinterpret_cast<uint32_t *>(&tile.outputs[at][j])[quarter] =
                    padding ? 0 : Pack<T>::join(sums, 2 * j + i);
        }
        __syncthreads(); /* the outputs are whole, and the patch has been read */
        pool(tile, origin, stem, store);
    }
}

template <typename T> Stem<T> arguments_for(const rn_task *task, void *y) {
    const rn_node *node = task->node;
    rn_conv_shapes conv = rn_node_conv_shapes(task->graph, node);
    rn_shape out = shape_of(task, node->out.y);
    int across = ceil_div<int>(out.w, OUT_WIDTH), down = ceil_div<int>(out.h, OUT_HEIGHT);
    return {data_of<T>(task, node->in.x),
            data_of<T>(task, node->in.w),
            data_of<T>(task, node->in.b),
            static_cast<Pack<T> *>(y),
            conv.x,
            out,
            conv.y.h,
            conv.y.w,
            across,
            down,
            out.n * across * down};
}

} // namespace stem
