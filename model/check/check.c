#include "model/check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/check/finding.h"
#include "model/check/nodes.h"
#include "model/check/outcome.h"
#include "model/check/start.h"
#include "model/host.h"

/* How far rounding moves a whole step depends on the batch, the image size and the tensor, by orders of magnitude. So
 * it is measured: the CPU repeats its step with every filter disturbed by a few times the precision's rounding. */
static const double disturbances[] = {[RN_PRECISION_FP32] = 0x1p-17,
                                      [RN_PRECISION_TF32] = 0x1p-8,
                                      [RN_PRECISION_BF16] = 0x1p-6,
                                      [RN_PRECISION_FP16] = 0x1p-9};
#define MARGIN 2.0

/* What no disturbance shows: truncating to tf32 shrinks every sum alike, by 0.07% a convolution. */
#define TF32_SHRINKAGE 0x1p-7

/* Batch norm over fewer values is chaotic: by chance they nearly coincide, and their difference is then magnified. */
#define FEWEST_NORMALISED 4

/* Gradients jump where rounding turns a ReLU on or off, and the disturbed step may by luck have no such flip. */
#define FLIPS_ALLOWED 16.0

/* After the very same forward pass no ReLU flips, so gradients are nearly as well-conditioned as logits. */
#define BACKWARD_OVER_FORWARD 4.0

typedef struct {
    rn_precision precision;
    uint64_t seed;
    rn_state *start;
    rn_graph *cpu_graph;
    rn_plan *cpu_plan;
    rn_outcome got, want;
    double *against_nodes, *against_cpu, *sensitivity; /* for each entry of an outcome */
} checker;

static rs_status run_step(rn_outcome *outcome, const checker *c, rn_plan *plan, rs_error *err) {
    RS_TRY(rn_check_start_write(plan, c->start, c->seed, err));
    RS_TRY(plan->backend->step(plan, err));
    return rn_outcome_read(outcome, plan, c->start, err);
}

static void find_errors(double *errors, const checker *c) {
    for (int i = 0; i < c->want.count; i++) errors[i] = rn_outcome_error(&c->got.entries[i], &c->want.entries[i]);
}

static rs_status run_subject(rn_check_part *nodes, checker *c, rn_plan *plan, rs_error *err) {
    RS_TRY(rn_check_start_write(plan, c->start, c->seed, err));
    RS_TRY(rn_check_nodes(nodes, plan, c->start, err));
    RS_TRY(rn_outcome_read(&c->want, plan, c->start, err));
    RS_TRY(run_step(&c->got, c, plan, err));
    find_errors(c->against_nodes, c);
    return RS_OK;
}

/* Without fusion, so that a fault of that pass is not on both sides. */
static rs_status run_cpu(checker *c, rn_model_config config, rs_error *err) {
    config.precision = RN_PRECISION_FP32;
    config.no_fusion = true;
    RS_TRY(rn_model_compile(&c->cpu_graph, &config, err));
    RS_TRY(rn_cpu_backend.prepare(&c->cpu_plan, c->cpu_graph, &(rn_plan_options){0}, err));
    RS_TRY(run_step(&c->want, c, c->cpu_plan, err));
    find_errors(c->against_cpu, c);
    rn_check_start_disturb(c->start, disturbances[c->precision]);
    RS_TRY(run_step(&c->got, c, c->cpu_plan, err));
    find_errors(c->sensitivity, c);
    return RS_OK;
}

/* The smallest activation that passes through a batch norm and a ReLU. */
static rn_shape smallest_activation(const rn_graph *unfused) {
    rn_shape smallest = {0};
    for (const rn_node *node = unfused->step.nodes; node < unfused->step.nodes + unfused->step.count; node++) {
        rn_shape shape = unfused->tensors[node->out.y].shape;
        if (node->op == RN_RELU && (!smallest.n || rn_shape_count(shape) < rn_shape_count(smallest))) smallest = shape;
    }
    return smallest;
}

