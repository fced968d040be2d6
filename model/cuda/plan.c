/* The CUDA back end's entry points. */
#include "model/cuda/plan.h"

#include <stdlib.h>

#include "base/clock.h"
#include "model/cuda/device.h"

rs_status rn_cuda_wait(rn_cuda_plan *plan, rs_error *err) {
    cudaStream_t stream = plan->streams[RN_STREAM_MAIN];
    if (!plan->peers) return rn_cuda_status(cudaStreamSynchronize(stream), "the GPU failed", err);
    /* A collective waits for ever for a rank that is gone. */
    cudaError_t code;
    double start = rs_now_s();
    while ((code = cudaStreamQuery(stream)) == cudaErrorNotReady)
        RS_TRY(plan->peers->poll(plan->peers->context, rs_now_s() - start, err));
    return rn_cuda_status(code, "the GPU failed", err);
}

static void free_workspace(rn_cuda_plan *plan, rn_stream stream) {
    if (plan->workspaces[stream]) cudaFree(plan->workspaces[stream]);
    plan->base.memory_bytes -= plan->workspace_bytes[stream];
    plan->workspaces[stream] = NULL;
    plan->workspace_bytes[stream] = 0;
}

rs_status rn_cuda_grow_workspaces(rn_cuda_plan *plan, rs_error *err) {
    const rn_nodes *step = &plan->base.graph->step;
    for (rn_stream stream = 0; stream < RN_STREAM_COUNT; stream++) {
        size_t bytes = 0;
        for (int i = 0; i < step->count; i++) {
            const rn_kernel *kernel = plan->step_kernels[i];
            if (kernel && step->nodes[i].stream == stream && kernel->workspace_bytes > bytes)
                bytes = kernel->workspace_bytes;
        }
        if (bytes <= plan->workspace_bytes[stream]) continue;
        free_workspace(plan, stream);
        RS_TRY(rn_cuda_allocate(&plan->workspaces[stream], bytes, "a workspace", err));
        plan->base.memory_bytes += plan->workspace_bytes[stream] = bytes;
    }
    return RS_OK;
}

static void destroy(rn_plan *base) {
    rn_cuda_plan *plan = (rn_cuda_plan *)base;
    if (plan->replay) cudaGraphExecDestroy(plan->replay);
    for (int i = 0; i < plan->n_kernels; i++) rn_kernel_release(&plan->kernels[i]);
    rn_handles_close(&plan->handles);
    for (rn_stream stream = 0; stream < RN_STREAM_COUNT; stream++) {
        if (plan->streams[stream]) cudaStreamDestroy(plan->streams[stream]);
        free_workspace(plan, stream);
    }
    if (plan->arena) cudaFree(plan->arena);
    free(plan->kernels);
    free(plan);
}

/* Only collectives go first, as other ranks wait for them. Putting the main stream first gains nothing: filters'
 * gradients then pile up behind it, and run at the end with nothing beside them. */
static rs_status create_streams(rn_cuda_plan *plan, rs_error *err) {
    int lowest, highest;
    RS_TRY(RN_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest)));
    for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
        RS_TRY(RN_CUDA(cudaStreamCreateWithPriority(&plan->streams[stream], cudaStreamNonBlocking,
                                                    stream == RN_STREAM_NETWORK ? highest : lowest)));
    return RS_OK;
}

static rs_status clear_arena(rn_cuda_plan *plan, rs_error *err) {
    RS_TRY(RN_CUDA(cudaMemsetAsync(plan->arena, 0, plan->base.graph->arena_bytes, plan->streams[RN_STREAM_MAIN])));
    return rn_cuda_wait(plan, err);
}

rs_status rn_cuda_run_once(rn_cuda_plan *plan, bool collectives, rs_error *err) {
    const rn_nodes *step = &plan->base.graph->step;
    for (int i = 0; i < step->count; i++)
        if (rn_op_is_collective(step->nodes[i].op) == collectives)
            RS_TRY(rn_cuda_enqueue(plan, &step->nodes[i], plan->streams[RN_STREAM_MAIN], false, err));
    return rn_cuda_wait(plan, err);
}

