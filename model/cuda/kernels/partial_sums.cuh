/* Partial sums that a convolution's epilogue takes for the batch norm after it, which then reads its input once rather
 * than twice. The two nodes are a group, and their kernels run in turn.
 *
 * Each block leaves one partial sum in the stream's workspace: a float2 for each channel, over the block's rows. It
 * holds the sums of g and of g * x, where g is the batch norm's x, or its masked dy. They are sums of the values as
 * stored, after rounding. */
#pragma once

#include "model/cuda/kernels/mask.cuh"

/* The first setting of both nodes' candidates is the number of partial sums, or 0 if they are not fused. */
enum { PARTIAL_SUMS };

inline void pass_sums(rn_candidate *candidate, int partial_sums) {
    candidate->in_turn = true;
    candidate->settings[PARTIAL_SUMS] = partial_sums;
}

/* The batch norm of a fused task whose own node is to take the sums; else NULL. */
inline const rn_node *norm_after(const rn_task *task) {
    const rn_node *norm = task->group_size == 2 && task->node == task->group ? &task->group[1] : nullptr;
    return norm && (norm->op == RN_BN || norm->op == RN_BN_GRAD) ? norm : nullptr;
}

/* Adds a pack's g and g * x. */
template <typename T, int size> __device__ void add_pack(float2 (&sums)[size], Pack<T> g, Pack<T> x) {
    for (int j = 0; j < size; j++) sums[j] = {sums[j].x + g[j], sums[j].y + g[j] * x[j]};
}

/* In a warp, `across` neighbouring threads cover a row, each with `size` columns. */
template <int size, int across> struct ColumnSums {
    static constexpr int columns = size * across, kept = columns / 32;
    float2 totals[kept] = {};

    /* Adds a tile's sums over the warp's rows. Threads trade halves, so that each is left with few to carry. */
    __device__ void add(float2 (&sums)[size]) {
#pragma unroll
        for (int distance = 16; distance >= across; distance /= 2) trade_halves(sums, size * distance / 32, distance);
        for (int j = 0; j < kept; j++) totals[j] = {totals[j].x + sums[j].x, totals[j].y + sums[j].y};
    }

    /* Each warp has `columns` items of `table` to itself, `pitch` apart. */
    __device__ void fill(float2 *table, int pitch) const {
        int lane = threadIdx.x % 32;
        for (int j = 0; j < kept; j++)
            table[threadIdx.x / 32 * pitch + lane % across * size + lane / across * kept + j] = totals[j];
    }

    /* The block's first `warps` warps call this. */
    __device__ void write(float2 *partial_sum, int wanted, float2 *table, int pitch, int warps) const {
        fill(table, pitch);
        /* The table is whole before its columns are added. Barrier 0 would wait for the other warps too. */
        sync_threads(2, 32 * warps);
        if (threadIdx.x < min(wanted, columns)) partial_sum[threadIdx.x] = add_column(table, pitch, warps);
    }
};

/* Where each quad of lanes has the sums of two neighbouring channels. Whole warps call this. */
inline __device__ void write_quad_sums(float2 *first, float2 (&sums)[2]) {
    for (int distance : {1, 2})
        for (float *sum : {&sums[0].x, &sums[0].y, &sums[1].x, &sums[1].y})
            *sum += __shfl_xor_sync(~0u, *sum, distance);
    if (threadIdx.x % 4 == 0) *reinterpret_cast<float4 *>(first) = {sums[0].x, sums[0].y, sums[1].x, sums[1].y};
}

/* The `build` of a family whose kernels may take such sums. */
inline rs_status make_room_for_sums(rn_kernel *kernel, const rn_task *task, rs_error *) {
    const rn_operands &out = task->node->out;
    kernel->workspace_bytes =
        sizeof(float2) * kernel->candidate.settings[PARTIAL_SUMS] * shape_of(task, out.y ? out.y : out.dx).c;
    return RS_OK;
}