static double tolerance_of(const checker *c, int index) {
    rn_shape smallest = smallest_activation(c->cpu_graph);
    if (c->cpu_graph->loss && rn_pixel_count(smallest) < FEWEST_NORMALISED) return INFINITY;
    double tolerance = MARGIN * fmax(c->sensitivity[RN_OUTCOME_LOGITS], c->sensitivity[index]);
    if (c->precision == RN_PRECISION_TF32) tolerance += TF32_SHRINKAGE;
    /* One flip among n values, half of them on, moves their gradient by about sqrt(2 / n). */
    if (c->want.entries[index].backward) tolerance += sqrt(FLIPS_ALLOWED * 2 / (double)rn_shape_count(smallest));
    return tolerance;
}

static void judge(rn_check_part *part, const checker *c, const double *errors, double ceiling) {
    for (int i = 0; i < c->want.count; i++) {
        const rn_outcome_entry *entry = &c->want.entries[i];
        rn_finding finding = {.error = errors[i], .tolerance = fmin(tolerance_of(c, i), ceiling)};
        if (entry->resolution > 0) finding.tolerance += entry->resolution / rn_outcome_norm(entry);
        if (isinf(finding.tolerance) && isfinite(finding.error)) continue; /* nothing can be said */
        memcpy(finding.name, entry->name, sizeof finding.name);
        rn_check_part_add(part, &finding);
    }
}

static void judge_steps(rn_check_report *report, const checker *c) {
    bool same_forward = c->against_nodes[RN_OUTCOME_LOGITS] == 0;
    double ceiling = same_forward ? BACKWARD_OVER_FORWARD * MARGIN * c->sensitivity[RN_OUTCOME_LOGITS] : INFINITY;
    judge(&report->parts[RN_CHECK_STEP_AGAINST_NODES], c, c->against_nodes, ceiling);
    judge(&report->parts[RN_CHECK_STEP_AGAINST_CPU], c, c->against_cpu, INFINITY);
    report->passed = true;
    for (int i = 0; i < RN_CHECK_PARTS; i++) report->passed &= !report->parts[i].failed;
}

static rs_status allocate_errors(checker *c, rs_error *err) {
    size_t entries = rn_outcome_most_entries(c->start);
    c->against_nodes = calloc(3 * entries, sizeof(double));
    if (!c->against_nodes) return rs_fail_memory(err);
    c->against_cpu = c->against_nodes + entries;
    c->sensitivity = c->against_cpu + entries;
    return RS_OK;
}

rs_status rn_check_plan(rn_check_report *report, rn_plan *plan, const rn_model_config *config, uint64_t seed,
                        rs_error *err) {
    if (config->sharing.world > 1)
        return rs_fail(err, RS_UNSUPPORTED, "a check takes one rank, not %d; use `rn50 collectives` for the ranks",
                       config->sharing.world);
    *report = (rn_check_report){.parts = {[RN_CHECK_NODES].title = "each node against the CPU",
                                          [RN_CHECK_STEP_AGAINST_NODES].title = "the step against its nodes",
                                          [RN_CHECK_STEP_AGAINST_CPU].title = "the step against the CPU"}};
    checker c = {.precision = config->precision, .seed = seed};
    rs_status status;
    RS_CHECK(rn_check_start_create(&c.start, rn_model_net(config), rn_model_classes(config), seed, err));
    RS_CHECK(allocate_errors(&c, err));
    RS_CHECK(run_subject(&report->parts[RN_CHECK_NODES], &c, plan, err));
    RS_CHECK(run_cpu(&c, *config, err));
    judge_steps(report, &c);
done:
    free(c.against_nodes);
    rn_outcome_free(&c.got);
    rn_outcome_free(&c.want);
    rn_plan_destroy(c.cpu_plan);
    rn_graph_destroy(c.cpu_graph);
    rn_state_destroy(c.start);
    return status;
}
