/* The stem's whole backward pass: the max pool's gradient, the second half of the batch norm's, and the filters'. It
 * ends the step, with nothing beside it, and the gradient of the stem's large output never leaves shared memory.
 *
 * A tile is a run of the pool's 2x2 cells. Seven warps work out its gradient, which is wgmma's B. Meanwhile twelve
 * copy the patch of the image under it, from which they pick A: a row for each of a filter's 147 values. Their sums
 * stay in registers to the end: split-K, with a slice for each block. */
#include "model/cuda/kernels/batch_norm.cuh"
#include "model/cuda/kernels/pool.cuh"
#include "model/cuda/sm90/instructions.cuh"
#include "model/cuda/sm90/split_k.cuh"

namespace {

enum { SLICES }; /* a candidate's settings */
enum { FILTERS = 64, WINDOW = 7, COLOURS = 3, ROW_VALUES = WINDOW * COLOURS, FILTER_VALUES = WINDOW * ROW_VALUES };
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
    int strips, tiles; /* across an image; in all */
    float *slices;

    /* Item i of a tile is one pack of one cell. */
    __device__ Place place_of(unsigned tile, int i) const {
        unsigned line = tile / strips, image = line / pooled.h;
        return {int(image), int(line - image * pooled.h),
                int(tile - line * strips) * Tile<T>::cells + i / Tile<T>::packs, i % Tile<T>::packs};
    }
};

template <typename T> __device__ void prefetch(const Pass<T> &pass, int tile) {
    Place at = pass.place_of(tile, threadIdx.x % (GRADIENT_THREADS / 8) * 8);
    int part = threadIdx.x / (GRADIENT_THREADS / 8);
    if (at.column >= pass.pooled.w) return;
    int i =
        part < 4 ? at.in_cell(pass.conv, part) : at.index(pass.pooled, min(at.row + 1, pass.pooled.h - 1), at.column);
    if (part < 4 && i >= 0) prefetch_line(pass.norm.x + i);
    if (part == 4) prefetch_line(pass.norm.dy + i);
    if (part == 5) prefetch_line(pass.taps + i);
    if (part == 6) prefetch_line(mask_byte<T>(pass.norm.mask, i));
}

/* Pixels outside the image get zeros. */
template <typename T>
__device__ void find_gradient(Tile<T> &tile, const Pass<T> &pass, const float3 (&factors)[Pack<T>::size], int index) {
    const int item = threadIdx.x - MULTIPLYING_THREADS, byte = item / tile.packs * 4 * sizeof(T);
    Place at = pass.place_of(index, item);
    Pack<T> x[4] = {};
    bool inside[4];
    for (int pixel = 0; pixel < 4; pixel++) {
        int i = at.in_cell(pass.conv, pixel);
        inside[pixel] = i >= 0;
        if (i >= 0) x[pixel] = read_last(pass.norm.x + i);
    }
    Cell<T> cell(at, pass.norm.dy, pass.taps, pass.norm.mask, pass.pooled);
    char *first = reinterpret_cast<char *>(&tile.gradient[byte / RN_ROW_BYTES][at.pack][(byte / 16 ^ at.pack) % 8]);
#pragma unroll
    for (int j = 0; j < tile.size; j++) {
        float values[4];
        for (int k = 0; k < 4; k++) {
            int pixel = k % 2 * 2 + k / 2;
            values[k] = inside[pixel] ? Backward<T>::slope(cell.gradient(pixel, j), x[pixel][j], factors[j]) : 0;
        }
        char *to = first + j * tile.packs * RN_ROW_BYTES + byte % 16;
        if constexpr (Tile<T>::tf32) {
            *reinterpret_cast<uint4 *>(to) = rounded_pack<T>(Pack<T>::of(values).bits);
        } else {
            *reinterpret_cast<uint2 *>(to) = {Pack<T>::join(values, 0), Pack<T>::join(values, 1)};
        }
    }
    fence_async_proxy();
}

