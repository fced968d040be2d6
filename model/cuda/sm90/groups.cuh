/* Early layers have small filters and many pixels, more than a cluster can split among its blocks. For a filter's
 * gradient their pixels are cut into groups, whose float32 sums go to the workspace and are added, in order, here. */
#pragma once

#include "model/cuda/kernels/common.cuh"

enum { ADDING_THREADS = 8 }; /* share the groups of four values, so that each has few loads to wait for */

template <typename T> __global__ void add_groups(T *dw, const float4 *sums, int groups, int fours) {
    constexpr int across = 32 / ADDING_THREADS;
    int i = min(int(global_thread() / 32 * across + threadIdx.x % across), fours - 1), part = threadIdx.x % 32 / across;
    float total[4] = {};
    take_turn();
#pragma unroll 8
    for (int group = part; group < groups; group += ADDING_THREADS) {
        float4 four = sums[group * fours + i];
        total[0] += four.x, total[1] += four.y, total[2] += four.z, total[3] += four.w;
    }
    for (int distance = across; distance < 32; distance *= 2)
        for (float &value : total) value += __shfl_xor_sync(~0u, value, distance);
    if (part < 4) dw[4 * i + part] = T(part == 0 ? total[0] : part == 1 ? total[1] : part == 2 ? total[2] : total[3]);
}

inline size_t bytes_of_groups(int groups, const rn_task *task) {
    return groups * rn_shape_count(shape_of(task, task->node->out.dw)) * sizeof(float);
}

template <typename T>
rs_status launch_add_groups(int groups, const rn_task *task, const rn_queue *queue, rs_error *err) {
    int fours = rn_shape_count(shape_of(task, task->node->out.dw)) / 4;
    return launch_kernel(add_groups<T>, threads_for(fours * ADDING_THREADS), queue, err,
                         data_of<T>(task, task->node->out.dw), static_cast<const float4 *>(queue->workspace), groups,
                         fours);
}
