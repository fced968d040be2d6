#include "tests/model/support/op_test.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "model/check/probe.h"
#include "model/cuda/kernel.h"
#include "tests/model/support/gpu.h"
#include "tests/support/unit.h"

#define LARGE_ROW_FLOPS 1e8

enum { MAX_CANDIDATES = 256 };

typedef struct {
    op_test *test;
    const op_row *row;
    rn_graph *graph;
    uint8_t *before, *after; /* host copies of the arena */
    rn_probe probes[3];      /* one for each node */
    rn_cpu_workspace workspace;
    bool predicted;
    char kernel[RN_KERNEL_NAME_BYTES + 32];
} trial;

__attribute__((format(printf, 2, 3))) static void report(trial *t, const char *format, ...) {
    t->test->failures++;
    if (t->test->quiet) return;
    char name[128];
    op_row_describe(name, sizeof name, t->row);
    printf("FAIL %s %s [%s]: ", rn_precision_name(t->graph->precision), name, t->kernel);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
}

static rs_status compare_outputs(trial *t, rn_probe *probe, rn_plan *plan, const char *when, rs_error *err) {
    for (int role = 0; role < RN_ROLE_COUNT; role++) {
        const rn_array *want = &probe->host.out.all[role];
        if (!want->count) continue;
        rn_deviation d;
        RS_TRY(rn_probe_compare(&d, probe, plan, role, err));
        if (!d.wrong) continue;
        rn_pixel at = rn_pixel_at(want->shape, d.index / want->shape.c);
        report(t, "%s%s %s[%d,%d,%d,%zu] = %.6g, not %.6g (%.2g > %.2g); %zu of %zu wrong", when,
               rn_op_name(probe->host.node->op), rn_role_name(role), at.image, at.row, at.column,
               d.index % want->shape.c, d.got, d.want, d.error, d.allowed, d.wrong, want->count);
    }
    return RS_OK;
}

/* Nothing but the outputs may change: neither the inputs nor the bytes between tensors. */
static rs_status compare_rest(trial *t, rn_plan *plan, rs_error *err) {
    const rn_graph *graph = t->graph;
    RS_TRY(plan->backend->read(t->after, plan, 0, graph->arena_bytes, err));
    for (int i = 0; i < graph->step.count; i++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            const rn_tensor *out = &graph->tensors[graph->step.nodes[i].out.all[role]];
            memcpy(t->after + out->offset, t->before + out->offset, rn_tensor_bytes(out));
        }
    }
    if (!memcmp(t->after, t->before, graph->arena_bytes)) return RS_OK;
    size_t at = 0;
    while (t->after[at] == t->before[at]) at++;
    rn_id id = graph->n_tensors - 1;
    while (id > 1 && graph->tensors[id].offset > at) id--;
    report(t, "stray write at byte %td of tensor %d, which has %zu", (ptrdiff_t)(at - graph->tensors[id].offset), id,
           rn_tensor_bytes(&graph->tensors[id]));
    return RS_OK;
}

/* The first node's inputs are the same for every kernel, and so is what it should write. */
static rs_status run_nodes(trial *t, rn_plan *plan, rs_error *err) {
    for (int i = 1; i < t->graph->step.count; i++) RS_TRY(rn_probe_read_inputs(&t->probes[i], plan, err));
    for (int i = 0; i < t->graph->step.count; i++) {
        if (i > 0 || !t->predicted) {
            RS_TRY(i ? rn_probe_read_results_of(&t->probes[i], plan, &t->graph->step.nodes[i - 1], err)
                     : rn_probe_read_inputs(&t->probes[i], plan, err));
            rn_probe_predict(&t->probes[i], t->row->flags & LARGE ? LARGE_ROW_FLOPS : INFINITY, &t->workspace);
        }
        RS_TRY(plan->backend->run_node(plan, &t->graph->step.nodes[i], err));
    }
    t->predicted = true;
    return RS_OK;
}

/* The second run shows a kernel that leaves its counters or its workspace unfit for the next. */
static rs_status run_twice(trial *t, rn_plan *plan, rs_error *err) {
    int failures = t->test->failures;
    for (int run = 0; run < 2 && t->test->failures == failures; run++) {
        RS_TRY(plan->backend->write(plan, 0, t->before, t->graph->arena_bytes, err));
        RS_TRY(run ? plan->backend->step(plan, err) : run_nodes(t, plan, err));
        bool keeps_first = run && t->row->flags & BOTTLENECK; /* in its registers */
        for (int i = keeps_first; i < t->graph->step.count; i++)
            RS_TRY(compare_outputs(t, &t->probes[i], plan, run ? "second run: " : "", err));
        RS_TRY(compare_rest(t, plan, err));
    }
    return RS_OK;
}

/* The candidate at `place`, or with 0 the library's best. Returns whether a later one may be one of ours. */
static bool try_kernel(trial *t, int place) {
    rs_error err;
    rn_plan *plan = NULL;
    const op_test *test = t->test;
    bool on_gpu = test->backend == &rn_cuda_backend;
    const char *origin = place ? "" : "library ";
    snprintf(t->kernel, sizeof t->kernel, "%s#%d", origin, place);
    rs_status status =
        on_gpu && place
            ? gpu_prepare_by_place(&plan, t->graph,
                                   (gpu_wish){place, test->own_only, .crowded = t->row->flags & CROWDED}, &err)
            : test->backend->prepare(&plan, t->graph, &(rn_plan_options){.tuning.library_only = !place}, &err);
    if (status == RS_UNSUPPORTED && (place > 1 || test->own_only)) return false;
    bool ours = false;
    if (status == RS_OK) {
        const char *name = plan->backend->kernel_name(plan, 0);
        ours = on_gpu && rs_after(name, "rn50:");
        snprintf(t->kernel, sizeof t->kernel, "%s#%d %s", origin, place, name);
        t->test->kernels++;
        if (t->test->only_candidate) puts(t->kernel), fflush(stdout);
        status = run_twice(t, plan, &err);
        rn_plan_destroy(plan);
    }
    if (status != RS_OK) report(t, "%s", err.message);
    return ours;
}

void op_test_row(op_test *test, const op_row *row, rn_precision precision) {
    rs_error err;
    trial t = {.test = test, .row = row, .graph = op_row_graph(row, precision)};
    t.before = malloc(t.graph->arena_bytes);
    t.after = malloc(t.graph->arena_bytes);
    assert_that(t.before && t.after, "out of memory");
    op_row_fill(t.before, t.graph, row, &(rs_random){rn_shape_count(row->x)});
    for (int i = 0; i < t.graph->step.count; i++)
        assert_ok(rn_probe_aim(&t.probes[i], t.graph, &t.graph->step.nodes[i], &err));
    assert_ok(rn_cpu_workspace_init(&t.workspace, t.graph, &err));
    int only = test->only_candidate;
    for (int k = only ? only : 1; k <= (only ? only : MAX_CANDIDATES); k++)
        if (!try_kernel(&t, k)) break;
    if (rn_op_is_conv(row->op) && !test->skip_library && !(row->flags & (LARGE | MERGED))) try_kernel(&t, 0);
    rn_cpu_workspace_free(&t.workspace);
    for (size_t i = 0; i < RS_COUNT(t.probes); i++) rn_probe_free(&t.probes[i]);
    free(t.before);
    free(t.after);
    rn_graph_destroy(t.graph);
}
