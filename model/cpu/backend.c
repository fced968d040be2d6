/* The CPU back end: one node at a time on all threads, while collectives go on in the background. */
#include <cblas.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "model/backend.h"
#include "model/cpu/kernels.h"

typedef struct {
    rn_plan base;
    const rn_peers *peers;
    char *arena;
    rn_cpu_workspace workspace;
    /* Each has an item for every node of the step. */
    int *order;     /* in which a step runs them */
    int *transfers; /* the collectives that the step under way has started */
    rn_span *spans; /* of a step that nobody traces */
} cpu_plan;

/* A step under way. */
typedef struct {
    cpu_plan *plan;
    rn_span *spans;
    double start_s;
    int started, finished; /* of the plan's transfers */
} progress;

static rs_status describe(rn_device_info *info, json_t *environment, int device, rs_error *err) {
    (void)device;
    *info = (rn_device_info){.count = 1, .supports[RN_PRECISION_FP32] = true};
    if (!environment) return RS_OK;
    bool failed = json_object_set_new(environment, "blas", json_string(openblas_get_config())) ||
                  json_object_set_new(environment, "threads", json_sprintf("%d", rn_cpu_threads()));
    return failed ? rs_fail_memory(err) : RS_OK;
}

static int append_updates(int *order, int count, const rn_nodes *step, int first, int end) {
    for (int i = first; i < end; i++)
        if (step->nodes[i].stream == RN_STREAM_UPDATE) order[count++] = i;
    return count;
}

/* An update stands right after its all-reduce, and would stop the backward pass until that had ended. So updates are
 * held back until a node waits for one, or the step ends. */
static void find_order(int *order, const rn_nodes *step) {
    int count = 0, held = 0;
    for (int i = 0; i < step->count; i++) {
        if (step->nodes[i].stream == RN_STREAM_UPDATE) continue;
        if (step->nodes[i].after[RN_STREAM_UPDATE]) {
            count = append_updates(order, count, step, held, i);
            held = i;
        }
        order[count++] = i;
    }
    append_updates(order, count, step, held, step->count);
}

static rs_status validate(const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    if (graph->precision != RN_PRECISION_FP32)
        return rs_fail(err, RS_UNSUPPORTED, "the CPU runs only fp32, not %s; use --precision fp32, or a GPU",
                       rn_precision_name(graph->precision));
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        if (rn_op_is_collective(node->op) && !options->peers)
            return rs_fail(err, RS_INVALID, "the step has collectives, but no other ranks were given");
        if (rn_node_is_merged(node)) return rs_fail(err, RS_UNSUPPORTED, "the CPU has no kernel for merged layers");
    }
    return RS_OK;
}

static rs_status map_arena(cpu_plan *plan, rs_error *err) {
    size_t bytes = plan->base.graph->arena_bytes;
    /* The kernel may grant more than there is, and kill us once it is used. */
    bool fits = bytes / (size_t)sysconf(_SC_PAGESIZE) < (size_t)sysconf(_SC_PHYS_PAGES);
    void *arena = fits ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (arena == MAP_FAILED)
        return rs_fail(err, RS_NO_MEMORY,
                       "out of host memory: the step needs %.1f GiB; use a smaller batch or image size",
                       (double)bytes / (1 << 30));
    madvise(arena, bytes, MADV_HUGEPAGE);
    plan->arena = arena;
    return RS_OK;
}

static void destroy(rn_plan *base) {
    cpu_plan *plan = (cpu_plan *)base;
    if (plan->arena) munmap(plan->arena, base->graph->arena_bytes);
    rn_cpu_workspace_free(&plan->workspace);
    free(plan->order);
    free(plan->transfers);
    free(plan->spans);
    free(plan);
}

static rs_status prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    RS_TRY(validate(graph, options, err));
    cpu_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return rs_fail_memory(err);
    plan->base = (rn_plan){.backend = &rn_cpu_backend, .graph = graph};
    plan->peers = options->peers;
    plan->order = calloc(graph->step.count, sizeof *plan->order);
    plan->transfers = calloc(graph->step.count, sizeof *plan->transfers);
    plan->spans = calloc(graph->step.count, sizeof *plan->spans);
    rs_status status = plan->order && plan->transfers && plan->spans ? map_arena(plan, err) : rs_fail_memory(err);
    if (status == RS_OK) status = rn_cpu_workspace_init(&plan->workspace, graph, err);
    if (status != RS_OK) {
        destroy(&plan->base);
        return status;
    }
    find_order(plan->order, &graph->step);
    plan->base.memory_bytes = graph->arena_bytes + plan->workspace.bytes;
    *out = &plan->base;
    return RS_OK;
}

static rs_status write_arena(rn_plan *plan, size_t offset, const void *host, size_t bytes, rs_error *err) {
    (void)err;
    memcpy(((cpu_plan *)plan)->arena + offset, host, bytes);
    return RS_OK;
}

