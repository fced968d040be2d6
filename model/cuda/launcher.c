#include "model/cuda/launcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "model/cuda/dependent.h"
#include "model/cuda/persistent/runner.h"
#include "model/cuda/problem.h"

typedef struct rn_built_kernel {
    struct rn_built_kernel *next;
    uint64_t problem;
    rn_kernel kernel;
    bool has_run;
} built_kernel;

typedef struct rn_launch {
    uint64_t problems[2]; /* hashes of the node's problem: by itself, and fused */
    bool dependent;
    bool follows;    /* another node of its group, whose kernel may do its work */
    cudaEvent_t end; /* only if another stream waits for it */
    built_kernel *built;
} launch;

/* Only collectives go first, as other ranks wait for them. Putting the main stream first gains nothing: filters'
 * gradients then pile up behind it, and run at the end with nothing beside them. */
static rs_status create_streams(rn_launcher *launcher, rs_error *err) {
    int lowest, highest;
    RS_TRY(RN_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest)));
    for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
        RS_TRY(RN_CUDA(cudaStreamCreateWithPriority(&launcher->streams[stream], cudaStreamNonBlocking,
                                                    stream == RN_STREAM_NETWORK ? highest : lowest)));
    return RS_OK;
}

static rs_status create_event(cudaEvent_t *event, rs_error *err) {
    return *event ? RS_OK : RN_CUDA(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
}

static rs_status create_events(rn_launcher *launcher, rs_error *err) {
    const rn_nodes *step = &launcher->site->graph->step;
    for (int stream = 0; stream < RN_STREAM_COUNT; stream++) {
        RS_TRY(create_event(&launcher->ends[stream], err));
        for (const rn_node *node = step->nodes; node < step->nodes + step->count; node++)
            if (node->after[stream]) RS_TRY(create_event(&launcher->launches[node->after[stream] - 1].end, err));
    }
    return create_event(&launcher->start, err);
}

static uint64_t hash_problem(const rn_site *site, int index, bool fused) {
    rn_task task = rn_task_for(site, index, fused);
    return rs_hash_text(rn_problem_of(&task).text);
}

rs_status rn_launcher_open(rn_launcher *launcher, const rn_site *site, const rn_peers *peers, rs_error *err) {
    *launcher = (rn_launcher){.site = site, .peers = peers};
    launcher->launches = calloc(rn_site_node_count(site), sizeof *launcher->launches);
    if (!launcher->launches) return rs_fail_memory(err);
    for (int i = 0; i < rn_site_node_count(site); i++) {
        rn_group group = rn_site_group_of(site, i);
        launcher->launches[i] = (launch){
            .problems = {hash_problem(site, i, false), group.count > 1 ? hash_problem(site, i, true) : 0},
            .dependent = i < site->graph->step.count && rn_may_start_early(site, i),
            .follows = i > group.first,
        };
    }
    RS_TRY(create_streams(launcher, err));
    return create_events(launcher, err);
}

void rn_launcher_close(rn_launcher *launcher) {
    for (size_t i = 0; i < RS_COUNT(launcher->built); i++) {
        while (launcher->built[i]) {
            built_kernel *built = launcher->built[i];
            launcher->built[i] = built->next;
            rn_kernel_release(&built->kernel, launcher->site);
            free(built);
        }
    }
    for (int i = 0; launcher->launches && i < rn_site_node_count(launcher->site); i++)
        if (launcher->launches[i].end) cudaEventDestroy(launcher->launches[i].end);
    if (launcher->start) cudaEventDestroy(launcher->start);
    for (int stream = 0; stream < RN_STREAM_COUNT; stream++) {
        if (launcher->ends[stream]) cudaEventDestroy(launcher->ends[stream]);
        if (launcher->streams[stream]) cudaStreamDestroy(launcher->streams[stream]);
        if (launcher->workspaces[stream]) cudaFree(launcher->workspaces[stream]);
    }
    free(launcher->launches);
    *launcher = (rn_launcher){0};
}

rs_status rn_launcher_wait(rn_launcher *launcher, rs_error *err) {
    cudaStream_t stream = launcher->streams[RN_STREAM_MAIN];
    const rn_peers *peers = launcher->peers;
    if (!peers) return rn_cuda_status(cudaStreamSynchronize(stream), "the GPU failed", err);
    /* A collective waits for ever for a rank that is gone. */
    cudaError_t code;
    double start = rs_now_s();
    while ((code = cudaStreamQuery(stream)) == cudaErrorNotReady)
        RS_TRY(peers->poll(peers->context, rs_now_s() - start, err));
    return rn_cuda_status(code, "the GPU failed", err);
}

static rs_status enqueue_collective(const rn_launcher *launcher, int index, cudaStream_t stream, rs_error *err) {
    const rn_peers *peers = launcher->peers;
    if (!peers) return RS_OK;
    rn_task task = rn_task_for(launcher->site, index, false);
    const rn_node *node = task.node;
    rn_buffer buffers[2];
    const rn_id ids[] = {node->in.x, node->in.z};
    for (int i = 0; i < 2; i++) {
        const rn_tensor *tensor = rn_task_tensor(&task, ids[i]);
        buffers[i] = (rn_buffer){rn_task_data(&task, ids[i]), rn_shape_count(tensor->shape), tensor->dtype};
    }
    return node->op == RN_BROADCAST ? peers->broadcast(peers->context, buffers[0], stream, err)
                                    : peers->all_reduce(peers->context, buffers, node->in.z ? 2 : 1, stream, err);
}

static rs_status enqueue(const rn_launcher *launcher, int index, rn_queue queue, rs_error *err) {
    const launch *own = &launcher->launches[index];
    if (rn_persistent_runs(launcher->persistent, index))
        return rn_persistent_enqueue(launcher->persistent, index, &queue, err);
    if (!own->built) return enqueue_collective(launcher, index, queue.stream, err);
    const rn_kernel *kernel = &own->built->kernel;
    if (own->follows && rn_candidate_runs_at_once(&kernel->candidate)) return RS_OK;
    rn_task task = rn_task_for(launcher->site, index, kernel->candidate.fused);
    queue.workspace = launcher->workspaces[task.node->stream];
    return rn_kernel_launch(kernel, &task, &queue, err);
}

rs_status rn_launcher_run(rn_launcher *launcher, int index, rs_error *err) {
    rn_queue queue = {.stream = launcher->streams[RN_STREAM_MAIN], .reveals = true};
    RS_TRY(enqueue(launcher, index, queue, err));
    if (rn_persistent_runs(launcher->persistent, index))
        RS_TRY(rn_persistent_reveal(launcher->persistent, index, &queue, err));
    return rn_launcher_wait(launcher, err);
}

static bool is_build_of(const built_kernel *built, uint64_t problem, const rn_candidate *candidate) {
    const rn_candidate *own = &built->kernel.candidate;
    return built->problem == problem && own->family == candidate->family &&
           !memcmp(own->settings, candidate->settings, sizeof own->settings);
}

static rs_status bind_node(rn_launcher *launcher, int index, const rn_candidate *candidate, rs_error *err) {
    launch *own = &launcher->launches[index];
    uint64_t problem = own->problems[candidate->fused];
    built_kernel **chain = &launcher->built[problem % RS_COUNT(launcher->built)];
    own->built = *chain;
    while (own->built && !is_build_of(own->built, problem, candidate)) own->built = own->built->next;
    if (own->built) return RS_OK;
    own->built = malloc(sizeof *own->built);
    if (!own->built) return rs_fail_memory(err);
    *own->built = (built_kernel){.next = *chain, .problem = problem};
    *chain = own->built;
    rn_task task = rn_task_for(launcher->site, index, candidate->fused);
    return rn_kernel_build(&own->built->kernel, candidate, &task, err);
}

static rs_status grow_workspace(rn_launcher *launcher, rn_stream stream, rs_error *err) {
    size_t bytes = 0;
    for (int i = 0; i < rn_site_node_count(launcher->site); i++) {
        const built_kernel *built = launcher->launches[i].built;
        if (built && rn_site_node(launcher->site, i)->stream == stream && built->kernel.workspace_bytes > bytes)
            bytes = built->kernel.workspace_bytes;
    }
    if (bytes <= launcher->workspace_bytes[stream]) return RS_OK;
    RS_TRY(rn_launcher_wait(launcher, err)); /* a step may still be using the old one */
    if (launcher->workspaces[stream]) cudaFree(launcher->workspaces[stream]);
    launcher->workspaces[stream] = NULL;
    launcher->workspace_bytes[stream] = 0;
    RS_TRY(rn_cuda_allocate(&launcher->workspaces[stream], bytes, "a workspace", err));
    launcher->workspace_bytes[stream] = bytes;
    return RS_OK;
}

rs_status rn_launcher_bind(rn_launcher *launcher, const rn_candidate *choices, rs_error *err) {
    int count = rn_site_node_count(launcher->site);
    for (int i = 0; i < count; i++)
        if (!rn_op_is_collective(rn_site_node(launcher->site, i)->op)) RS_TRY(bind_node(launcher, i, &choices[i], err));
    for (rn_stream stream = 0; stream < RN_STREAM_COUNT; stream++) RS_TRY(grow_workspace(launcher, stream, err));
    for (int i = 0; i < count; i++) {
        built_kernel *built = launcher->launches[i].built;
        if (!built || built->has_run) continue;
        RS_TRY(enqueue(launcher, i, (rn_queue){.stream = launcher->streams[RN_STREAM_MAIN]}, err));
        built->has_run = true;
    }
    return RS_OK;
}

const rn_candidate *rn_launcher_choice(const rn_launcher *launcher, int index) {
    const built_kernel *built = launcher->launches[index].built;
    return built ? &built->kernel.candidate : NULL;
}

static rs_status graph_in_capture(cudaGraph_t *graph, cudaStream_t stream, rs_error *err) {
    enum cudaStreamCaptureStatus capturing;
#if CUDART_VERSION >= 13000
    return RN_CUDA(cudaStreamGetCaptureInfo(stream, &capturing, NULL, graph, NULL, NULL, NULL));
#else
    return RN_CUDA(cudaStreamGetCaptureInfo(stream, &capturing, NULL, graph, NULL, NULL));
#endif
}

/* A stream joins the capture by waiting for its start, and the main stream waits for every other at the end. */
static rs_status record(const rn_launcher *launcher, rn_capture capture, rs_error *err) {
    const launch *launches = launcher->launches;
    cudaStream_t main_stream = launcher->streams[RN_STREAM_MAIN];
    bool joined[RN_STREAM_COUNT] = {[RN_STREAM_MAIN] = true};
    cudaGraph_t so_far;
    RS_TRY(graph_in_capture(&so_far, main_stream, err));
    RS_TRY(RN_CUDA(cudaEventRecord(launcher->start, main_stream)));
    for (int i = capture.first; i < capture.end; i++) {
        const rn_node *node = rn_site_node(launcher->site, i);
        cudaStream_t stream = launcher->streams[node->stream];
        if (!joined[node->stream]) RS_TRY(RN_CUDA(cudaStreamWaitEvent(stream, launcher->start, 0)));
        joined[node->stream] = true;
        for (int other = 0; other < RN_STREAM_COUNT; other++)
            if (node->after[other] > capture.first)
                RS_TRY(RN_CUDA(cudaStreamWaitEvent(stream, launches[node->after[other] - 1].end, 0)));
        RS_TRY(enqueue(launcher, i, (rn_queue){stream, .dependent = launches[i].dependent && i > capture.first}, err));
        if (launches[i].end) RS_TRY(RN_CUDA(cudaEventRecord(launches[i].end, stream)));
        if (capture.observer) RS_TRY(capture.observer(capture.context, so_far, i, err));
    }
    for (int stream = RN_STREAM_MAIN + 1; stream < RN_STREAM_COUNT; stream++) {
        if (!joined[stream]) continue;
        RS_TRY(RN_CUDA(cudaEventRecord(launcher->ends[stream], launcher->streams[stream])));
        RS_TRY(RN_CUDA(cudaStreamWaitEvent(main_stream, launcher->ends[stream], 0)));
    }
    return RS_OK;
}

rs_status rn_launcher_capture(cudaGraphExec_t *out, rn_launcher *launcher, rn_capture capture, rs_error *err) {
    cudaStream_t main_stream = launcher->streams[RN_STREAM_MAIN];
    cudaGraph_t graph = NULL;
    RS_TRY(RN_CUDA(cudaStreamBeginCapture(main_stream, cudaStreamCaptureModeRelaxed)));
    rs_status status = record(launcher, capture, err);
    cudaError_t ended = cudaStreamEndCapture(main_stream, &graph);
    if (status == RS_OK) status = rn_cuda_status(ended, "cudaStreamEndCapture", err);
    if (status == RS_OK)
        status = RN_CUDA(cudaGraphInstantiateWithFlags(out, graph, cudaGraphInstantiateFlagUseNodePriority));
    if (graph) cudaGraphDestroy(graph);
    return status;
}

rs_status rn_launcher_replay(rn_launcher *launcher, cudaGraphExec_t step, rs_error *err) {
    RS_TRY(RN_CUDA(cudaGraphLaunch(step, launcher->streams[RN_STREAM_MAIN])));
    return rn_launcher_wait(launcher, err);
}
