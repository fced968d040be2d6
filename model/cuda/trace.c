#include "model/cuda/trace.h"

#if __has_include(<cupti.h>)
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/cuda/persistent/runner.h"

enum { GRAPH_NODES_A_NODE = 8 }; /* at most: a library may launch several kernels */
enum { BUFFER_BYTES = 1 << 20, WARM_UP_STEPS = 3 };

#define CUPTI_CALLS(X)                                                                                                 \
    X(cuptiActivityRegisterCallbacks)                                                                                  \
    X(cuptiActivityEnable)                                                                                             \
    X(cuptiActivityDisable)                                                                                            \
    X(cuptiActivityFlushAll)                                                                                           \
    X(cuptiActivityGetNextRecord)                                                                                      \
    X(cuptiGetGraphNodeId)                                                                                             \
    X(cuptiGetResultString)

/* CUPTI's callbacks take no context, so this is static. */
static struct {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CUPTI_CALLS(DECLARE)
    size_t most_graph_nodes;
    cudaGraphNode_t *graph_nodes;
    int *owners; /* by a graph node's number: 1 + the node of the step that it belongs to */
    struct {
        uint64_t start_ns, end_ns;
    } * seen; /* by node of the step */
} cupti;

static rs_status load_cupti(rs_error *err) {
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", CUDART_VERSION / 1000);
    void *library = dlopen(name, RTLD_NOW);
    if (!library) library = dlopen(RN_CUPTI_PATH, RTLD_NOW);
    if (!library) return rs_fail(err, RS_UNSUPPORTED, "profiling needs %s; add its folder to LD_LIBRARY_PATH", name);
#define LOAD(call)                                                                                                     \
    *(void **)&cupti.call = dlsym(library, #call);                                                                     \
    if (!cupti.call) return rs_fail(err, RS_UNSUPPORTED, "%s has no " #call, name);
    CUPTI_CALLS(LOAD)
    return RS_OK;
}

static rs_status cupti_status(CUptiResult result, rs_error *err) {
    if (result == CUPTI_SUCCESS) return RS_OK;
    const char *cause = "an unknown error";
    cupti.cuptiGetResultString(result, &cause);
    return rs_fail(err, RS_UNSUPPORTED, "CUPTI cannot trace this GPU: %s", cause);
}

/* A node keeps the low half of its id when its graph is instantiated; the high half names the graph. */
static int *owner_of(uint64_t id) { return &cupti.owners[(uint32_t)id % cupti.most_graph_nodes]; }

static rs_status claim_new_nodes(void *context, cudaGraph_t so_far, int node, rs_error *err) {
    (void)context;
    cudaGraphNode_t *nodes = cupti.graph_nodes;
    size_t count = cupti.most_graph_nodes;
    RS_TRY(RN_CUDA(cudaGraphGetNodes(so_far, nodes, &count)));
    for (size_t i = 0; i < count; i++) {
        uint64_t id;
        RS_TRY(cupti_status(cupti.cuptiGetGraphNodeId(nodes[i], &id), err));
        if (!*owner_of(id)) *owner_of(id) = node + 1;
    }
    return RS_OK;
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
        const CUpti_ActivityKernel9 *kernel = (const void *)record; /* later versions only add fields */
        int node = kernel->graphNodeId ? *owner_of(kernel->graphNodeId) - 1 : -1;
        if (node < 0) continue;
        if (!cupti.seen[node].start_ns || kernel->start < cupti.seen[node].start_ns)
            cupti.seen[node].start_ns = kernel->start;
        if (kernel->end > cupti.seen[node].end_ns) cupti.seen[node].end_ns = kernel->end;
    }
    free(buffer);
}

static rs_status trace_step(rn_span *spans, rn_launcher *launcher, cudaGraphExec_t replay, rs_error *err) {
    int count = launcher->site->graph->step.count;
    memset(cupti.seen, 0, count * sizeof *cupti.seen);
    RS_TRY(rn_launcher_replay(launcher, replay, err));
    RS_TRY(cupti_status(cupti.cuptiActivityFlushAll(0), err));
    uint64_t first = UINT64_MAX;
    for (int i = 0; i < count; i++)
        if (cupti.seen[i].start_ns && cupti.seen[i].start_ns < first) first = cupti.seen[i].start_ns;
    if (first == UINT64_MAX) return rs_fail(err, RS_UNSUPPORTED, "CUPTI recorded none of the step's kernels");
    for (int i = 0; i < count; i++)
        spans[i] = cupti.seen[i].start_ns ? (rn_span){1e-3 * (double)(cupti.seen[i].start_ns - first),
                                                      1e-3 * (double)(cupti.seen[i].end_ns - first)}
                                          : (rn_span){0};
    return launcher->persistent ? rn_persistent_divide(spans, launcher->persistent, err) : RS_OK;
}

rs_status rn_cuda_trace(rn_span *spans, rn_launcher *launcher, int steps, rs_error *err) {
    RS_TRY(load_cupti(err));
    RS_TRY(cupti_status(cupti.cuptiActivityRegisterCallbacks(lend_buffer, read_buffer), err));
    RS_TRY(cupti_status(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), err));
    size_t count = launcher->site->graph->step.count;
    cupti.most_graph_nodes = GRAPH_NODES_A_NODE * count;
    cupti.graph_nodes = calloc(cupti.most_graph_nodes, sizeof(cudaGraphNode_t));
    cupti.owners = calloc(cupti.most_graph_nodes, sizeof *cupti.owners);
    cupti.seen = calloc(count, sizeof *cupti.seen);
    cudaGraphExec_t replay = NULL;
    /* CUPTI sees the persistent kernel as one, so that times its own layers. */
    rn_persistent *persistent = launcher->persistent;
    if (persistent) persistent->arguments.stamps = persistent->stamps;
    rs_status status;
    RS_CHECK(cupti.graph_nodes && cupti.owners && cupti.seen ? RS_OK : rs_fail_memory(err));
    RS_CHECK(rn_launcher_capture(&replay, launcher, (rn_capture){.end = (int)count, .observer = claim_new_nodes}, err));
    for (int i = 0; i < WARM_UP_STEPS; i++) RS_CHECK(trace_step(spans, launcher, replay, err));
    for (int i = 0; i < steps; i++) RS_CHECK(trace_step(spans + i * count, launcher, replay, err));
done:
    if (persistent) persistent->arguments.stamps = NULL;
    if (replay) cudaGraphExecDestroy(replay);
    cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); /* no record may come once these are gone */
    free(cupti.graph_nodes);
    free(cupti.owners);
    free(cupti.seen);
    return status;
}

#else

rs_status rn_cuda_trace(rn_span *spans, rn_launcher *launcher, int steps, rs_error *err) {
    (void)spans, (void)launcher, (void)steps;
    return rs_fail(err, RS_UNSUPPORTED, "profiling needs CUPTI; install its headers, and build rn50 again");
}

#endif
