/* The stem's whole backward pass: the max pool's gradient, the second half of the batch norm's, and the filters'. It
 * ends the step, with nothing beside it, and the gradient of the stem's large output never leaves shared memory.
 *
 * A block goes down a strip of an image, a row of the pool's 2x2 cells at a time. Seven warps work out that tile's
 * gradient, which is wgmma's B. Meanwhile twelve copy the patch of the image under it, from which they pick A: a row
 * for each of a filter's 147 values. Their sums stay in registers to the end: split-K, with a slice for each block. */
#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/kernels/pool.cuh"
#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/split_k.cuh"
#include "model/cuda/sm90/stem/shape.cuh"

namespace {

using namespace stem;

enum { MULTIPLYING_THREADS = 384, GRADIENT_THREADS = 224, STEPS = 7 };
enum { PATCH_ROWS = WINDOW + 2, PIXEL_STEP = 2 * COLOURS, TILES_AHEAD = 3 };

/* A cell's pixels lie column by column along the reduction. In 16 bits a word of the patch is such a column: a value,
 * and the one two rows below. */
template <typename T> struct Tile {
    static constexpr bool tf32 = sizeof(T) == 4;
    static constexpr int size = Pack<T>::size, packs = FILTERS / size, cells = GRADIENT_THREADS / packs;
    static constexpr int step_values = 2 * PIXEL_STEP * cells / STEPS;
    static constexpr int width = (2 * cells - 1) * PIXEL_STEP + ROW_VALUES;
    static constexpr int pitch = tf32 ? 200 : 373; /* these have the fewest bank conflicts */

    /* Value j of a pack has row j * packs + pack, so that a warp's stores fall into all banks. */
    alignas(1024) uint4 gradient[2][FILTERS][8];
    uint32_t patch[PATCH_ROWS - (tf32 ? 0 : 2)][pitch];
};

template <typename T> struct Pass {
    Backward<T> norm; /* with its sums already in dw and db */
    const Winners<T> *taps;
    const T *images;
    rn_shape in, conv, pooled; /* the last two count packs */
    Rows pixels;
    Runs runs; /* one for each block */
    float *slices;
};

/* Both kinds of warp meet here once a tile is whole. The one before it has then been multiplied. */
__device__ void hand_over() { sync_threads(1, MULTIPLYING_THREADS + GRADIENT_THREADS); }

using Run = Runs::Run;

/* A thread's line of the operands of a tile's gradient, which it asks the L2 cache for some tiles ahead. */
struct Prefetcher {
    const char *next;
    int pitch, rows;

    template <typename T> __device__ Prefetcher(const Pass<T> &pass, Run run) {
        constexpr int lines = GRADIENT_THREADS / 8; /* of a pack for each thread */
        int part = threadIdx.x / lines, pack = threadIdx.x % lines * 8;
        bool of_x = part < 4;
        rn_shape shape = of_x ? pass.conv : pass.pooled;
        int scale = 1 + of_x, row = scale * run.top + (of_x ? part / 2 : 1);
        pack += scale * run.strip * Tile<T>::cells * shape.c + (of_x ? part % 2 * GRADIENT_THREADS : 0);
        int64_t first = (run.image * shape.h + row) * shape.w * shape.c + pack;
        const void *data = of_x        ? pass.norm.x
                           : part == 4 ? pass.norm.dy
                           : part == 5 ? static_cast<const void *>(pass.taps)
                                       : pass.norm.mask;
        int bits = part <= 4 ? 128 : part == 5 ? 8 * Tile<T>::size : Tile<T>::size; /* for each pack */
        next = static_cast<const char *>(data) + first * bits / 8;
        pitch = scale * shape.w * shape.c * bits / 8;
        rows = part <= 6 && pack < shape.w * shape.c ? min(run.bottom - run.top, (shape.h - row + of_x) / scale) : 0;
    }

