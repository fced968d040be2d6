/* A convolution with its batch norm, or a data gradient with the batch norm's gradient, in one kernel. */
#include "model/cuda/sm90/conv.cuh"
#include "model/cuda/sm90/normalise.cuh"

namespace {

/* NCCL's kernels take whole SMs, at most so many unless told otherwise, and hold them until the other ranks are done.
 */
enum { NCCL_SMS = 32 };

template <typename T, bool gradient> struct Normalised : Convolution<T, gradient, true> {
    using Op = std::conditional_t<gradient, Backward<T>, Forward<T>>;
    template <int columns> using Tail = Normaliser<Op, columns>;
    static constexpr bool normalises = true;
    Norm<Op> norm;
};

/* This holds for the whole backward pass or for none of it, as layers with the same problem get the same kernel. */
bool runs_beside_collectives(const rn_task *task) {
    const rn_nodes &step = task->graph->step;
    for (const rn_node *node = step.nodes; node < step.nodes + step.count; node++)
        if (node->op == RN_ALL_REDUCE && node->stream != task->node->stream) return task->node->op == RN_CONV_DGRAD;
    return false;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (!norm_after(task) || rn_site_group_of(task->site, task->node - task->graph->step.nodes).in_turn) return;
    int sms = task->gpu->sms - (runs_beside_collectives(task) ? NCCL_SMS : 0);
    if (sms <= 0) return;
    for_each_product(task, [&](rn_product product) {
        product.meeting_sms = sms;
        rn_offer_tilings(offers, task->node->op == RN_CONV ? "conv norm" : "dgrad norm", &product, task->gpu);
    });
}

rs_status build(rn_kernel *kernel, const rn_task *task, rs_error *err) {
    rn_tiling tiling = rn_tiling_of(kernel);
    int channels = shape_of(task, norm_after(task)->in.x).c;
    if (packs_of_sums(tiling.split * tiling.blocks_down, channels) + channels <= Mailbox::SIDE_PACKS) return RS_OK;
    return rs_fail(err, RS_UNSUPPORTED, "its sums do not fit in the mailbox");
}

template <typename T, bool gradient>
rs_status run(const rn_tiling &tiling, const rn_task *task, const rn_queue *queue, rs_error *err) {
    Normalised<T, gradient> conv = {};
    RS_TRY(map_operands(conv, tiling, task, queue, err));
    conv.norm = {Normalised<T, gradient>::Op::of(task, norm_after(task)), static_cast<Mailbox *>(task->site->mailbox),
                 Rows::of(conv.output.n * conv.output.h * conv.output.w), needs_relay(tiling)};
    return launch_gemm(conv, tiling, output_of<T>(task), queue, err);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.w), [&](auto type) {
        using T = decltype(type);
        return (task->node->op == RN_CONV ? run<T, false> : run<T, true>)(rn_tiling_of(kernel), task, queue, err);
    });
}

} // namespace

RN_FAMILY(sm90_conv_norm, nullptr, offer_fused, build, launch);
