#include "model/cuda/tune/stopwatch.h"

#include <math.h>

enum {
    CHAIN = 12,          /* launches in the graph, so that the graph's own launch counts for little */
    REPLAYS = 3,         /* the least counts: whatever disturbs a replay adds to it */
    LONG_KERNEL_US = 250 /* from here on one launch says enough */
};

/* More than this, and more than the operands themselves, is not worth a few microseconds. */
#define WORKSPACE_ALLOWANCE (32 << 20)

static rs_status get_ready(rn_stopwatch *watch, size_t workspace_bytes, rs_error *err) {
    if (!watch->stream) RS_TRY(RN_CUDA(cudaStreamCreateWithFlags(&watch->stream, cudaStreamNonBlocking)));
    if (!watch->start) RS_TRY(RN_CUDA(cudaEventCreate(&watch->start)));
    if (!watch->stop) RS_TRY(RN_CUDA(cudaEventCreate(&watch->stop)));
    if (workspace_bytes <= watch->workspace_bytes) return RS_OK;
    cudaFree(watch->workspace);
    watch->workspace_bytes = 0;
    RS_TRY(rn_cuda_allocate(&watch->workspace, workspace_bytes, "tuning", err));
    watch->workspace_bytes = workspace_bytes;
    return RS_OK;
}

static rs_status stop(double *time_us, rn_stopwatch *watch, rs_error *err) {
    float ms = 0;
    RS_TRY(RN_CUDA(cudaEventRecord(watch->stop, watch->stream)));
    RS_TRY(RN_CUDA(cudaEventSynchronize(watch->stop)));
    RS_TRY(RN_CUDA(cudaEventElapsedTime(&ms, watch->start, watch->stop)));
    *time_us = 1e3 * ms;
    return RS_OK;
}

static rs_status time_alone(double *time_us, rn_stopwatch *watch, const rn_kernel *kernel, const rn_task *task,
                            rs_error *err) {
    rn_queue queue = {.stream = watch->stream, .workspace = watch->workspace};
    RS_TRY(rn_kernel_launch(kernel, task, &queue, err)); /* loads its code */
    RS_TRY(RN_CUDA(cudaEventRecord(watch->start, watch->stream)));
    RS_TRY(rn_kernel_launch(kernel, task, &queue, err));
    return stop(time_us, watch, err);
}

static rs_status time_chain(double *time_us, rn_stopwatch *watch, const rn_kernel *kernel, const rn_task *task,
                            int length, rs_error *err) {
    rn_queue queue = {.stream = watch->stream, .workspace = watch->workspace, .chained = task->gpu->capability >= 90};
    cudaGraph_t graph = NULL;
    cudaGraphExec_t chain = NULL;
    rs_status status = RS_OK;
    RS_TRY(RN_CUDA(cudaStreamBeginCapture(watch->stream, cudaStreamCaptureModeRelaxed)));
    for (int i = 0; i < length && status == RS_OK; i++) status = rn_kernel_launch(kernel, task, &queue, err);
    cudaError_t ended = cudaStreamEndCapture(watch->stream, &graph);
    if (status == RS_OK && rn_cuda_status(ended, "cudaStreamEndCapture", err) != RS_OK) status = RS_UNSUPPORTED;
    if (status != RS_OK) goto done;
    RS_CHECK(RN_CUDA(cudaGraphInstantiateWithFlags(&chain, graph, 0)));
    RS_CHECK(RN_CUDA(cudaGraphLaunch(chain, watch->stream))); /* keeps the GPU busy while the first is enqueued */
    *time_us = INFINITY;
    for (int i = 0; i < REPLAYS; i++) {
        double replay_us;
        RS_CHECK(RN_CUDA(cudaEventRecord(watch->start, watch->stream)));
        RS_CHECK(RN_CUDA(cudaGraphLaunch(chain, watch->stream)));
        RS_CHECK(stop(&replay_us, watch, err));
        *time_us = fmin(*time_us, replay_us / length);
    }
done:
    if (chain) cudaGraphExecDestroy(chain);
    if (graph) cudaGraphDestroy(graph);
    return status;
}

rs_status rn_stopwatch_time(double *time_us, rn_stopwatch *watch, const rn_candidate *candidate, const rn_task *task,
                            rs_error *err) {
    rn_kernel kernel;
    rs_status status;
    RS_CHECK(rn_kernel_build(&kernel, candidate, task, err));
    if ((double)kernel.workspace_bytes > fmax(WORKSPACE_ALLOWANCE, 2 * rn_node_bytes(task->graph, task->node)))
        RS_CHECK(RS_UNSUPPORTED);
    RS_CHECK(get_ready(watch, kernel.workspace_bytes, err));
    RS_CHECK(time_alone(time_us, watch, &kernel, task, err));
    RS_CHECK(time_chain(time_us, watch, &kernel, task, *time_us < LONG_KERNEL_US ? CHAIN : 1, err));
done:
    if (status == RS_UNSUPPORTED) {
        *time_us = INFINITY;
        cudaGetLastError();
        status = RN_CUDA(cudaDeviceSynchronize()); /* a fault, unlike a refusal, spoils the whole context */
    }
    if (status != RS_OK) rs_error_prefix(err, "timing %s for %s", candidate->name, task->node->layer);
    rn_kernel_release(&kernel);
    return status;
}

void rn_stopwatch_close(rn_stopwatch *watch) {
    if (watch->stream) cudaStreamDestroy(watch->stream);
    if (watch->start) cudaEventDestroy(watch->start);
    if (watch->stop) cudaEventDestroy(watch->stop);
    if (watch->workspace) cudaFree(watch->workspace);
    *watch = (rn_stopwatch){0};
}
