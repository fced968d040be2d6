/* Convolution and its data gradient by themselves, or with the partial sums for a batch norm's own kernel. */
#include "model/cuda/sm90/conv.cuh"

namespace {

void offer_tilings(rn_offers *offers, const rn_task *task, bool takes_sums) {
    for_each_product(task, [&](rn_product product) {
        product.takes_sums = takes_sums;
        if (takes_sums || task->node->in.mask) product.max_split = 1;
        rn_offer_tilings(offers, rn_op_name(task->node->op), &product, task->gpu);
        if (!takes_sums || task->node->op != RN_CONV_DGRAD) return;
        /* Filters' gradients hold some SMs, and a persistent block that must wait for one ends late. */
        product.within_sms = task->gpu->sms * 3 / 4;
        product.in_pairs = true;
        rn_offer_tilings(offers, rn_op_name(task->node->op), &product, task->gpu);
    });
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    offer_tilings(offers, task, false);
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    static_assert(offsetof(rn_tiling, partial_sums) == PARTIAL_SUMS * sizeof(int));
    if (norm_after(task)) offer_tilings(offers, task, true);
}

template <typename T, bool gradient, bool summed>
rs_status run(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    rn_tiling plan = rn_tiling_of(kernel);
    Convolution<T, gradient, summed> conv = {};
    RS_TRY(map_operands(conv, plan, task, queue, err));
    Output<T> output = output_of<T>(task);
    if (norm_after(task)) output.partial_sums = static_cast<float2 *>(queue->workspace);
    return launch_gemm(conv, plan, output, queue, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.w), [&](auto type) {
        using T = decltype(type);
        bool summed = norm_after(task) || task->node->in.mask;
        auto forward = summed ? run<T, false, true> : run<T, false, false>;
        auto backward = summed ? run<T, true, true> : run<T, true, false>;
        return (task->node->op == RN_CONV ? forward : backward)(kernel, task, queue, err);
    });
}

} // namespace

RN_FAMILY(sm90_conv, offer, offer_fused, make_room_for_sums, launch);
