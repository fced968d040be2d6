/* The matrix product under every Hopper convolution: out = relu?(A * B + bias + addend).
 *
 * A block computes one tile. Two warps feed it, each running the copy engine into a ring of stages, one for A and one
 * for B; they are apart so that filters stream in while the kernel before is still running. One to four warpgroups
 * multiply. Their sums then pass through shared memory, from which whole 16-byte packs of a row are written. Where a
 * layer has too few tiles to fill the GPU, a cluster splits the reduction: each block sends its sums straight to the
 * block that owns those rows, which adds them in a fixed order.
 *
 * A `Problem` says what A, B and the output's rows are:
 *   a_tiles()                     the length of this tile's reduction, in tiles of A
 *   feed_a, feed_b(ring, span)    copy the tiles of that span
 *   output_row(row)               where a row of the tile goes, or -1
 * The grid is (split, tiles across, tiles down). */
#pragma once

#include "model/cuda/hopper/instructions.cuh"

extern "C" {
#include "model/cuda/hopper/tensor_map.h"
#include "model/cuda/hopper/tiling.h"
}

enum { WARPGROUP = 128, FEEDING_THREADS = 64 };

struct Header {
    uint64_t full[2][RN_MAX_STAGES], empty[2][RN_MAX_STAGES], gathered;
    int output_rows[RN_MAX_TILE_ROWS];
};
static_assert(sizeof(Header) <= RN_TILE_HEADER_BYTES);

/* Without a halo, A and B advance together and share their barriers. */
struct Ring {
    uint32_t data, stage_bytes, barriers;
    int stages, stage = 0;
    uint32_t parity = 0; /* of the laps done */

    __device__ uint32_t tile() const { return data + stage * stage_bytes; }
    __device__ Barrier full() const { return {barriers + 8 * stage}; }
    __device__ Barrier empty() const { return {full().address + uint32_t(offsetof(Header, empty))}; }
    __device__ void advance() {
        if (++stage == stages) stage = 0, parity ^= 1;
    }
    /* For a feeding warp: once the next stage is free, has one thread `copy` so many bytes into it. */
    template <typename Copy> __device__ void fill(uint32_t bytes, bool first_lap, Copy copy) {
        if (!first_lap) empty().wait(parity ^ 1);
        if (elected()) {
            full().arrive_expecting(bytes);
            copy(tile(), full());
        }
        advance();
    }
};

struct Span {
    int begin, end;
};

template <typename T> struct Output {
    Pack<T> *data;
    const Pack<T> *bias, *addend;
    int row_packs;
    bool rectify;
};

struct Plan : rn_tiling {
    int a_rows, a_bytes, staging_offset;
    int split_bits;
    int trigger;
};

/* Multiplies the tiles as they land. Each stage is handed back one step late, so that the tensor cores never idle.
 * A step can be as short as 64 cycles, and a lone warp issues an instruction every few, so every one here counts. */