static rs_status prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    rn_cuda_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return rs_fail_memory(err);
    plan->base = (rn_plan){.backend = &rn_cuda_backend, .graph = graph, .memory_bytes = graph->arena_bytes};
    plan->peers = options->peers;
    rs_status status;
    RS_CHECK(rn_gpu_open(&plan->gpu, options->device, graph->precision, err));
    RS_CHECK(rn_cuda_allocate((void **)&plan->arena, graph->arena_bytes, "the step's tensors", err));
    RS_CHECK(create_streams(plan, err));
    RS_CHECK(clear_arena(plan, err));
    RS_CHECK(rn_cuda_select_kernels(plan, options, err));
    for (rn_stream stream = 0; stream < RN_STREAM_COUNT; stream++) free_workspace(plan, stream);
    RS_CHECK(rn_cuda_grow_workspaces(plan, err));
    RS_CHECK(rn_cuda_run_once(plan, false, err));
    /* Last, and alone: loading code may wait for the whole device, and so for a collective, with no deadline. */
    RS_CHECK(rn_cuda_run_once(plan, true, err));
    RS_CHECK(rn_cuda_capture(&plan->replay, plan, NULL, NULL, err));
    RS_CHECK(clear_arena(plan, err));
    *out = &plan->base;
done:
    if (status != RS_OK) destroy(&plan->base);
    return status;
}

static rs_status write_arena(rn_plan *base, size_t offset, const void *host, size_t bytes, rs_error *err) {
    rn_cuda_plan *plan = (rn_cuda_plan *)base;
    cudaStream_t stream = plan->streams[RN_STREAM_MAIN];
    RS_TRY(RN_CUDA(cudaMemcpyAsync(plan->arena + offset, host, bytes, cudaMemcpyDefault, stream)));
    return rn_cuda_wait(plan, err);
}

static rs_status read_arena(void *host, rn_plan *base, size_t offset, size_t bytes, rs_error *err) {
    rn_cuda_plan *plan = (rn_cuda_plan *)base;
    cudaStream_t stream = plan->streams[RN_STREAM_MAIN];
    RS_TRY(RN_CUDA(cudaMemcpyAsync(host, plan->arena + offset, bytes, cudaMemcpyDefault, stream)));
    return rn_cuda_wait(plan, err);
}

static void release(void *memory) { cudaFree(memory); }

static rs_status run_node(rn_plan *base, const rn_node *node, rs_error *err) {
    rn_cuda_plan *plan = (rn_cuda_plan *)base;
    RS_TRY(rn_cuda_enqueue(plan, node, plan->streams[RN_STREAM_MAIN], false, err));
    return rn_cuda_wait(plan, err);
}

static rs_status step(rn_plan *base, rs_error *err) {
    rn_cuda_plan *plan = (rn_cuda_plan *)base;
    RS_TRY(RN_CUDA(cudaGraphLaunch(plan->replay, plan->streams[RN_STREAM_MAIN])));
    return rn_cuda_wait(plan, err);
}

static const char *kernel_name(const rn_plan *base, int node) {
    const rn_kernel *kernel = ((const rn_cuda_plan *)base)->step_kernels[node];
    return kernel ? kernel->candidate.name : "nccl";
}

const rn_backend rn_cuda_backend = {
    .name = "cuda",
    .describe = rn_gpu_describe,
    .prepare = prepare,
    .write = write_arena,
    .read = read_arena,
    .allocate = rn_cuda_allocate,
    .release = release,
    .compare = rn_cuda_compare,
    .run_node = run_node,
    .step = step,
    .trace = rn_cuda_trace,
    .kernel_name = kernel_name,
    .destroy = destroy,
};
