/* The CUDA back end's entry points. */
#include "model/cuda/plan.h"

#include <stdlib.h>
#include <string.h>

#include "model/cuda/device.h"
#include "model/cuda/families.h"
#include "model/cuda/kernels/compare.h"
#include "model/cuda/launcher.h"
#include "model/cuda/persistent/runner.h"
#include "model/cuda/timer.h"
#include "model/cuda/trace.h"

typedef struct {
    rn_plan base;
    rn_gpu gpu;
    rn_handles handles;
    rn_site site;
    rn_launcher launcher;
    rn_persistent persistent;
    cudaGraphExec_t step;
} cuda_plan;

static void destroy(rn_plan *base) {
    cuda_plan *plan = (cuda_plan *)base;
    if (plan->step) cudaGraphExecDestroy(plan->step);
    rn_persistent_close(&plan->persistent);
    rn_launcher_close(&plan->launcher);
    rn_handles_close(&plan->handles);
    if (plan->site.arena) cudaFree(plan->site.arena);
    if (plan->site.mailbox) cudaFree(plan->site.mailbox);
    if (plan->site.pinned) cudaFreeHost(plan->site.pinned);
    free(plan);
}

static rs_status allocate_tensors(cuda_plan *plan, rs_error *err) {
    const rn_graph *graph = plan->base.graph;
    RS_TRY(rn_cuda_allocate((void **)&plan->site.arena, rn_graph_device_bytes(graph), "the step's tensors", err));
    RS_TRY(rn_cuda_allocate(&plan->site.mailbox, RN_MAILBOX_BYTES, "the kernels' mailbox", err));
    plan->base.memory_bytes += RN_MAILBOX_BYTES;
    if (!graph->pinned_bytes) return RS_OK;
    return RN_CUDA(cudaHostAlloc((void **)&plan->site.pinned, graph->pinned_bytes, cudaHostAllocMapped));
}

static rs_status clear_tensors(cuda_plan *plan, rs_error *err) {
    const rn_graph *graph = plan->base.graph;
    cudaStream_t stream = plan->launcher.streams[RN_STREAM_MAIN];
    RS_TRY(RN_CUDA(cudaMemsetAsync(plan->site.arena, 0, rn_graph_device_bytes(graph), stream)));
    RS_TRY(RN_CUDA(cudaMemsetAsync(plan->site.mailbox, 0, RN_MAILBOX_BYTES, stream)));
    if (graph->pinned_bytes) memset(plan->site.pinned, 0, graph->pinned_bytes);
    return rn_launcher_wait(&plan->launcher, err);
}

static rs_status choose_kernels(cuda_plan *plan, const rn_plan_options *options, rn_chooser *choose, void *context,
                                rs_error *err) {
    const rn_peers *peers = options->peers;
    size_t count = rn_site_node_count(&plan->site);
    rn_candidate *choices = calloc(count, sizeof *choices);
    if (!choices) return rs_fail_memory(err);
    rs_status status;
    if (!peers || peers->rank == 0) RS_CHECK(choose(choices, &plan->site, options, context, err));
    if (peers) RS_CHECK(peers->share(peers->context, choices, count * sizeof *choices, err));
    RS_CHECK(rn_launcher_bind(&plan->launcher, choices, err));
    status = rn_launcher_wait(&plan->launcher, err);
done:
    free(choices);
    return status;
}

/* NCCL opens its connections at first use, which a capture cannot hold. This comes after every other kernel has run:
 * loading code may wait for the whole device, and so for a collective, with no deadline. */
static rs_status run_collectives(cuda_plan *plan, rs_error *err) {
    const rn_nodes *step = &plan->base.graph->step;
    for (int i = 0; i < step->count; i++) {
        if (!rn_op_is_collective(step->nodes[i].op)) continue;
        if (!plan->launcher.peers)
            return rs_fail(err, RS_INVALID, "%s: a step with collectives needs other ranks", step->nodes[i].layer);
        RS_TRY(rn_launcher_run(&plan->launcher, i, err));
    }
    return RS_OK;
}

/* Where the persistent kernel cannot run, the layers keep their own kernels. */
static rs_status try_persistent(cuda_plan *plan, rs_error *err) {
    rs_status status = rn_persistent_open(&plan->persistent, &plan->site, err);
    if (status != RS_OK) {
        rn_persistent_close(&plan->persistent);
        return status == RS_UNSUPPORTED || status == RS_NO_MEMORY ? RS_OK : status;
    }
    plan->launcher.persistent = &plan->persistent;
    plan->base.memory_bytes += plan->persistent.bytes;
    return RS_OK;
}

