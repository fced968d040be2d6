#include "tests/model/support/faulty.h"

#include "model/check/nodes.h"
#include "model/check/start.h"
#include "tests/model/support/gpu.h"
#include "tests/support/unit.h"

enum { SEED = 7, PARAMETERS = 161 };

static rn_plan *inner(const rn_plan *plan) { return ((const faulty *)plan)->inner; }

static rs_status write_arena(rn_plan *plan, size_t offset, const void *host, size_t bytes, rs_error *err) {
    return inner(plan)->backend->write(inner(plan), offset, host, bytes, err);
}

static rs_status read_arena(void *host, rn_plan *plan, size_t offset, size_t bytes, rs_error *err) {
    return inner(plan)->backend->read(host, inner(plan), offset, bytes, err);
}

static const char *kernel_name(const rn_plan *plan, int node) {
    return inner(plan)->backend->kernel_name(inner(plan), node);
}

static void spoil(faulty *f, rn_id id) {
    rs_error err;
    size_t count = rn_shape_count(f->graph->tensors[id].shape);
    float *values = malloc(count * sizeof *values);
    assert_that(values, "out of memory");
    assert_ok(rn_plan_read(values, f->inner, id, &err));
    for (size_t i = 0; i < count; i++) values[i] *= f->factor;
    assert_ok(rn_plan_write(f->inner, id, values, &err));
    free(values);
    f->spoiled++;
}

static rs_status run_spoiled(faulty *f, const rn_node *node, rs_error *err) {
    RS_TRY(f->inner->backend->run_node(f->inner, node, err));
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        if (f->targets[node->out.all[role]]) spoil(f, node->out.all[role]);
    return RS_OK;
}

static rs_status run_node(rn_plan *plan, const rn_node *node, rs_error *err) {
    faulty *f = (faulty *)plan;
    return f->only_in_step ? f->inner->backend->run_node(f->inner, node, err) : run_spoiled(f, node, err);
}

static rs_status step(rn_plan *plan, rs_error *err) {
    faulty *f = (faulty *)plan;
    if (!memchr(f->targets, true, f->graph->n_tensors)) return f->inner->backend->step(f->inner, err);
    for (int i = 0; i < f->graph->step.count; i++) RS_TRY(run_spoiled(f, &f->graph->step.nodes[i], err));
    return RS_OK;
}

static const rn_backend wrapper = {.name = "faulty",
                                   .write = write_arena,
                                   .read = read_arena,
                                   .run_node = run_node,
                                   .step = step,
                                   .kernel_name = kernel_name};

void faulty_open(faulty *f, const rn_backend *backend, rn_model_config config) {
    rs_error err;
    *f = (faulty){.config = config};
    assert_ok(rn_model_compile(&f->graph, &config, &err));
    assert_ok(backend == &rn_cuda_backend ? gpu_prepare_by_place(&f->inner, f->graph, (gpu_wish){.place = 1}, &err)
                                          : backend->prepare(&f->inner, f->graph, &(rn_plan_options){0}, &err));
    f->targets = calloc(f->graph->n_tensors, sizeof *f->targets);
    assert_non_null(f->targets);
    f->plan = (rn_plan){.backend = &wrapper, .graph = f->graph};
}

void faulty_close(faulty *f) {
    free(f->targets);
    rn_plan_destroy(f->inner);
    rn_graph_destroy(f->graph);
}

void faulty_aim(faulty *f, const char *name, float factor) {
    rn_id gradient = f->graph->tensors[rn_graph_find(f->graph, name)].gradient;
    assert_that(gradient, "%s has no gradient", name);
    memset(f->targets, 0, f->graph->n_tensors);
    f->targets[gradient] = true;
    f->factor = factor;
}

rn_check_report faulty_check(faulty *f) {
    rs_error err;
    rn_check_report report;
    assert_ok(rn_check_plan(&report, &f->plan, &f->config, SEED, &err));
    return report;
}

void expect_pass(faulty *f) {
    rn_check_report report = faulty_check(f);
    for (const rn_check_part *part = report.parts; part < report.parts + RN_CHECK_PARTS; part++) {
        assert_true(part->compared > 0);
        for (int i = 0; i < part->n_worst && i < part->failed; i++)
            print_message("%s: %s (%s): %.2g > %.2g\n", part->title, part->worst[i].name, part->worst[i].kernel,
                          part->worst[i].error, part->worst[i].tolerance);
    }
    assert_that(report.passed, "a false alarm in %s", rn_precision_name(f->config.precision));
}

void expect_blame(faulty *f, const char *name, float factor, const char *finding) {
    faulty_aim(f, name, factor);
    rn_check_report report = faulty_check(f);
    const rn_check_part *nodes = &report.parts[RN_CHECK_NODES];
    assert_false(report.passed);
    assert_int_equal(nodes->failed, 1);
    assert_string_equal(nodes->worst[0].name, finding);
    assert_true(nodes->worst[0].kernel[0] && nodes->worst[0].error > nodes->worst[0].tolerance);
}

void expect_every_gradient_caught(faulty *f, float factor, bool activations) {
    memset(f->targets, 0, f->graph->n_tensors);
    for (const rn_tensor *t = f->graph->tensors; t < f->graph->tensors + f->graph->n_tensors; t++)
        if (t->gradient && (activations || t->storage == RN_PARAMETER)) f->targets[t->gradient] = true;
    f->factor = factor;
    f->spoiled = 0;
    rs_error err;
    rn_state *start;
    rn_check_part nodes = {0};
    assert_ok(rn_check_start_create(&start, rn_resnet50, RN_IMAGENET_CLASSES, SEED, &err));
    assert_ok(rn_check_start_write(&f->plan, start, SEED, &err));
    assert_ok(rn_check_nodes(&nodes, &f->plan, start, &err));
    rn_state_destroy(start);
    assert_true(activations ? f->spoiled > PARAMETERS : f->spoiled == PARAMETERS);
    assert_int_equal(nodes.failed, f->spoiled);
}