    __device__ void step() {
        if (rows-- > 0) prefetch_line(next);
        next += pitch;
    }
};

/* One pack of a row's two windows that reach a cell: its own, and the next to the right. */
template <typename T> struct Windows {
    Pack<T> gradients[2];
    Winners<T> winners[2];

    /* A window outside the image repeats one inside, with no gradient. */
    __device__ Windows(const Pass<T> &pass, Place at) {
        unsigned bits[2];
        for (int i = 0; i < 2; i++) {
            int place = at.index(pass.pooled, min(at.row, pass.pooled.h - 1), min(at.column + i, pass.pooled.w - 1));
            gradients[i] = pass.norm.dy[place];
            winners[i] = pass.taps[place];
            bits[i] = *mask_byte<T>(pass.norm.mask, place);
        }
        for (int i = 0; i < 2; i++)
            gradients[i] = masked(gradients[i], at.row < pass.pooled.h && at.column + i < pass.pooled.w ? bits[i] : 0);
    }

    /* Adds `scale` times what they hand to channel j of a cell's column, in that row of theirs. */
    __device__ void add(float &sum, float scale, int j, int row, int column) const {
        for (int i = 0; i <= column; i++)
            if (winners[i].is(j, 3 * row + column + 1 - 2 * i)) sum += scale * gradients[i][j];
    }
};

template <typename T> __device__ void find_gradients(Tile<T> *tiles, const Pass<T> &pass, Run run) {
    using Shape = Tile<T>;
    const unsigned item = threadIdx.x - MULTIPLYING_THREADS, byte = item / Shape::packs * 4 * sizeof(T);
    Place at(run.image, run.top, run.strip * Tile<T>::cells + item / Shape::packs, item % Shape::packs);
    pdl_wait_and_trigger();
    float3 factors[Shape::size];
    for (int j = 0; j < Shape::size; j++)
        factors[j] = pass.norm.coefficients_from_results(at.pack * Shape::size + j, FILTERS, pass.pixels);
    Windows<T> upper(pass, at);
#pragma unroll 1
    for (int row = run.top; row < run.bottom; row++) {
        Pack<T> x[4];
        for (int k = 0; k < 4; k++)
            x[k] = read_last(pass.norm.x + at.index(pass.conv, min(2 * row + k % 2, pass.conv.h - 1),
                                                    min(2 * at.column + k / 2, pass.conv.w - 1)));
        at.row = row + 1;
        const Windows<T> lower(pass, at);
        uint4 *own = &tiles[row % 2].gradient[byte / RN_ROW_BYTES][at.pack][(byte / 16 ^ at.pack) % 8];
        auto cell = [&](int j) { return reinterpret_cast<T *>(own + j * Shape::packs * 8) + byte % 16 / sizeof(T); };
#pragma unroll
        for (int j = 0; j < Shape::size; j++) {
            float values[4];
            for (int k = 0; k < 4; k++) {
                values[k] = factors[j].y * x[k][j] + factors[j].z;
                upper.add(values[k], factors[j].x, j, 1 + k % 2, k / 2);
                if (k % 2) lower.add(values[k], factors[j].x, j, 0, k / 2);
            }
            if constexpr (Shape::tf32) {
                *reinterpret_cast<uint4 *>(cell(j)) = rounded_pack<T>(Pack<T>::of(values).bits);
            } else {
                *reinterpret_cast<uint2 *>(cell(j)) = {Pack<T>::join(values, 0), Pack<T>::join(values, 1)};
            }
        }
        if (2 * row + 1 >= pass.conv.h || 2 * at.column + 1 >= pass.conv.w) { /* pixels outside the image */
#pragma unroll 1
            for (int i = 0; i < 4 * Shape::size; i++)
                if (2 * row + i % 2 >= pass.conv.h || 2 * at.column + i / 2 % 2 >= pass.conv.w)
                    cell(i / 4)[i % 4] = T(0.0f);
        }
        upper = lower;
        fence_async_proxy();
        hand_over();
    }
}

/* A thread's column of the patch, which moves down four rows with each tile. */
template <typename T> struct Column {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
    const Bits *images;
    int pitch, place, row;
    unsigned rows;
    uint32_t values[PATCH_ROWS];

    __device__ Column(const Pass<T> &pass, Run run)
        : images(reinterpret_cast<const Bits *>(pass.images)), pitch(pass.in.w * COLOURS),
          row(4 * run.top - WINDOW / 2) {
        int column = (4 * run.strip * Tile<T>::cells - WINDOW / 2) * COLOURS + threadIdx.x;
        rows = unsigned(column) < pitch && threadIdx.x < Tile<T>::width ? pass.in.h : 0;
        place = (run.image * pass.in.h + row) * pitch + column;
    }

    template <int count> __device__ void advance() {
        for (int i = 0; i < PATCH_ROWS - count; i++) values[i] = values[i + count];
        for (int i = PATCH_ROWS - count; i < PATCH_ROWS; i++, row++, place += pitch)
            values[i] = unsigned(row) < rows ? images[place] : 0;
    }

    __device__ void store(Tile<T> &tile) const {
        if (threadIdx.x >= tile.width) return;
        for (int i = 0; i < PATCH_ROWS; i++) {
            if constexpr (Tile<T>::tf32) {
                tile.patch[i][threadIdx.x] = __float_as_uint(rounded(__uint_as_float(values[i])));
            } else if (i < WINDOW) {
                tile.patch[i][threadIdx.x] = __byte_perm(values[i], values[i + 2], 0x5410);
            }
        }
    }
};

__device__ int own_filter_value(int lower) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * lower; }

