/* The stem as a kernel of its own. */
#include "model/cuda/sm90/stem.cuh"

namespace {

using namespace stem;

/* The bound leaves registers for the next kernel to start beside this one. */
template <typename T, Cut cut> __global__ void __launch_bounds__(640) convolve(const __grid_constant__ Stem<T> stem) {
    using Shape = Tile<T, cut>;
    extern __shared__ __align__(1024) char shared[];
    Shape &tile = *reinterpret_cast<Shape *>(shared + -shared_address(shared) % 1024);
    pdl_wait_and_trigger();
    T patch[Shape::loads];
    request_operands(patch, tile, stem);
    wait_for_copies();
    __syncthreads(); /* the filters are whole */
    convolve_tiles(patch, tile, stem, [](Pack<T> *to, Pack<T> pack) { *to = pack; });
}

bool can_run(const rn_task *task) {
    const rn_node *node = task->node;
    if (node->op != RN_CONV || !rn_gpu_runs_wgmma(task->gpu, task->graph->precision)) return false;
    rn_shape w = shape_of(task, node->in.w);
    bool fits = w.n == FILTERS && w.h == WINDOW && w.w == WINDOW && w.c == COLOURS && node->stride == 2 &&
                node->pad == WINDOW / 2;
    return fits && !node->in.z && !node->in.px && (!node->pool || node->relu);
}

rs_status offer(rn_offers *offers, const rn_task *task, rs_error *) {
    if (can_run(task)) rn_offer(offers, "rn50:stem%s", task->node->pool ? " pool" : "");
    return RS_OK;
}

void offer_fused(rn_offers *offers, const rn_task *task, const rn_candidate *) {
    if (!norm_after(task) || !can_run(task) || task->node->pool) return;
    int blocks = min(count_tiles<float, UNPOOLED>(shape_of(task, task->node->out.y)).z, task->gpu->sms);
    pass_sums(rn_offer(offers, "rn50:stem sums"), blocks);
}

template <typename T, Cut cut>
rs_status run(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    Stem<T> stem =
        arguments_for<T, cut>(task, kernel->candidate.fused ? static_cast<float2 *>(queue->workspace) : nullptr);
    Geometry geometry = {unsigned(min(stem.tiles, task->gpu->sms)), THREADS, sizeof(Tile<T, cut>) + 1024};
    return launch_kernel(convolve<T, cut>, geometry, queue, err, stem);
}

rs_status launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err) {
    return with_type(dtype_of(task, task->node->in.x), [&](auto type) {
        return (task->node->pool ? run<decltype(type), POOLED> : run<decltype(type), UNPOOLED>)(kernel, task, queue,
                                                                                                err);
    });
}

} // namespace

RN_FAMILY(sm90_stem, offer, offer_fused, make_room_for_sums, launch);
