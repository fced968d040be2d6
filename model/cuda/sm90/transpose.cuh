/* wgmma cannot transpose tf32, so more warps do that for B in shared memory, between TMA and the
 * consumer warps. Operands land as squares of 32 x 32 floats, and each square is transposed where it lies. */
#pragma once

#include "model/cuda/sm90/instructions.cuh"

enum { FLOAT_SQUARE_BYTES = 32 * RN_ROW_BYTES };

/* For a whole warp. A thread moves two cells of 4 x 4; any eight neighbours take theirs from a diagonal, so that both
 * their loads and their stores fall in eight different 16-byte banks of the swizzled rows. */
inline __device__ void transpose_square(float4 *square) {
    int lane = threadIdx.x % 32, across = lane % 8;
    auto at = [&](int row, int group) -> float4 & { return square[8 * row + (group ^ row % 8)]; };
    float4 cells[2][4];
    for (int i = 0; i < 2; i++)
        for (int row = 0; row < 4; row++) cells[i][row] = at(4 * (across ^ (lane / 8 + 4 * i)) + row, across);
    __syncwarp(); /* every cell is in registers before any is overwritten */
    for (int i = 0; i < 2; i++) {
        const float4(&c)[4] = cells[i];
        int down = across ^ (lane / 8 + 4 * i);
        at(4 * across + 0, down) = {c[0].x, c[1].x, c[2].x, c[3].x};
        at(4 * across + 1, down) = {c[0].y, c[1].y, c[2].y, c[3].y};
        at(4 * across + 2, down) = {c[0].z, c[1].z, c[2].z, c[3].z};
        at(4 * across + 3, down) = {c[0].w, c[1].w, c[2].w, c[3].w};
    }
}