template <typename T> __device__ void multiply(float (&sums)[FILTERS / 2], const Tile<T> &tile) {
    uint32_t a[STEPS][4];
    const int quarter = threadIdx.x % 4;
    const int pixel = tile.tf32 ? quarter % 2 * 2 * tile.pitch + quarter / 2 * PIXEL_STEP : quarter * PIXEL_STEP;
    for (int lower = 0; lower < 2; lower++) {
        int value = min(own_filter_value(lower), FILTER_VALUES - 1);
        const uint32_t *first = tile.patch[0] + value / ROW_VALUES * tile.pitch + value % ROW_VALUES + pixel;
        for (int i = 0; i < 2 * STEPS; i++) a[i / 2][i % 2 * 2 + lower] = first[i * tile.step_values / 2];
    }
    const uint32_t b = tile_descriptor(shared_address(tile.gradient));
    pin(sums);
    mma_begin();
#pragma unroll
    for (int i = 0; i < STEPS; i++) mma_from_registers<T>(sums, a[i], b + i / 4 * (SQUARE_BYTES / 16) + i % 4 * 2);
    mma_commit();
    mma_wait<0>();
    pin(sums);
}

/* Through the tiles' memory, as a thread's own sums would fill only parts of sectors. */
template <typename T> __device__ void write_slice(const float (&sums)[FILTERS / 2], float *staging, float *slice) {
    static_assert(FILTERS * FILTER_VALUES * sizeof(float) <= 2 * sizeof(Tile<T>));
    sync_threads(2, MULTIPLYING_THREADS); /* the last tile has been multiplied */
#pragma unroll
    for (int i = 0; i < FILTERS / 2; i++) {
        int value = own_filter_value(i / 2 % 2), row = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
        int filter = row % Tile<T>::packs * Tile<T>::size + row / Tile<T>::packs;
        if (value < FILTER_VALUES) staging[filter * FILTER_VALUES + value] = sums[i];
    }
    sync_threads(2, MULTIPLYING_THREADS);
    for (int i = threadIdx.x; i < FILTERS * FILTER_VALUES / 4; i += MULTIPLYING_THREADS)
        reinterpret_cast<float4 *>(slice)[i] = reinterpret_cast<float4 *>(staging)[i];
}

template <typename T>
__global__ void __launch_bounds__(MULTIPLYING_THREADS + GRADIENT_THREADS)
    backward(const __grid_constant__ Pass<T> pass) {
    extern __shared__ __align__(1024) char shared[];
    Tile<T> *tiles = reinterpret_cast<Tile<T> *>(shared);
    const Run run = pass.runs.at(blockIdx.x, pass.pooled);
    if (uniform(threadIdx.x / 32) >= MULTIPLYING_THREADS / 32) return find_gradients(tiles, pass, run);
    Prefetcher prefetcher(pass, run);
    for (int i = 0; i < TILES_AHEAD; i++) prefetcher.step();
    Column<T> column(pass, run);
    pdl_wait_and_trigger();
    float sums[FILTERS / 2] = {};
    column.template advance<PATCH_ROWS>();
#pragma unroll 1
    for (int row = run.top; row < run.bottom; row++) {
        column.store(tiles[row % 2]);
        column.template advance<4>();
        prefetcher.step();
        hand_over();
        multiply(sums, tiles[row % 2]);
    }
    write_slice<T>(sums, reinterpret_cast<float *>(shared), pass.slices + blockIdx.x * FILTERS * FILTER_VALUES);
}

template <typename T> Pass<T> describe(const rn_task *task) {
    const rn_operands &in = task->node->in;
    Pass<T> pass = {Backward<T>::merged_into(task), data_of<Winners<T>>(task, in.taps),
                    data_of<T>(task, in.x),         shape_of(task, in.x),
                    shape_of(task, in.px),          shape_of(task, in.dy)};
    pass.conv.c = pass.pooled.c = Tile<T>::packs;
    pass.pixels = Rows::of(pass.conv.n * pass.conv.h * pass.conv.w);
    pass.runs = Runs::of(pass.pooled, Tile<T>::cells, task->gpu->sms);
    return pass;
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    if (task->node->op == RN_CONV_WGRAD && task->node->pool && is_stem(task)) rn_offer(offers, "rn50:pool+bn+wgrad");
    return RS_OK;
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    return with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        auto pass = describe<decltype(type)>(task);
        kernel->workspace_bytes = bytes_of_slices(pass.runs.count(pass.pooled), task);
        return RS_OK;
    });
}

rs_status launch(const rn_kernel *, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        using T = decltype(type);
        Pass<T> pass = describe<T>(task);
        pass.slices = static_cast<float *>(queue->workspace);
        unsigned slices = pass.runs.count(pass.pooled);
        Geometry geometry = {slices, MULTIPLYING_THREADS + GRADIENT_THREADS, 2 * sizeof(Tile<T>)};
        RS_TRY(launch_kernel(backward<T>, geometry, queue, err, pass));
        rn_queue next = *queue;
        next.dependent = true;
        return launch_add_slices<T>(slices, task, &next, err);
    });
}

} // namespace

RN_FAMILY(sm90_stem_backward, offer, nullptr, build, launch);
