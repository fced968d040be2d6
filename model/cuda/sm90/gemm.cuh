/* The matrix product under every Hopper convolution: out = relu?(A * B + bias + addend).
 *
 * A block computes one tile, or several in turn, with specialised warps. Two producer warps run TMA into rings of
 * stages, one for A and one for B; they are apart so that filters stream in while the kernel before is still running.
 * One to four consumer warpgroups multiply. Where a layer has too few tiles to fill the GPU, a cluster splits the
 * reduction (split-K). docs/architecture.md walks through it.
 *
 * A `Problem` says what A, B and the output's rows are:
 *   Element, a_transposed, b_transposed   an operand is transposed if the reduction runs down its rows
 *   ending                                what the epilogue does
 *   a_tiles(tile)                         the length of a tile's reduction, in tiles of A
 *   produce_a, produce_b                  copy a span of those tiles. The first calls `ring_full` before it must wait
 *   output_row(tile, row)                 where a row of a tile goes, or -1
 *   normalises, Tail, norm                whether the kernel ends with a batch norm, and how: see normalise.cuh
 * The grid is (split, tiles across, blocks down). */
#pragma once

#include "model/cuda/sm90/epilogue.cuh"
#include "model/cuda/sm90/mailbox.cuh"
#include "model/cuda/sm90/ring.cuh"
#include "model/cuda/sm90/transpose.cuh"

extern "C" {
#include "model/cuda/sm90/tensor_map.h"
}

/* Who transposes an operand: wgmma, or our own warps. Those that multiply do it for A, on its way to their registers.
 */
template <typename Problem> struct Transposing {
    static constexpr bool tf32 = sizeof(typename Problem::Element) == 4;
    static constexpr bool wgmma_a = Problem::a_transposed && !tf32, wgmma_b = Problem::b_transposed && !tf32;
    static constexpr bool own_a = Problem::a_transposed && tf32, own_b = Problem::b_transposed && tf32;
};

struct Span {
    int begin, end;
};

struct Plan : rn_tiling {
    int split_bits;
};

template <typename Problem> __device__ Span span_of(const Problem &problem, int tile, const Plan &plan) {
    int a_tiles = problem.a_tiles(tile);
    return {int(a_tiles * blockIdx.x >> plan.split_bits), int(a_tiles * (blockIdx.x + 1) >> plan.split_bits)};
}

/* A barrier for the consumer warps of a tile of so many rows. The producers may be far ahead, or gone. */
inline __device__ void sync_consumers(int rows) { sync_threads(1, 2 * rows); }

/* One tile's reduction. A step can be as short as 64 cycles, and a lone warp issues an instruction every few, so every
 * one here counts. */
template <typename Problem, int count>
__device__ void multiply(float (&sums)[count], Ring &a, Ring &b, int a_tiles, int halo_pitch, int warp) {
    constexpr bool a_transposed = Transposing<Problem>::wgmma_a, b_transposed = Transposing<Problem>::wgmma_b;
    constexpr int a_step = (a_transposed ? 16 * RN_ROW_BYTES : 32) / 16,
                  b_step = (b_transposed ? 16 * RN_ROW_BYTES : 32) / 16;
    const uint32_t first_a = tile_descriptor(a.data + warp / 4 * SQUARE_BYTES), first_b = tile_descriptor(b.data);
    Consumer consumer = {b};
    Barrier used_a = {}; /* the `empty` barrier of A's tile before, if A has a ring of its own */
    auto step = [&](uint32_t a_tile) {
        uint32_t b_tile = first_b + b.stage * (b.stage_bytes / 16);
        consumer.step([&] {
#pragma unroll
            for (int k = 0; k < 4; k++)
                mma<typename Problem::Element, a_transposed, b_transposed>(sums, a_tile + k * a_step,
                                                                           b_tile + k * b_step);
        });
    };
    pin(sums);
    if (Problem::a_transposed || !halo_pitch) {
#pragma unroll 1
        for (int i = 0; i < a_tiles; i++) step(first_a + b.stage * (a.stage_bytes / 16));
    } else {
#pragma unroll 1
        for (int i = 0; i < a_tiles; i++) {
            a.full().wait(a.parity); /* with a halo, A has a ring of its own */
#pragma unroll 1
            for (int down = 0; down < 3; down++) { /* each tap reads the same tile, from another row on */
                uint32_t a_tile = first_a + a.stage * (a.stage_bytes / 16) + down * halo_pitch * (RN_ROW_BYTES / 16);
#pragma unroll
                for (int right = 0; right < 3; right++) step(a_tile + right * (RN_ROW_BYTES / 16));
                /* These steps have waited for the last that read the tile before, so that tile's stage is free. */
                used_a.arrive_if(consumer.leader && down == 0 && i > 0);
            }
            used_a = a.empty();
            a.advance();
        }
    }
    consumer.finish(sums);
    used_a.arrive_if(consumer.leader && used_a.address); /* frees the last tile of A */
}

