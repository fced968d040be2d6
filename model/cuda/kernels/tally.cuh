/* The sums that a kernel takes for the batch norm that it feeds, which then reads the result once rather than twice:
 * see rn_candidate's `parts`. A block leaves one part. They are sums of the values as stored, after rounding. */
#pragma once

#include "model/cuda/kernels/mask.cuh"

/* Adds a pack's g and g * x. */
template <typename T, int size> __device__ void add_pack(float2 (&sums)[size], Pack<T> g, Pack<T> x) {
    for (int j = 0; j < size; j++) sums[j] = {sums[j].x + g[j], sums[j].y + g[j] * x[j]};
}

/* In a warp, `lanes` neighbouring threads cover a row, each with `size` columns. */
template <int size, int lanes> struct Tally {
    static constexpr int columns = size * lanes, kept = columns / 32;
    float2 totals[kept] = {};

    /* Adds a tile's sums over the warp's rows. Threads trade halves, so that each is left with few to carry. */
    __device__ void add(float2 (&sums)[size]) {
#pragma unroll
        for (int distance = 16; distance >= lanes; distance /= 2) trade_halves(sums, size * distance / 32, distance);
        for (int j = 0; j < kept; j++) totals[j] = {totals[j].x + sums[j].x, totals[j].y + sums[j].y};
    }

    /* The block's first `warps` warps call this. Each has `columns` items of `table` to itself, `pitch` apart. */
    __device__ void write(float2 *part, int wanted, float2 *table, int pitch, int warps) const {
        int lane = threadIdx.x % 32;
        for (int j = 0; j < kept; j++)
            table[threadIdx.x / 32 * pitch + lane % lanes * size + lane / lanes * kept + j] = totals[j];
        asm volatile("bar.sync 2, %0;" ::"r"(32 * warps) : "memory");
        if (threadIdx.x < min(wanted, columns)) part[threadIdx.x] = add_column(table, pitch, warps);
    }
};

/* The `build` of a family whose kernels may take such sums. */
inline rs_status make_room_for_sums(rn_kernel *kernel, const rn_task *task, rs_error *) {
    const rn_operands &out = task->node->out;
    kernel->workspace_bytes = sizeof(float2) * kernel->candidate.parts * shape_of(task, out.y ? out.y : out.dx).c;
    return RS_OK;
}
