/* Split-K through the workspace. Early layers have small filters and many pixels, more than a cluster can split among
 * its blocks. For a filter's gradient their pixels are cut into slices, whose float32 sums go to the workspace and are
 * added, in order, here. */
#pragma once

#include "model/cuda/kernels/common.cuh"

enum { ADDING_THREADS = 8 }; /* share the slices of four values, so that each has few loads to wait for */

template <typename T> __global__ void add_slices(T *dw, const float4 *sums, int slices, int fours) {
    constexpr int across = 32 / ADDING_THREADS;
    int i = min(int(global_thread() / 32 * across + threadIdx.x % across), fours - 1),
        helper = threadIdx.x % 32 / across;
    float total[4] = {};
    pdl_wait_and_trigger();
#pragma unroll 8
    for (int slice = helper; slice < slices; slice += ADDING_THREADS) {
        float4 four = sums[slice * fours + i];
        total[0] += four.x;
        total[1] += four.y;
        total[2] += four.z;
        total[3] += four.w;
    }
    for (int distance = across; distance < 32; distance *= 2)
        for (float &value : total) value += __shfl_xor_sync(~0u, value, distance);
    if (helper < 4)
        dw[4 * i + helper] = T(helper == 0 ? total[0] : helper == 1 ? total[1] : helper == 2 ? total[2] : total[3]);
}

inline size_t bytes_of_slices(int slices, const rn_task *task) {
    return slices * rn_shape_count(shape_of(task, task->node->out.dw)) * sizeof(float);
}

template <typename T>
rs_status launch_add_slices(int slices, const rn_task *task, const rn_queue *queue, rs_error *err) {
    int fours = rn_shape_count(shape_of(task, task->node->out.dw)) / 4;
    return launch_kernel(add_slices<T>, threads_for(fours * ADDING_THREADS), queue, err,
                         data_of<T>(task, task->node->out.dw), static_cast<const float4 *>(queue->workspace), slices,
                         fours);
}
