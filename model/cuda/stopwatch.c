#include "model/cuda/stopwatch.h"

#include <math.h>

/* The graph is a chain of launches, so that its own launch counts for little. A long kernel needs no chain: one whose
 * operands are so large, or one of a library's that takes so long, as some of their engines are very slow. */
enum { CHAIN = 12, LONG_KERNEL_BYTES = 256 << 20, LONG_KERNEL_US = 250 };

/* More than this, and more than the operands themselves, is not worth a few microseconds. */
#define WORKSPACE_ALLOWANCE (32 << 20)

static rs_status get_ready(rn_stopwatch *watch, size_t workspace_bytes, rs_error *err) {
    if (!watch->stream) RS_TRY(RN_CUDA(cudaStreamCreateWithFlags(&watch->stream, cudaStreamNonBlocking)));
    for (size_t i = 0; i < RS_COUNT(watch->marks); i++)
        if (!watch->marks[i]) RS_TRY(RN_CUDA(cudaEventCreate(&watch->marks[i])));
    if (workspace_bytes <= watch->workspace_bytes) return RS_OK;
    cudaFree(watch->workspace);
    watch->workspace_bytes = 0;
    RS_TRY(rn_cuda_allocate(&watch->workspace, workspace_bytes, "tuning", err));
    watch->workspace_bytes = workspace_bytes;
    return RS_OK;
}

static rs_status mark(rn_stopwatch *watch, int index, rs_error *err) {
    return RN_CUDA(cudaEventRecord(watch->marks[index], watch->stream));
}

/* The least time between two of the marks up to `last`: whatever disturbs a run adds to it. */
static rs_status least_between_marks(double *time_us, rn_stopwatch *watch, int last, rs_error *err) {
    RS_TRY(RN_CUDA(cudaEventSynchronize(watch->marks[last])));
    *time_us = INFINITY;
    for (int i = 0; i < last; i++) {
        float ms;
        RS_TRY(RN_CUDA(cudaEventElapsedTime(&ms, watch->marks[i], watch->marks[i + 1])));
        *time_us = fmin(*time_us, 1e3 * ms);
    }
    return RS_OK;
}

/* The first launch also loads the kernel's code, and shows whether it can run at all. */
static rs_status find_chain_length(int *length, rn_stopwatch *watch, const rn_kernel *kernel, const rn_task *task,
                                   rs_error *err) {
    rn_queue queue = {.stream = watch->stream, .workspace = watch->workspace};
    RS_TRY(rn_kernel_launch(kernel, task, &queue, err));
    *length = rn_node_bytes(task->graph, task->node) < LONG_KERNEL_BYTES ? CHAIN : 1;
    if (!task->site->families[kernel->candidate.family]->library_hash) return RS_OK;
    double time_us;
    RS_TRY(mark(watch, 0, err));
    RS_TRY(rn_kernel_launch(kernel, task, &queue, err));
    RS_TRY(mark(watch, 1, err));
    RS_TRY(least_between_marks(&time_us, watch, 1, err));
    if (time_us >= LONG_KERNEL_US) *length = 1;
    return RS_OK;
}

static rs_status time_chain(double *time_us, rn_stopwatch *watch, const rn_kernel *kernel, const rn_task *task,
                            int length, rs_error *err) {
    rn_queue queue = {.stream = watch->stream, .workspace = watch->workspace, .dependent = task->gpu->capability >= 90};
    cudaGraph_t graph = NULL;
    cudaGraphExec_t chain = NULL;
    rs_status status = RS_OK;
    RS_TRY(RN_CUDA(cudaStreamBeginCapture(watch->stream, cudaStreamCaptureModeRelaxed)));
    for (int i = 0; i < length && status == RS_OK; i++) status = rn_kernel_launch(kernel, task, &queue, err);
    cudaError_t ended = cudaStreamEndCapture(watch->stream, &graph);
    if (status == RS_OK && rn_cuda_status(ended, "cudaStreamEndCapture", err) != RS_OK) status = RS_UNSUPPORTED;
    if (status != RS_OK) goto done;
    RS_CHECK(RN_CUDA(cudaGraphInstantiateWithFlags(&chain, graph, 0)));
    /* The replay before the first mark keeps the GPU busy while the next is enqueued. */
    for (int i = 0; i <= RN_STOPWATCH_REPLAYS; i++) {
        RS_CHECK(RN_CUDA(cudaGraphLaunch(chain, watch->stream)));
        RS_CHECK(mark(watch, i, err));
    }
    RS_CHECK(least_between_marks(time_us, watch, RN_STOPWATCH_REPLAYS, err));
    *time_us /= length;
done:
    if (chain) cudaGraphExecDestroy(chain);
    if (graph) cudaGraphDestroy(graph);
    return status;
}

rs_status rn_stopwatch_time(double *time_us, rn_stopwatch *watch, const rn_candidate *candidate, const rn_task *task,
                            rs_error *err) {
    rn_kernel kernel;
    rs_status status;
    int length;
    RS_CHECK(rn_kernel_build(&kernel, candidate, task, err));
    if ((double)kernel.workspace_bytes > fmax(WORKSPACE_ALLOWANCE, 2 * rn_node_bytes(task->graph, task->node)))
        RS_CHECK(RS_UNSUPPORTED);
    RS_CHECK(get_ready(watch, kernel.workspace_bytes, err));
    RS_CHECK(find_chain_length(&length, watch, &kernel, task, err));
    RS_CHECK(time_chain(time_us, watch, &kernel, task, length, err));
done:
    if (status == RS_UNSUPPORTED) {
        *time_us = INFINITY;
        cudaGetLastError();
        status = RN_CUDA(cudaDeviceSynchronize()); /* a fault, unlike a refusal, spoils the whole context */
    }
    if (status != RS_OK) rs_error_prefix(err, "timing %s for %s", candidate->name, task->node->layer);
    rn_kernel_release(&kernel, task->site);
    return status;
}

void rn_stopwatch_close(rn_stopwatch *watch) {
    if (watch->stream) cudaStreamDestroy(watch->stream);
    for (size_t i = 0; i < RS_COUNT(watch->marks); i++)
        if (watch->marks[i]) cudaEventDestroy(watch->marks[i]);
    if (watch->workspace) cudaFree(watch->workspace);
    *watch = (rn_stopwatch){0};
}