template <typename T, typename Problem, int count>
__device__ void multiply(float (&sums)[count], Ring a, Ring b, int a_tiles, int halo_pitch, int warp) {
    constexpr int a_step = (Problem::a_transposed ? 16 * ROW_BYTES : 32) / 16;
    constexpr int b_step = (Problem::b_transposed ? 16 * ROW_BYTES : 32) / 16;
    const uint32_t first_a = tile_descriptor(a.data + warp / 4 * SQUARE_BYTES), first_b = tile_descriptor(b.data);
    const bool leader = threadIdx.x % 32 == 0;
    Barrier used = {};
    auto step = [&](uint32_t a_tile) {
        uint32_t b_tile = first_b + b.stage * (b.stage_bytes / 16);
        b.full().wait(b.parity);
        mma_begin();
#pragma unroll
        for (int k = 0; k < 4; k++)
            mma<T, Problem::a_transposed, Problem::b_transposed>(sums, a_tile + k * a_step, b_tile + k * b_step);
        mma_commit();
        mma_wait<1>();
        used.arrive_if(leader && used.address);
        used = b.empty();
        b.advance();
    };
    pin(sums);
    if (Problem::a_transposed || !halo_pitch) {
#pragma unroll 1
        for (int i = 0; i < a_tiles; i++) step(first_a + b.stage * (a.stage_bytes / 16));
    } else {
        Barrier used_a = {};
#pragma unroll 1
        for (int i = 0; i < a_tiles; i++, used_a = a.empty(), a.advance()) {
            a.full().wait(a.parity);
#pragma unroll 1
            for (int down = 0; down < 3; down++) { /* each tap reads the same tile, from another row on */
                uint32_t a_tile = first_a + a.stage * (a.stage_bytes / 16) + down * halo_pitch * (ROW_BYTES / 16);
#pragma unroll
                for (int right = 0; right < 3; right++) step(a_tile + right * (ROW_BYTES / 16));
                used_a.arrive_if(leader && down == 0 && i > 0);
            }
        }
    }
    mma_wait<0>();
    pin(sums);
}

/* Where a tile's sums lie in shared memory: [block of the cluster][row that this block owns][column], as floats.
 * A 16-bit pack is two float4, and the halves lie apart so that neighbouring threads read neighbouring words. */
template <typename T, int columns> struct Staging {
    static constexpr int pitch = columns + RN_STAGING_PAD, halves = Pack<T>::size / 4, half_offset = columns / 2 + 4;
    float *data;

    /* wgmma gives a thread two neighbouring columns of every eight, in two rows. */
    __device__ void put(const float (&sums)[columns / 2], const Plan &plan, Barrier gathered) const {
        int lane = threadIdx.x % 32, owned = plan.rows >> plan.split_bits;
        int column = halves == 1 ? lane % 4 * 2 : lane % 2 * 2 + lane / 2 % 2 * half_offset;
#pragma unroll
        for (int lower = 0; lower < 2; lower++) {
            int row = threadIdx.x / 32 * 16 + lane / 4 + 8 * lower;
            const float *pairs = sums + 2 * lower;
            if (plan.split == 1) {
                float *to = data + row * pitch + column;
#pragma unroll
                for (int j = 0; j < columns / 8; j++)
                    *reinterpret_cast<float2 *>(to + j * 8 / halves) = {pairs[4 * j], pairs[4 * j + 1]};
            } else {
                int owner = row >> (__ffs(owned) - 1), slot = blockIdx.x * owned + (row & (owned - 1));
                uint32_t to = in_block(shared_address(data + slot * pitch + column), owner);
                uint32_t barrier = in_block(gathered.address, owner);
#pragma unroll
                for (int j = 0; j < columns / 8; j++)
                    send_pair(to + j * 32 / halves, barrier, pairs[4 * j], pairs[4 * j + 1]);
            }
        }
    }

    __device__ void add_to(float (&values)[Pack<T>::size], int slot, int pack) const {
        for (int h = 0; h < halves; h++) {
            float4 four = *reinterpret_cast<const float4 *>(data + slot * pitch + h * half_offset + 4 * pack);
            values[4 * h] += four.x, values[4 * h + 1] += four.y, values[4 * h + 2] += four.z,
                values[4 * h + 3] += four.w;
        }
    }
};