static rs_status read_arena(void *host, rn_plan *plan, size_t offset, size_t bytes, rs_error *err) {
    (void)err;
    memcpy(host, ((cpu_plan *)plan)->arena + offset, bytes);
    return RS_OK;
}

static rs_status allocate(void **out, size_t bytes, const char *purpose, rs_error *err) {
    *out = malloc(bytes);
    if (*out) return RS_OK;
    return rs_fail(err, RS_NO_MEMORY, "out of host memory: %zu MiB are needed for %s", bytes >> 20, purpose);
}

static rs_status compare(bool *same, const void *a, const void *b, size_t bytes, rs_error *err) {
    (void)err;
    *same = !memcmp(a, b, bytes);
    return RS_OK;
}

static rn_buffer buffer_of(const rn_array *array) { return (rn_buffer){array->data, array->count, array->dtype}; }

/* A collective has only started when this returns. */
static rs_status launch(cpu_plan *plan, const rn_node *node, rs_error *err) {
    const rn_peers *peers = plan->peers;
    rn_host_node host;
    rn_host_node_init(&host, plan->base.graph, node, plan->arena);
    rn_buffer buffers[] = {buffer_of(&host.out.x), buffer_of(&host.out.z)};
    if (node->op == RN_ALL_REDUCE) return peers->all_reduce(peers->context, buffers, node->out.z ? 2 : 1, NULL, err);
    if (node->op == RN_BROADCAST) return peers->broadcast(peers->context, buffers[0], NULL, err);
    rn_cpu_run(&host, &plan->workspace);
    return RS_OK;
}

static rs_status run_node(rn_plan *base, const rn_node *node, rs_error *err) {
    cpu_plan *plan = (cpu_plan *)base;
    RS_TRY(launch(plan, node, err));
    return rn_op_is_collective(node->op) ? plan->peers->finish(plan->peers->context, err) : RS_OK;
}

static double elapsed_us(const progress *p) { return 1e6 * (rs_now_s() - p->start_s); }

static rs_status finish_transfers(progress *p, int count, rs_error *err) {
    for (; p->finished < count; p->finished++) {
        RS_TRY(p->plan->peers->finish(p->plan->peers->context, err));
        p->spans[p->plan->transfers[p->finished]].end_us = elapsed_us(p);
    }
    return RS_OK;
}

/* How many of the transfers must have ended before `node` may run. */
static int transfers_needed(const progress *p, const rn_node *node) {
    const rn_graph *graph = p->plan->base.graph;
    int count = p->started;
    for (; count > p->finished; count--) {
        const rn_operands *moving = &graph->step.nodes[p->plan->transfers[count - 1]].out;
        if (rn_operands_overlap(graph, moving, &node->in) || rn_operands_overlap(graph, moving, &node->out)) break;
    }
    return count;
}

static rs_status advance(progress *p, int index, rs_error *err) {
    const rn_node *node = &p->plan->base.graph->step.nodes[index];
    const rn_peers *peers = p->plan->peers;
    RS_TRY(finish_transfers(p, transfers_needed(p, node), err));
    p->spans[index].start_us = elapsed_us(p);
    RS_TRY(launch(p->plan, node, err));
    p->spans[index].end_us = elapsed_us(p);
    if (rn_op_is_collective(node->op)) {
        p->plan->transfers[p->started++] = index;
        if (node->stream == RN_STREAM_MAIN) RS_TRY(finish_transfers(p, p->started, err));
    }
    return peers ? peers->poll(peers->context, 0, err) : RS_OK;
}

static rs_status trace(rn_span *spans, rn_plan *plan, int steps, rs_error *err) {
    int count = plan->graph->step.count;
    for (int s = 0; s < steps; s++) {
        progress p = {.plan = (cpu_plan *)plan, .spans = spans + (size_t)s * count, .start_s = rs_now_s()};
        for (int i = 0; i < count; i++) RS_TRY(advance(&p, p.plan->order[i], err));
        RS_TRY(finish_transfers(&p, p.started, err));
    }
    return RS_OK;
}

/* Reading the clock twice a node costs nothing that a CPU step could show. */
static rs_status step(rn_plan *plan, rs_error *err) { return trace(((cpu_plan *)plan)->spans, plan, 1, err); }

static const char *kernel_name(const rn_plan *plan, int node) {
    return rn_cpu_kernel_name(plan->graph->step.nodes[node].op);
}

const rn_backend rn_cpu_backend = {
    .name = "cpu",
    .describe = describe,
    .prepare = prepare,
    .write = write_arena,
    .read = read_arena,
    .allocate = allocate,
    .release = free,
    .compare = compare,
    .run_node = run_node,
    .step = step,
    .trace = trace,
    .kernel_name = kernel_name,
    .destroy = destroy,
};