/* Which column of a transposed tile of tf32 is that row of A. A thread's two rows are neighbours, and the columns of
 * neighbouring quads lie in different banks. */
inline __device__ int column_for_row(int row) {
    return (row & ~31) + (row & 2) * 8 + (row & 16) / 2 + (row & 4) + row % 2 * 2 + row / 8 % 2;
}

/* The same with A in registers, of which there are two sets: wgmma may still be reading the other. */
template <int count>
__device__ void multiply_from_registers(float (&sums)[count], const char *shared, const Ring &a, Ring &b, int a_tiles,
                                        int warp) {
    const int lane = threadIdx.x % 32, column = column_for_row(16 * warp + lane / 4), row = lane % 4;
    const int first =
        RN_TILE_HEADER_BYTES + column / 32 * FLOAT_SQUARE_BYTES + row * RN_ROW_BYTES + (column % 32 * 4 ^ 16 * row);
    const uint32_t first_b = tile_descriptor(b.data);
    Consumer consumer = {b};
    auto step = [&](uint32_t(&words)[4][4]) {
        b.landed().wait(b.parity);
#pragma unroll
        for (int k = 0; k < 8; k++) {
            uint2 two = *reinterpret_cast<const uint2 *>(shared + b.stage * a.stage_bytes + (first ^ k % 2 * 64) +
                                                         4 * k * RN_ROW_BYTES);
            words[k / 2][k % 2 * 2] = two.x;
            words[k / 2][k % 2 * 2 + 1] = two.y;
        }
        uint32_t b_tile = first_b + b.stage * (b.stage_bytes / 16);
        consumer.step([&] {
#pragma unroll
            for (int k = 0; k < 4; k++) mma_from_registers<float>(sums, words[k], b_tile + 2 * k);
        });
    };
    uint32_t even[4][4], odd[4][4];
    pin(sums);
#pragma unroll 1
    for (int left = a_tiles; left > 0; left -= 2) {
        step(even);
        if (left == 1) break;
        step(odd);
    }
    consumer.finish(sums);
}

/* How a kernel that normalises ends. */
template <int columns, typename Problem>
__device__ auto tail_of(const Problem &problem, Header &header, const Plan &plan) {
    using Tail = typename Problem::template Tail<columns>;
    return Tail{problem.norm, reinterpret_cast<typename Tail::Shared &>(header.for_tail),
                reinterpret_cast<char *>(&header) + plan.staging_offset, 2 * plan.rows};
}