/* All that the multiplying threads do. */
template <typename T, int columns, typename Problem>
__device__ void compute(Header &header, Ring a, Ring b, int a_tiles, int warp, const Plan &plan, const Output<T> &out) {
    constexpr int size = Pack<T>::size, lanes = columns / size, passes = lanes / 2, batch = passes < 8 ? passes : 8;
    /* A narrow tile has the registers to fetch its addend while it multiplies; a wide one fetches it afterwards. */
    constexpr bool narrow = passes <= 4;
    const int threads = plan.rows * 2, owned = plan.rows >> plan.split_bits, step = threads / lanes;
    const int first_row = threadIdx.x / lanes, lane = threadIdx.x % lanes, pack = blockIdx.y * lanes + lane;
    const bool has_addend = Problem::has_addend && out.addend;
    /* The pack that this thread writes in a pass, or a negative number. */
    auto place_of = [&](int pass) {
        int row = first_row + pass * step;
        return row < owned && pack < out.row_packs ? header.output_rows[blockIdx.x * owned + row] * out.row_packs + pack
                                                   : -1;
    };
    int places[batch];
    Pack<T> addends[batch] = {};
    auto locate = [&](int first) {
        for (int pass = 0; pass < batch; pass++) places[pass] = place_of(first + pass);
    };
    auto fetch = [&] {
        for (int pass = 0; pass < batch; pass++)
            if (has_addend && places[pass] >= 0) addends[pass] = out.addend[places[pass]];
    };
    Pack<T> bias = out.bias && pack < out.row_packs ? out.bias[pack] : Pack<T>{};
    if (narrow) locate(0);
    if (plan.split > 1) cluster_wait();
    wait_for_previous_after(narrow ? places[0] | places[batch - 1] : 0);
    if (plan.trigger == 0) let_next_start();
    if constexpr (narrow) {
        fetch();
    } else if (has_addend) { /* one line of 128 bytes a thread */
        for (int i = threadIdx.x; i < owned * lanes / 8; i += threads) {
            int row = header.output_rows[blockIdx.x * owned + i / (lanes / 8)],
                at = blockIdx.y * lanes + i % (lanes / 8) * 8;
            if (row >= 0 && at < out.row_packs)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(out.addend + row * out.row_packs + at));
        }
    }

    float sums[columns / 2] = {};
    multiply<T, Problem>(sums, a, b, a_tiles, plan.halo_pitch, warp);
    if (plan.trigger == 1) let_next_start();

    Staging<T, columns> staging = {reinterpret_cast<float *>(reinterpret_cast<char *>(&header) + plan.staging_offset)};
    Barrier gathered = {shared_address(&header.gathered)};
    auto meet = [&] { asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory"); };
    if (plan.split == 1) meet(); /* the others may still be reading the stages that the sums go over */
    staging.put(sums, plan, gathered);
    const float floor = out.rectify ? 0 : -INFINITY;
#pragma unroll
    for (int first = 0; first < passes; first += batch) {
        if (!narrow) locate(first), fetch();
        if (first == 0 && plan.split == 1) meet();
        if (first == 0 && plan.split > 1) gathered.wait(0);
#pragma unroll
        for (int pass = 0; pass < batch; pass++) {
            if (places[pass] < 0) continue;
            int row = first_row + (first + pass) * step;
            float values[size];
            for (int j = 0; j < size; j++) values[j] = has_addend ? bias[j] + addends[pass][j] : bias[j];
            staging.add_to(values, row, lane);
            if (2 * (first + pass) < passes) { /* with a split, later passes have no rows */
#pragma unroll
                for (int part = 1; part < (first + pass ? 4 : 8); part++)
                    if (part < plan.split) staging.add_to(values, part * owned + row, lane);
#pragma unroll 1
                for (int part = first + pass ? 4 : 8; part < plan.split; part++)
                    staging.add_to(values, part * owned + row, lane);
            }
            for (int j = 0; j < size; j++) values[j] = at_least(values[j], floor);
            out.data[places[pass]] = Pack<T>::of(values);
        }
    }
}

