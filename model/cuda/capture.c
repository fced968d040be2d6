#include "model/cuda/plan.h"

static rs_status enqueue_collective(rn_cuda_plan *plan, const rn_node *node, cudaStream_t stream, rs_error *err) {
    const rn_peers *peers = plan->peers;
    if (plan->without_collectives) return RS_OK;
    if (!peers) return rs_fail(err, RS_INVALID, "%s: a step with collectives needs other ranks", node->layer);
    rn_buffer buffers[2];
    const rn_id ids[] = {node->in.x, node->in.z};
    for (int i = 0; i < 2; i++) {
        const rn_tensor *tensor = &plan->base.graph->tensors[ids[i]];
        buffers[i] = (rn_buffer){plan->arena + tensor->offset, rn_shape_count(tensor->shape), tensor->dtype};
    }
    return node->op == RN_BROADCAST ? peers->broadcast(peers->context, buffers[0], stream, err)
                                    : peers->all_reduce(peers->context, buffers, node->in.z ? 2 : 1, stream, err);
}

rs_status rn_cuda_enqueue(rn_cuda_plan *plan, const rn_node *node, cudaStream_t stream, bool chained, rs_error *err) {
    if (rn_op_is_collective(node->op)) return enqueue_collective(plan, node, stream, err);
    const rn_graph *graph = plan->base.graph;
    bool in_step = node >= graph->step.nodes && node < graph->step.nodes + graph->step.count;
    const rn_kernel *kernel =
        in_step ? plan->step_kernels[node - graph->step.nodes] : plan->setup_kernels[node - graph->setup.nodes];
    rn_task task = rn_cuda_task(plan, node);
    rn_queue queue = {.stream = stream, .workspace = plan->workspaces[node->stream], .chained = chained};
    return rn_kernel_launch(kernel, &task, &queue, err);
}

/* Whether a kernel that starts early may find `other` still running, with no harm to its early operands. */
static bool may_overlap(const rn_graph *graph, const rn_node *other, const rn_operands *early) {
    return !rn_op_is_collective(other->op) && !rn_operands_overlap(graph, &other->out, early);
}

/* A kernel that starts early may find earlier ones of its stream still running, and those that they wait for. A
 * library's convolution may let the next start at once, so any run of them can be; our other kernels do so only after
 * their own wait, so the search ends at the first of those. Side streams are not chained: a kernel that starts early
 * holds its share of a multiprocessor, which the main stream could use. */
static bool may_chain(const rn_cuda_plan *plan, int index) {
    const rn_graph *graph = plan->base.graph;
    const rn_node *nodes = graph->step.nodes, *node = &nodes[index];
    if (plan->gpu.capability < 90 || node->stream > RN_STREAM_BRANCH) return false;
    rn_operands early = rn_early_operands(node);
    bool any_before = false;
    for (const rn_node *other = node; other >= nodes; other--) {
        if (other->stream != node->stream) continue;
        if (other != node) {
            if (!may_overlap(graph, other, &early)) return false;
            if (!rn_op_is_conv(other->op)) return true;
            any_before = true;
        }
        for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
            if (other->after[stream] && !may_overlap(graph, &nodes[other->after[stream] - 1], &early)) return false;
    }
    return any_before;
}

/* ends[0] is the step's start, and ends[i + 1] the end of node i: the numbering of a node's `after`. */
static rs_status record(rn_cuda_plan *plan, const cudaEvent_t *ends, rn_capture_observer observer, void *context,
                        rs_error *err) {
    const rn_nodes *step = &plan->base.graph->step;
    cudaStream_t main_stream = plan->streams[RN_STREAM_MAIN];
    enum cudaStreamCaptureStatus capturing;
    cudaGraph_t so_far;
#if CUDART_VERSION >= 13000
    RS_TRY(RN_CUDA(cudaStreamGetCaptureInfo(main_stream, &capturing, NULL, &so_far, NULL, NULL, NULL)));
#else
    RS_TRY(RN_CUDA(cudaStreamGetCaptureInfo(main_stream, &capturing, NULL, &so_far, NULL, NULL)));
#endif
    int last[RN_STREAM_COUNT] = {0};
    RS_TRY(RN_CUDA(cudaEventRecord(ends[0], main_stream)));
    for (int i = 0; i < step->count; i++) {
        const rn_node *node = &step->nodes[i];
        cudaStream_t stream = plan->streams[node->stream];
        if (!last[node->stream]) RS_TRY(RN_CUDA(cudaStreamWaitEvent(stream, ends[0], 0)));
        for (int other = 0; other < RN_STREAM_COUNT; other++)
            if (node->after[other]) RS_TRY(RN_CUDA(cudaStreamWaitEvent(stream, ends[node->after[other]], 0)));
        RS_TRY(rn_cuda_enqueue(plan, node, stream, may_chain(plan, i), err));
        RS_TRY(RN_CUDA(cudaEventRecord(ends[i + 1], stream)));
        last[node->stream] = i + 1;
        if (observer) RS_TRY(observer(context, so_far, i, err));
    }
    for (int stream = RN_STREAM_MAIN + 1; stream < RN_STREAM_COUNT; stream++)
        if (last[stream]) RS_TRY(RN_CUDA(cudaStreamWaitEvent(main_stream, ends[last[stream]], 0)));
    return RS_OK;
}

rs_status rn_cuda_capture(cudaGraphExec_t *out, rn_cuda_plan *plan, rn_capture_observer observer, void *context,
                          rs_error *err) {
    cudaStream_t main_stream = plan->streams[RN_STREAM_MAIN];
    cudaEvent_t ends[RN_MAX_NODES + 1] = {0};
    cudaGraph_t graph = NULL;
    rs_status status = RS_OK;
    for (int i = 0; i <= plan->base.graph->step.count; i++)
        RS_CHECK(RN_CUDA(cudaEventCreateWithFlags(&ends[i], cudaEventDisableTiming)));
    RS_CHECK(RN_CUDA(cudaStreamBeginCapture(main_stream, cudaStreamCaptureModeRelaxed)));
    status = record(plan, ends, observer, context, err);
    cudaError_t ended = cudaStreamEndCapture(main_stream, &graph);
    if (status != RS_OK) goto done;
    RS_CHECK(rn_cuda_status(ended, "cudaStreamEndCapture", err));
    RS_CHECK(RN_CUDA(cudaGraphInstantiateWithFlags(out, graph, cudaGraphInstantiateFlagUseNodePriority)));
done:
    if (graph) cudaGraphDestroy(graph);
    for (size_t i = 0; i < RS_COUNT(ends) && ends[i]; i++) cudaEventDestroy(ends[i]);
    return status;
}