/* All that the consumer warps do. */
template <int columns, bool splits, typename Problem, typename T>
__device__ void consume(const Problem &problem, Header &header, Ring a, Ring b, int warp, const Plan &plan,
                        const Output<T> &out) {
    using Writer = Epilogue<T, columns, Problem::ending, splits>;
    float *staging = reinterpret_cast<float *>(reinterpret_cast<char *>(&header) + plan.staging_offset);
    Writer writer = {out,
                     staging + warp * Writer::staging_floats,
                     {shared_address(&header.gathered[warp])},
                     splits ? plan.split : 1,
                     splits ? 16 >> plan.split_bits : 16};
    auto output_row = [&](int tile) {
        int row = writer.row_to_locate();
        if (row < 0) return -1;
        row += 16 * warp;
        return problem.output_row(tile, Transposing<Problem>::own_a ? column_for_row(row) : row, plan);
    };
    writer.load_biases();
    writer.output_row = output_row(blockIdx.z);
    if (Writer::narrow) writer.locate(0);
    if (splits) cluster_wait(); /* the barriers that our sums will be sent to are set up */
    pdl_wait_after(Writer::narrow ? writer.places[Writer::batch - 1] : writer.output_row);
    pdl_trigger();
    if (!Writer::narrow) writer.prefetch(writer.output_row);
    for (int tile = blockIdx.z;;) {
        if (Writer::narrow) writer.fetch();
        Span span = span_of(problem, tile, plan);
        tile += gridDim.z;
        bool is_last = splits || tile >= plan.row_tiles; /* blocks that split are never persistent */
        int next_row = is_last ? -1 : output_row(tile);
        writer.prefetch(next_row);

        float sums[columns / 2] = {};
        if constexpr (Transposing<Problem>::own_a) {
            multiply_from_registers(sums, reinterpret_cast<char *>(&header), a, b, span.end - span.begin, warp);
        } else {
            multiply<Problem>(sums, a, b, span.end - span.begin, plan.halo_pitch, warp);
        }
        /* Staging that lies over the stages must wait until every warp has read them. */
        if (!splits && plan.staging_offset == RN_TILE_HEADER_BYTES) sync_consumers(plan.rows);
        writer.finish(sums);
        if (is_last) {
            if constexpr (Problem::normalises) {
                return tail_of<columns>(problem, header, plan).conclude(writer, tile - gridDim.z, output_row);
            } else {
                return writer.write_sums(warp, plan.rows / 16);
            }
        }
        writer.output_row = next_row;
        if (Writer::narrow) writer.locate(0);
    }
}

/* What a transposing warp does for one tile. Squares are dealt round these warps from one step to the next, so that
 * all have work even where a stage has few; `next` counts the squares until this warp's turn. Each lap deals them
 * alike, as racecheck cannot follow a square from one warp to another through three barriers. */
inline __device__ void transpose_stages(char *shared, Ring &b, int &next, int steps, int own, int warps) {
    int squares = b.stage_bytes / FLOAT_SQUARE_BYTES;
#pragma unroll 1
    for (int i = 0; i < steps; i++) {
        if (b.stage == 0) next = own;
        b.landed().wait(b.parity);
#pragma unroll 1
        for (; next < squares; next += warps) {
            transpose_square(
                reinterpret_cast<float4 *>(shared + (b.tile() + next * FLOAT_SQUARE_BYTES - shared_address(shared))));
            fence_async_proxy();
        }
        __syncwarp(); /* one lane arrives for the whole warp */
        b.full().arrive_if(threadIdx.x % 32 == 0);
        next -= squares;
        b.advance();
    }
}

/* For one thread of each warp. Setting up a barrier takes some 60 cycles, and a warp's threads cannot overlap theirs.
 */
template <typename Problem, int columns> __device__ void set_up_barriers(Header &header, int warp, const Plan &plan) {
    using Own = Transposing<Problem>;
    int warps = blockDim.x / 32, consumers = plan.rows / 16;
    int from_a = !plan.halo_pitch && !Own::own_a, from_b = Own::own_b ? plan.transposing_warps : 1;
#pragma unroll 1
    for (int i = warp; i < plan.b_stages + (plan.halo_pitch ? plan.a_stages : 0); i += warps) {
        int ring = i < plan.b_stages, stage = ring ? i : i - plan.b_stages;
        set_up_stage(header, ring, stage, ring ? from_a + from_b : 1, consumers);
        if (Own::own_b && ring) Barrier{shared_address(&header.landed[stage])}.init(1 + Own::own_a);
    }
    if (plan.split > 1 && warp < consumers) {
        Barrier gathered = {shared_address(&header.gathered[warp])};
        gathered.init(1);
        gathered.arrive_expecting((16 - (16 >> plan.split_bits)) * columns * sizeof(float));
    }
    fence_barrier_init();
}