/* The bound keeps a thread to 96 registers, so that two blocks of two warpgroups fit on a processor. */
template <typename T, int columns, typename Problem>
__global__ void __launch_bounds__(640) gemm(const __grid_constant__ Problem problem, const __grid_constant__ Plan plan,
                                            const __grid_constant__ Output<T> out) {
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);
    int warp = uniform(threadIdx.x / 32), feeder = warp - plan.rows / 16; /* negative for the warps that multiply */
    if (feeder >= 0) {
        int stage = threadIdx.x % 32;
        if (stage < RN_MAX_STAGES) {
            Barrier{shared_address(&header.full[feeder][stage])}.init(plan.halo_pitch ? 1 : 2);
            Barrier{shared_address(&header.empty[feeder][stage])}.init(plan.rows / 16); /* one arrival a warp */
        } else if (stage == 31 && feeder == 0 && plan.split > 1) {
            Barrier gathered = {shared_address(&header.gathered)};
            gathered.init(1);
            gathered.arrive_expecting(plan.rows * columns * sizeof(float));
        }
        if (elected()) prefetch_map(feeder ? problem.b : problem.a);
        publish_barriers();
    } else if (threadIdx.x < plan.rows) {
        header.output_rows[threadIdx.x] = problem.output_row(threadIdx.x, plan);
    }
    __syncthreads();
    if (plan.split > 1) cluster_arrive();

    Ring a = {shared_address(shared) + RN_TILE_HEADER_BYTES, uint32_t(plan.a_bytes),
              shared_address(header.full[plan.halo_pitch ? 0 : 1]), plan.a_stages};
    Ring b = {a.data + a.stages * a.stage_bytes, columns * ROW_BYTES, shared_address(header.full[1]), plan.b_stages};
    int a_tiles = problem.a_tiles();
    Span span = {int(a_tiles * blockIdx.x >> plan.split_bits), int(a_tiles * (blockIdx.x + 1) >> plan.split_bits)};
    if (feeder < 0) {
        compute<T, columns, Problem>(header, a, b, span.end - span.begin, warp, plan, out);
    } else if (feeder == 0 && span.begin < span.end) {
        problem.feed_a(a, span, plan);
    } else if (span.begin < span.end) {
        problem.feed_b(b, span, plan);
    }
}

inline Plan plan_of(const rn_kernel *kernel) {
    rn_tiling tiling = rn_tiling_of(kernel);
    return {tiling,
            rn_tiling_a_rows(&tiling),
            rn_tiling_a_bytes(&tiling),
            rn_tiling_staging_offset(&tiling),
            __builtin_ctz(tiling.split),
            rn_knob("K_TRIGGER", 0)};
}

template <typename T, typename Problem>
rs_status launch_gemm(const Problem &problem, const Plan &plan, const Output<T> &out, int row_tiles,
                      const rn_queue *queue, rs_error *err) {
    Geometry geometry = {dim3(plan.split, ceil_div(out.row_packs * Pack<T>::size, plan.columns), row_tiles),
                         plan.rows * 2u + FEEDING_THREADS, size_t(rn_tiling_shared_bytes(&plan)), unsigned(plan.split)};
    auto kernel = plan.columns == 128 ? gemm<T, 128, Problem> : gemm<T, 64, Problem>;
    if constexpr (!Problem::b_transposed) /* a transposed tile is at least one row wide */
        if (plan.columns == 32) kernel = gemm<T, 32, Problem>;
    return launch_kernel(kernel, geometry, queue, err, problem, plan, out);
}

/* Where position `index` of a sweep lies: (column, row, image). */
inline __device__ int3 position_of(unsigned index, const rn_sweep &sweep) {
    unsigned line = index / sweep.width;
    return {int(index - line * sweep.width), int(line % sweep.height), int(line / sweep.height)};
}

inline __device__ int3 first_pixel(int3 position, const rn_sweep &sweep) {
    return {sweep.corner + position.x * sweep.stride, sweep.corner + position.y * sweep.stride, position.z};
}

inline __device__ int3 uniform(int3 value) { return {uniform(value.x), uniform(value.y), uniform(value.z)}; }

inline int count_positions(const rn_sweep &sweep) { return sweep.images.n * sweep.height * sweep.width; }
