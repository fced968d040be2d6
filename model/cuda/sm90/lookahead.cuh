/* Fetching a later layer's early operands into the L2 cache. A kernel that starts early hides its own trip to memory
 * only while it fits beside the kernel before, and while SGD does not keep the memory busy. */
#pragma once

#include "model/cuda/kernels/common.cuh"

struct Lookahead {
    enum { DISTANCE = 2 };            /* in convolutions of the main stream */
    enum { LARGEST_BYTES = 5 << 20 }; /* a larger operand would drive out more than it gains */
    enum { MOST_RANGES = 12, LINE_BYTES = 128 };
    int count;
    struct {
        const char *data;
        unsigned bytes;
    } ranges[MOST_RANGES];

    /* The operands of that convolution, and of the nodes from there to the next. A kernel that runs several
     * convolutions fetches for as many. */
    static Lookahead of(const rn_task *task, int convolutions = 1) {
        Lookahead ahead = {};
        const rn_nodes &step = task->graph->step;
        int passed = 0;
        for (const rn_node *node = task->node + 1; node < step.nodes + step.count; node++) {
            passed += node->stream == RN_STREAM_MAIN && rn_op_is_conv(node->op);
            if (passed >= DISTANCE + convolutions || task->node->stream != RN_STREAM_MAIN) break;
            rn_operands early = rn_early_operands(node);
            for (rn_id id : early.all) {
                size_t bytes = rn_tensor_bytes(rn_task_tensor(task, id));
                if (passed >= DISTANCE && id && bytes <= LARGEST_BYTES && ahead.count < MOST_RANGES)
                    ahead.ranges[ahead.count++] = {data_of<char>(task, id), unsigned(bytes)};
            }
        }
        return ahead;
    }

    /* For one warp of every block. */
    __device__ void fetch() const {
        unsigned first = (32 * own_block() + threadIdx.x % 32) * LINE_BYTES, stride = 32 * count_blocks() * LINE_BYTES;
#pragma unroll 1
        for (int i = 0; i < count; i++)
#pragma unroll 1
            for (unsigned at = first; at < ranges[i].bytes; at += stride) prefetch_line(ranges[i].data + at);
    }
};
