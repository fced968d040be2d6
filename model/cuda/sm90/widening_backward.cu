/* The whole backward pass of a 1x1 convolution from 64 to 256 channels: the second half of its batch norm's gradient,
 * the data gradient and the filter's gradient. Apart, these write the wide gradient once and read it twice, and their
 * time is that traffic. Here it never leaves shared memory. Nor is the batch norm's x read: the
 * convolution is worked out again, from an input a quarter of the size.
 *
 * Blocks are persistent, and the filter's gradient stays in their registers to the end: split-K, with a slice for each
 * block. The kernels are in widening/; this file chooses their grid and launches them. */
#include "model/cuda/sm90/split_k.cuh"
#include "model/cuda/sm90/widening/sixteen_bits.cuh"
#include "model/cuda/sm90/widening/tf32.cuh"

namespace {

using namespace widening;

enum { SLICES = PARTIAL_SUMS + 1 }; /* a candidate's settings */

int count_pixels(const rn_task *task) { return rn_shape_count(shape_of(task, task->node->in.x)) / NARROW; }

/* Fewer blocks leave SMs to the other streams, and have fewer slices to add. */
void offer_blocks(rn_offers *offers, const rn_task *task, bool takes_sums) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV_DGRAD || !node->in.px || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return;
    rn_shape w = shape_of(task, node->in.w);
    if (w.n != WIDE || w.h != 1 || w.c != NARROW) return;
    int tiles = ceil_div(count_pixels(task), row_elements(task));
    for (int quarters : {4, 3}) {
        int rounds = ceil_div(tiles, ceil_div(quarters * task->gpu->sms, 4)), blocks = ceil_div(tiles, rounds);
        rn_candidate *candidate =
            rn_offer(offers, "rn50:bn+dgrad+wgrad%s %d slices", takes_sums ? " sums" : "", blocks);
        if (!candidate) continue;
        candidate->settings[SLICES] = blocks;
        if (takes_sums) pass_sums(candidate, blocks);
    }
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    offer_blocks(offers, task, false);
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (norm_after(task)) offer_blocks(offers, task, true);
}

/* The workspace holds the partial sums, which the next kernel reads, and then the slices. */
size_t bytes_of_sums(const rn_kernel *kernel) {
    return kernel->candidate.settings[PARTIAL_SUMS] * NARROW * sizeof(float2);
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *) {
    kernel->workspace_bytes = bytes_of_sums(kernel) + bytes_of_slices(kernel->candidate.settings[SLICES], task);
    return RS_OK;
}

template <typename T>
rs_status run(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    const rn_operands &in = task->node->in;
    Pass<T> pass = {};
    pass.pixels = Rows::of(count_pixels(task));
    pass.tiles = ceil_div(pass.pixels.count, pass.side);
    /* The batch norm's dy must not be rounded to tf32. */
    rn_dtype exact = sizeof(T) == 4 ? RN_I32 : dtype_of(task, in.dy);
    RS_TRY(
        rn_matrix_map(&pass.dy, rn_task_data(task, in.dy), exact, pass.pixels.count, 1, WIDE, pass.side, queue, err));
    RS_TRY(map_rows(pass.x, task, in.x, pass.side, queue, err));
    RS_TRY(map_rows(pass.w, task, in.w, pass.side, queue, err));
    pass.filter = data_of<T>(task, in.w);
    pass.norm = Backward<T>::merged_into(task);
    pass.out = output_of<T>(task);
    if (norm_after(task)) pass.out.partial_sums = static_cast<float2 *>(queue->workspace);
    rn_queue next = *queue;
    next.workspace = pass.slices =
        reinterpret_cast<float *>(static_cast<char *>(queue->workspace) + bytes_of_sums(kernel));
    next.dependent = true;
    int slices = kernel->candidate.settings[SLICES];
    dim3 grid(1, 1, slices);
    if constexpr (sizeof(T) == 4) {
        RS_TRY(launch_kernel(tf32::backward, {grid, THREADS, tf32::SHARED_BYTES}, queue, err, pass));
    } else {
        using namespace sixteen_bits;
        RS_TRY(launch_kernel(backward<T>, {grid, THREADS, SHARED_BYTES}, queue, err, pass));
    }
    return launch_add_slices<T>(slices, task, &next, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.x),
                     [&](auto type) { return run<decltype(type)>(kernel, task, queue, err); });
}

} // namespace

RN_FAMILY(sm90_widening_backward, offer, offer_fused, build, launch);