/* A thread's column of the patch. */
template <typename T> struct Column {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
    uint32_t values[PATCH_ROWS];

    __device__ void load(const Pass<T> &pass, int index) {
        Place at = pass.place_of(index, 0);
        int pitch = pass.in.w * COLOURS, top = 4 * at.row - WINDOW / 2;
        int column = (4 * at.column - WINDOW / 2) * COLOURS + threadIdx.x;
        unsigned rows = unsigned(column) < pitch && threadIdx.x < Tile<T>::width ? pass.in.h : 0;
        const Bits *first =
            reinterpret_cast<const Bits *>(pass.images) + ((at.image * pass.in.h + top) * pitch + column);
        for (int i = 0; i < PATCH_ROWS; i++) values[i] = unsigned(top + i) < rows ? first[i * pitch] : 0;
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

template <typename T> __device__ void write_slice(const float (&sums)[FILTERS / 2], float *slice) {
#pragma unroll
    for (int i = 0; i < FILTERS / 2; i++) {
        int value = own_filter_value(i / 2 % 2), row = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
        int filter = row % Tile<T>::packs * Tile<T>::size + row / Tile<T>::packs;
        if (value < FILTER_VALUES) slice[filter * FILTER_VALUES + value] = sums[i];
    }
}

/* Both kinds of warp meet here once a tile is whole. The one before it has then been multiplied. */
__device__ void hand_over() {
    asm volatile("bar.sync 1, %0;" ::"n"(MULTIPLYING_THREADS + GRADIENT_THREADS) : "memory");
}

template <typename T>
__global__ void __launch_bounds__(MULTIPLYING_THREADS + GRADIENT_THREADS)
    backward(const __grid_constant__ Pass<T> pass) {
    extern __shared__ __align__(1024) char shared[];
    Tile<T> *tiles = reinterpret_cast<Tile<T> *>(shared);
    const int begin = int64_t(pass.tiles) * blockIdx.x / gridDim.x,
              end = int64_t(pass.tiles) * (blockIdx.x + 1) / gridDim.x;
    if (uniform(threadIdx.x / 32) >= MULTIPLYING_THREADS / 32) {
        pdl_wait_and_trigger();
        float3 factors[Pack<T>::size];
        for (int j = 0; j < Pack<T>::size; j++)
            factors[j] = pass.norm.coefficients_from_results(threadIdx.x % Tile<T>::packs * Pack<T>::size + j, FILTERS,
                                                             pass.pixels);
#pragma unroll 1
        for (int index = begin; index < end; index++) {
            find_gradient(tiles[index % 2], pass, factors, index);
            hand_over();
        }
        return;
    }
#pragma unroll 1
    for (int index = begin; index < min(begin + TILES_AHEAD, end); index++) prefetch(pass, index);
    pdl_wait_and_trigger();
    float sums[FILTERS / 2] = {};
    Column<T> column;
    column.load(pass, begin);
#pragma unroll 1
    for (int index = begin; index < end; index++) {
        column.store(tiles[index % 2]);
        if (index + 1 < end) column.load(pass, index + 1);
        if (index + TILES_AHEAD < end) prefetch(pass, index + TILES_AHEAD);
        hand_over();
        multiply(sums, tiles[index % 2]);
    }
    write_slice<T>(sums, pass.slices + blockIdx.x * FILTERS * FILTER_VALUES);
}

template <typename T> Pass<T> describe(const rn_task *task) {
    const rn_operands &in = task->node->in;
    Pass<T> pass = {Backward<T>::merged_into(task), data_of<Winners<T>>(task, in.taps),
                    data_of<T>(task, in.x),         shape_of(task, in.x),
                    shape_of(task, in.px),          shape_of(task, in.dy)};
    pass.conv.c = pass.pooled.c = Tile<T>::packs;
    pass.pixels = Rows::of(pass.conv.n * pass.conv.h * pass.conv.w);
    pass.strips = ceil_div(pass.pooled.w, Tile<T>::cells);
    pass.tiles = pass.pooled.n * pass.pooled.h * pass.strips;
    return pass;
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV_WGRAD || !node->pool || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return RS_OK;
    rn_shape w = shape_of(task, node->out.dw);
    bool fits = w.n == FILTERS && w.h == WINDOW && w.w == WINDOW && w.c == COLOURS && node->stride == 2;
    if (!fits || node->pad != WINDOW / 2) return RS_OK;
    int tiles = (dtype_of(task, node->in.x) == RN_F32 ? describe<float>(task).tiles : describe<half>(task).tiles);
    for (int share : {1, 2}) {
        int slices = min(ceil_div(task->gpu->sms, share), tiles);
        rn_candidate *candidate = rn_offer(offers, "rn50:pool+bn+wgrad %d slices", slices);
        if (candidate) candidate->settings[SLICES] = slices;
    }
    return RS_OK;
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    kernel->workspace_bytes = bytes_of_slices(kernel->candidate.settings[SLICES], task);
    return RS_OK;
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        using T = decltype(type);
        Pass<T> pass = describe<T>(task);
        pass.slices = static_cast<float *>(queue->workspace);
        unsigned slices = kernel->candidate.settings[SLICES];
        Geometry geometry = {slices, MULTIPLYING_THREADS + GRADIENT_THREADS, 2 * sizeof(Tile<T>)};
        RS_TRY(launch_kernel(backward<T>, geometry, queue, err, pass));
        rn_queue next = *queue;
        next.dependent = true;
        return launch_add_slices<T>(slices, task, &next, err);
    });
}

} // namespace

RN_FAMILY(sm90_stem_backward, offer, nullptr, build, launch);