template <int columns, bool splits, typename Problem, typename T>
__global__ void __launch_bounds__(Transposing<Problem>::own_a &&columns == 128 ? RN_FEWER_THREADS : RN_MAX_THREADS)
    gemm(const __grid_constant__ Plan plan, const __grid_constant__ Output<T> out,
         const __grid_constant__ Problem problem) {
    using Own = Transposing<Problem>;
    extern __shared__ __align__(1024) char shared[];
    Header &header = *reinterpret_cast<Header *>(shared);

    int warp = uniform(threadIdx.x / 32), helper = warp - plan.rows / 16; /* negative for the consumers */
    if (elected()) {
        set_up_barriers<Problem, columns>(header, warp, plan);
        if (helper == 0 || helper == 1) prefetch_map(helper ? problem.b : problem.a);
    }
    __syncthreads();              /* the barriers are set up before any warp uses one */
    if (splits) cluster_arrive(); /* which tells the other blocks so */

    /* Shared memory: the header, the stages of A, those of B, and the staging where the tiling has put it. */
    Ring a = {shared_address(shared) + RN_TILE_HEADER_BYTES, uint32_t(plan.a_bytes),
              shared_address(header.full[plan.halo_pitch ? 0 : 1]), plan.a_stages, Own::own_a};
    Ring b = {a.data + a.stages * a.stage_bytes, columns * RN_ROW_BYTES, shared_address(header.full[1]), plan.b_stages,
              Own::own_b};
    if (helper < 0) return consume<columns, splits>(problem, header, a, b, warp, plan, out);
    if (splits) cluster_wait(); /* only for racecheck, which holds the barrier until every warp waits or ends */
    int next_square = 0;
    RollCall roll_call;
    auto ring_full = [&] {
        if constexpr (Problem::normalises) roll_call.answer(problem.norm.mailbox);
    };
    if constexpr (Problem::normalises)
        if (helper == 1) tail_of<columns>(problem, header, plan).prefetch();
#pragma unroll 1
    for (int tile = blockIdx.z; tile < plan.row_tiles; tile += gridDim.z) {
        Span span = span_of(problem, tile, plan);
        if (span.begin == span.end) continue;
        if (helper == 0) problem.produce_a(a, tile, span, plan, ring_full);
        if (helper == 1) problem.produce_b(b, tile, span, plan);
        if (Own::own_b && helper >= RN_PRODUCER_WARPS)
            transpose_stages(shared, b, next_square, (span.end - span.begin) * (plan.halo_pitch ? 9 : 1),
                             helper - RN_PRODUCER_WARPS, plan.transposing_warps);
    }
    if constexpr (Problem::normalises)
        if (helper == 0) tail_of<columns>(problem, header, plan).prepare(roll_call);
}

template <typename Problem, typename T> using Gemm = void (*)(Plan, Output<T>, Problem);

template <bool splits, typename Problem, typename T> Gemm<Problem, T> kernel_for(int columns) {
    /* What wgmma transposes is at least one row wide. */
    if constexpr (!Transposing<Problem>::wgmma_b)
        if (columns == 32) return gemm<32, splits, Problem, T>;
    return columns == 128 ? gemm<128, splits, Problem, T> : gemm<64, splits, Problem, T>;
}

template <typename Problem, typename T>
rs_status launch_gemm(const Problem &problem, const rn_tiling &tiling, const Output<T> &out, const rn_queue *queue,
                      rs_error *err) {
    dim3 grid(tiling.split, ceil_div(out.row_packs * Pack<T>::size, tiling.columns), tiling.blocks_down);
    Plan plan = {tiling, __builtin_ctz(tiling.split)};
    unsigned warps = tiling.rows / 16 + RN_PRODUCER_WARPS + tiling.transposing_warps;
    auto kernel = kernel_for<false, Problem, T>(tiling.columns);
    if constexpr (Problem::ending < SUMMED || Problem::normalises)
        if (tiling.split > 1) kernel = kernel_for<true, Problem, T>(tiling.columns);
    return launch_kernel(kernel, {grid, 32 * warps, size_t(tiling.shared_bytes), grid.x}, queue, err, plan, out,
                         problem);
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

/* A map of a tensor as a matrix with a row for each pixel or filter. It does nothing for an operand that is absent. */
inline rs_status map_rows(CUtensorMap &map, const rn_task *task, rn_id id, int box_rows, const rn_queue *queue,
                          rs_error *err) {
    if (!id) return RS_OK;
    rn_shape shape = shape_of(task, id);
    return rn_matrix_map(&map, rn_task_data(task, id), dtype_of(task, id), shape.n * shape.h * shape.w, 1, shape.c,
                         box_rows, queue, err);
}

inline int count_positions(const rn_sweep &sweep) { return sweep.images.n * sweep.height * sweep.width; }

inline int row_elements(const rn_task *task) {
    return RN_ROW_BYTES / rn_dtype_bytes(rn_precision_dtype(task->graph->precision));
}