rs_status rn_cuda_plan_create(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rn_chooser *choose,
                              void *context, bool may_persist, rs_error *err) {
    cuda_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return rs_fail_memory(err);
    plan->base = (rn_plan){.backend = &rn_cuda_backend, .graph = graph, .memory_bytes = rn_graph_device_bytes(graph)};
    plan->site = (rn_site){.graph = graph, .gpu = &plan->gpu, .families = rn_families, .handles = &plan->handles};
    rs_status status;
    RS_CHECK(rn_gpu_open(&plan->gpu, options->device, graph->precision, err));
    RS_CHECK(allocate_tensors(plan, err));
    RS_CHECK(rn_launcher_open(&plan->launcher, &plan->site, options->peers, err));
    RS_CHECK(clear_tensors(plan, err));
    RS_CHECK(choose_kernels(plan, options, choose, context, err));
    RS_CHECK(run_collectives(plan, err));
    if (may_persist) RS_CHECK(try_persistent(plan, err));
    RS_CHECK(rn_launcher_capture(&plan->step, &plan->launcher, (rn_capture){.end = graph->step.count}, err));
    RS_CHECK(clear_tensors(plan, err));
    for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
        plan->base.memory_bytes += plan->launcher.workspace_bytes[stream];
    *out = &plan->base;
done:
    if (status != RS_OK) destroy(&plan->base);
    return status;
}

static rs_status tune(rn_candidate *choices, const rn_site *site, const rn_plan_options *options, void *context,
                      rs_error *err) {
    (void)context;
    rn_gpu_timer timer = {.site = site, .device = options->device};
    rn_timer calls = rn_gpu_timer_calls(&timer);
    rs_status status = rn_tune(choices, site, &calls, &options->tuning, err);
    rn_gpu_timer_close(&timer);
    return status;
}

static rs_status prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    return rn_cuda_plan_create(out, graph, options, tune, NULL, !options->tuning.library_only, err);
}

/* The arena's offsets go on from the device's memory into the pinned. */
static rs_status copy_arena(cuda_plan *plan, size_t offset, char *other, size_t bytes, bool into_arena, rs_error *err) {
    size_t border = rn_graph_device_bytes(plan->base.graph);
    while (bytes) {
        size_t piece = offset < border && offset + bytes > border ? border - offset : bytes;
        char *own = offset < border ? plan->site.arena + offset : plan->site.pinned + (offset - border);
        RS_TRY(RN_CUDA(cudaMemcpyAsync(into_arena ? own : other, into_arena ? other : own, piece, cudaMemcpyDefault,
                                       plan->launcher.streams[RN_STREAM_MAIN])));
        offset += piece;
        other += piece;
        bytes -= piece;
    }
    return rn_launcher_wait(&plan->launcher, err);
}

static rs_status write_arena(rn_plan *base, size_t offset, const void *host, size_t bytes, rs_error *err) {
    return copy_arena((cuda_plan *)base, offset, (char *)host, bytes, true, err);
}

static rs_status read_arena(void *host, rn_plan *base, size_t offset, size_t bytes, rs_error *err) {
    return copy_arena((cuda_plan *)base, offset, host, bytes, false, err);
}

static void release(void *memory) { cudaFree(memory); }

static rs_status run_node(rn_plan *base, const rn_node *node, rs_error *err) {
    cuda_plan *plan = (cuda_plan *)base;
    int index = 0;
    while (rn_site_node(&plan->site, index) != node) index++;
    return rn_launcher_run(&plan->launcher, index, err);
}

static rs_status step(rn_plan *base, rs_error *err) {
    cuda_plan *plan = (cuda_plan *)base;
    return rn_launcher_replay(&plan->launcher, plan->step, err);
}

static rs_status trace(rn_span *spans, rn_plan *base, int steps, rs_error *err) {
    return rn_cuda_trace(spans, &((cuda_plan *)base)->launcher, steps, err);
}

static const char *kernel_name(const rn_plan *base, int node) {
    const rn_launcher *launcher = &((const cuda_plan *)base)->launcher;
    if (rn_persistent_runs(launcher->persistent, node)) return "rn50:persistent";
    const rn_candidate *choice = rn_launcher_choice(launcher, node);
    return choice ? choice->name : "nccl";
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
    .trace = trace,
    .kernel_name = kernel_name,
    .destroy = destroy,
};
