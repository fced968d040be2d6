/* What must hold for every graph that the compiler makes. */
#include "model/check/outcome.h"
#include "model/check/start.h"
#include "model/cuda/sm90/lower.h"
#include "model/model.h"
#include "tests/support/unit.h"

/* As torchvision counts them, in the order of rn_nets. */
static const struct {
    int tensors, values, norms;
} counts[RN_NET_COUNT] = {
    {62, 11689512, 20}, {110, 21797672, 36}, {161, 25557032, 53}, {314, 44549160, 104}, {467, 60192808, 155}};

#define SM90 (&rn_sm90_target)

static const rn_model_config configs[] = {
    {.batch = 2, .height = 225, .width = 64, .precision = RN_PRECISION_BF16, .target = SM90},
    {.train = true, .batch = 2, .height = 64, .width = 33, .precision = RN_PRECISION_BF16, .target = SM90},
    {.train = true, .batch = 1, .height = 224, .width = 224, .target = SM90, .sharing.world = 2},
    {.batch = 2, .height = 224, .width = 224, .precision = RN_PRECISION_FP16, .target = SM90},
    {.batch = 1, .height = 224, .width = 224, .precision = RN_PRECISION_FP16},
    {.batch = 3, .height = 33, .width = 47, .no_fusion = true},
    {.train = true, .batch = 16, .height = 224, .width = 224, .precision = RN_PRECISION_TF32},
    {.train = true, .batch = 2, .height = 35, .width = 32, .precision = RN_PRECISION_BF16, .no_fusion = true},
    {.train = true, .batch = 1, .height = 64, .width = 64, .precision = RN_PRECISION_FP16, .sharing.world = 2},
    {.train = true, .batch = 2, .height = 32, .width = 32, .sharing = {3, .bucket_bytes = 1, .bf16_gradients = true}},
    {.train = true,
     .batch = 2,
     .height = 32,
     .width = 32,
     .sharing = {2, .local_buffers = true, .blocking_reduce = true}},
    {.train = true,
     .batch = 2,
     .height = 32,
     .width = 32,
     .target = SM90,
     .sharing = {2, .bucket_bytes = 1, .bf16_gradients = true, .blocking_reduce = true}},
    {&rn_nets[0], .batch = 16, .height = 224, .width = 224, .precision = RN_PRECISION_BF16, .target = SM90},
    {&rn_nets[0], .classes = 1, .train = true, .batch = 16, .height = 224, .width = 224, .target = SM90},
    {&rn_nets[1], .classes = 37, .train = true, .batch = 2, .height = 40, .width = 33, .no_fusion = true},
    {&rn_nets[3], .batch = 1, .height = 32, .width = 32},
    {&rn_nets[4], .train = true, .batch = 2, .height = 32, .width = 32, .precision = RN_PRECISION_FP16, .target = SM90},
};

typedef void graph_test(const rn_graph *graph, const rn_model_config *config);

static void for_graph(graph_test *test, const rn_model_config *config) {
    rs_error err;
    rn_graph *graph;
    assert_ok(rn_model_compile(&graph, config, &err));
    test(graph, config);
    rn_graph_destroy(graph);
}

static void for_each_graph(graph_test *test) {
    for (size_t i = 0; i < RS_COUNT(configs); i++) for_graph(test, &configs[i]);
}

static bool overlap(const rn_graph *graph, rn_id a, rn_id b) {
    const rn_tensor *first = &graph->tensors[a], *second = &graph->tensors[b];
    return a && b && first->offset < second->offset + rn_tensor_bytes(second) &&
           second->offset < first->offset + rn_tensor_bytes(first);
}

static bool touches(const rn_graph *graph, const rn_operands *operands, rn_id id) {
    for (int role = 0; id && role < RN_ROLE_COUNT; role++)
        if (overlap(graph, operands->all[role], id)) return true;
    return false;
}

static void count_parameters(const rn_graph *graph, const rn_model_config *config) {
    size_t tensors = 0, values = 0, buffers = 0, gradients = 0;
    for (const rn_tensor *t = graph->tensors; t < graph->tensors + graph->n_tensors; t++) {
        buffers += t->storage == RN_BUFFER;
        if (t->storage != RN_PARAMETER) continue;
        tensors++;
        values += rn_shape_count(t->shape);
        gradients += rn_shape_count(graph->tensors[t->gradient].shape);
    }
    size_t net = rn_model_net(config) - rn_nets;
    int head_row = graph->tensors[rn_graph_find(graph, "fc.weight")].shape.c + 1;
    int expected = counts[net].values + (rn_model_classes(config) - RN_IMAGENET_CLASSES) * head_row;
    assert_int_equal(tensors, counts[net].tensors);
    assert_int_equal(values, expected);
    assert_int_equal(gradients, config->train ? expected : 0);
    assert_int_equal(buffers, 2 * counts[net].norms);
}

static void has_the_parameters_of_torchvision(void **state) {
    (void)state;
    for_each_graph(count_parameters);
    for (const rn_net *net = rn_nets; net < rn_nets + RN_NET_COUNT; net++)
        for_graph(count_parameters, &(rn_model_config){net, .batch = 1, .height = 32, .width = 32, .no_fusion = true});
}

static void watches_the_last_filter_of_any_depth(void **state) {
    (void)state;
    rn_net shallow = *rn_resnet50;
    shallow.depths[RN_STAGES - 1] = 1;
    assert_string_equal(rn_net_watched(&shallow).names[2], "layer4.0.conv3.weight");
    assert_string_equal(rn_net_watched(rn_resnet50).names[2], "layer4.2.conv3.weight");
    assert_string_equal(rn_net_watched(&rn_nets[0]).names[2], "layer4.1.conv2.weight");
}

/* Follows the step, and notes of each scratch tensor whether its bytes still hold what was written to it. */
static void follow_memory(const rn_graph *graph, const rn_model_config *config) {
    (void)config;
    bool intact[graph->n_tensors], begun[graph->n_tensors];
    memset(intact, 0, sizeof intact);
    memset(begun, 0, sizeof begun);
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            rn_id out = node->out.all[role];
            if (!out) continue;
            const rn_tensor *written = &graph->tensors[out];
            begun[written->parent ? written->parent : out] = true;
            assert_true(written->offset % RN_ALIGNMENT == 0);
            assert_true(written->offset + rn_tensor_bytes(written) <= graph->arena_bytes);
            for (rn_id id = 1; id < graph->n_tensors; id++) {
                const rn_tensor *other = &graph->tensors[id];
                if (id == out || !overlap(graph, id, out)) continue;
                intact[id] = false;
                bool related =
                    written->parent ? written->parent == id || written->parent == other->parent : other->parent == out;
                bool not_yet = other->storage == RN_RESULT && !begun[other->parent ? other->parent : id];
                assert_that(other->storage == RN_SCRATCH || other->setup_only || not_yet || related, "%s overwrites %s",
                            written->name, other->name);
            }
        }
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            rn_id in = node->in.all[role];
            assert_that(!in || intact[in] || graph->tensors[in].storage != RN_SCRATCH, "%s %s reads %s, which is lost",
                        node->layer, rn_op_name(node->op), graph->tensors[in].name);
        }
        for (int role = 0; role < RN_ROLE_COUNT; role++) {
            intact[node->out.all[role]] = true;
            for (int other = 0; other < role; other++)
                assert_false(overlap(graph, node->out.all[role], node->out.all[other]));
        }
    }
}

static void live_tensors_never_share_memory(void **state) {
    (void)state;
    for_each_graph(follow_memory);
}

static bool hazard(const rn_graph *graph, const rn_node *a, const rn_node *b) {
    for (int role = 0; role < RN_ROLE_COUNT; role++)
        if (touches(graph, &b->in, a->out.all[role]) || touches(graph, &b->out, a->out.all[role]) ||
            touches(graph, &b->out, a->in.all[role]))
            return true;
    return false;
}

static void follow_waits(const rn_graph *graph, const rn_model_config *config) {
    (void)config;
    /* [i][j]: node i cannot start before node j has ended */
    bool(*follows)[graph->step.count] = calloc(graph->step.count, sizeof *follows);
    assert_non_null(follows);
    int last[RN_STREAM_COUNT] = {0};
    for (int i = 0; i < graph->step.count; i++) {
        const rn_node *node = &graph->step.nodes[i];
        for (rn_stream stream = 0; stream < RN_STREAM_COUNT; stream++) {
            int awaited = (stream == node->stream ? last[stream] : node->after[stream]) - 1;
            if (awaited < 0) continue;
            assert_true(awaited < i && graph->step.nodes[awaited].stream == stream);
            follows[i][awaited] = true;
            for (int j = 0; j < awaited; j++) follows[i][j] |= follows[awaited][j];
        }
        last[node->stream] = i + 1;
        for (int j = 0; j < i; j++)
            assert_that(follows[i][j] || !hazard(graph, &graph->step.nodes[j], node), "%s %s may race with %s %s",
                        node->layer, rn_op_name(node->op), graph->step.nodes[j].layer,
                        rn_op_name(graph->step.nodes[j].op));
    }
    free(follows);
}

static void waits_cover_every_hazard(void **state) {
    (void)state;
    for_each_graph(follow_waits);
}

static bool holds(const rn_graph *graph, rn_id view, const rn_tensor *parameter, rn_id group) {
    const rn_tensor *range = &graph->tensors[view];
    return view && range->parent == group && range->start <= parameter->start &&
           parameter->start + rn_shape_count(parameter->shape) <= range->start + rn_shape_count(range->shape);
}

/* Once its gradient is written, it is summed over the ranks once, and applied once, after the weight's last use. */
static void follow_parameter(const rn_graph *graph, rn_id id, bool shared) {
    const rn_tensor *parameter = &graph->tensors[id];
    const rn_tensor *gradient = &graph->tensors[parameter->gradient];
    rn_id bucket = gradient->parent;
    int written = 0, summed = 0, applied = 0;
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        if (node->op == RN_CONVERT && node->in.x == bucket) {
            assert_true(written);
            bucket = node->out.y;
        } else if (node->op == RN_ALL_REDUCE) {
            summed += written && (node->in.x == bucket || node->in.z == bucket);
        } else if (node->op == RN_SGD && holds(graph, node->in.w, parameter, parameter->parent)) {
            assert_true(written == 1 && summed == shared && node->in.dw == bucket);
            assert_int_equal(graph->tensors[node->in.w].start + gradient->start, parameter->start);
            assert_int_equal(graph->tensors[node->in.w].shape.c, graph->tensors[bucket].shape.c);
            assert_true(!parameter->cast || overlap(graph, node->out.y, parameter->cast));
            applied++;
        } else {
            for (int role = 0; role < RN_ROLE_COUNT; role++) written += node->out.all[role] == parameter->gradient;
            assert_false(applied && (touches(graph, &node->in, id) || touches(graph, &node->in, parameter->cast)));
        }
    }
    assert_that(applied == 1, "%s is updated %d times", parameter->name, applied);
}

static void follow_buckets(const rn_graph *graph, const rn_model_config *config) {
    for (rn_id id = 1; config->train && id < graph->n_tensors; id++)
        if (graph->tensors[id].storage == RN_PARAMETER) follow_parameter(graph, id, config->sharing.world > 1);
    int reductions = 0, broadcasts = 0;
    size_t last_two[2] = {0};
    for (int i = 0; i < graph->step.count; i++) {
        if (graph->step.nodes[i].op == RN_ALL_REDUCE)
            last_two[reductions % 2] = rn_tensor_bytes(&graph->tensors[graph->step.nodes[i].in.x]);
        reductions += graph->step.nodes[i].op == RN_ALL_REDUCE;
        broadcasts += graph->step.nodes[i].op == RN_BROADCAST;
    }
    bool shared = config->sharing.world > 1;
    assert_int_equal(broadcasts, shared && !config->sharing.local_buffers);
    /* 97 MiB of filters fill three buckets of 25 and start a fourth, which tapers off in three; the stem has its own.
     */
    assert_int_equal(reductions, !shared ? 0 : config->sharing.bucket_bytes ? 54 : 7);
    assert_in_range(last_two[0] + last_two[1], 0, 1 << 20); /* what nothing hides */
}

static void each_gradient_is_in_one_bucket(void **state) {
    (void)state;
    for_each_graph(follow_buckets);
}

static void count_merged(const rn_graph *graph, const rn_model_config *config) {
    if (rn_model_net(config) != rn_resnet50) return;
    bool lowered = config->target;
    int pools = 0, projections = 0, plain_stems = 0, masks = 0, copies = 0, in_place = 0;
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        pools += node->pool;
        projections += node->in.px != 0;
        plain_stems += node->op == RN_CONV && node->in.x == graph->images;
        masks += node->op == RN_CONV_DGRAD && node->in.mask;
        copies += node->out.dz != 0;
        in_place += (node->in.z && node->in.z == node->out.y) || (node->op == RN_BN_GRAD && node->in.x == node->out.dx);
    }
    assert_int_equal(plain_stems, lowered);
    bool inference = lowered && !config->train, training = lowered && config->train;
    bool large = lowered && config->height == 224; /* in the first stage alone */
    assert_int_equal(pools, inference + 3 * training);
    assert_int_equal(projections, inference ? 4 : large + training);
    /* Backward, no data gradient comes just before the last block's batch norm, nor the four projections'. */
    assert_int_equal(graph->step.n_groups,
                     training ? 2 * 53 - 5 : 6 * large + (lowered && rn_precision_dtype(config->precision) != RN_F32));
    assert_int_equal(masks, 3 * large * training);
    assert_int_equal(in_place, training ? 52 : 2 * large);
    assert_int_equal(masks + copies, config->train && !config->no_fusion ? 16 : 0);
}

static void merges_layers_only_when_asked(void **state) {
    (void)state;
    for_each_graph(count_merged);
}

/* In the first stage: three blocks and a projection. The stem's batch norm has no dx at any size. */
static void a_large_batch_merges_whole_layers_of_the_backward_pass(void **state) {
    (void)state;
    rs_error err;
    rn_graph *graph;
    rn_model_config config = {
        .train = true, .batch = 8, .height = 224, .width = 224, .precision = RN_PRECISION_BF16, .target = SM90};
    assert_ok(rn_model_compile(&graph, &config, &err));
    int whole = 0, sums_only = 0, projected = 0;
    for (const rn_node *node = graph->step.nodes; node < graph->step.nodes + graph->step.count; node++) {
        whole += node->op == RN_CONV_DGRAD && node->out.dw;
        projected += node->in.dz != 0;
        sums_only += node->op == RN_BN_GRAD && !node->out.dx;
    }
    assert_true(whole == 4 && sums_only == 5);
    assert_int_equal(projected, 1); /* the later stages' are too small */
    follow_buckets(graph, &config);
    rn_graph_destroy(graph);
}

static void inference_keeps_no_weights_that_it_does_not_read(void **state) {
    (void)state;
    rs_error err;
    rn_graph *graph;
    rn_model_config config = {.batch = 1, .height = 224, .width = 224, .precision = RN_PRECISION_BF16, .target = SM90};
    assert_ok(rn_model_compile(&graph, &config, &err));
    size_t folded = 2 * (size_t)counts[2].values, largest_filter = sizeof(float) * 512 * 3 * 3 * 512;
    assert_in_range(graph->arena_bytes, folded, folded + largest_filter + (1 << 20));
    rn_graph_destroy(graph);
}

static int run_step(rn_outcome *outcome, rn_model_config config, const rn_state *start) {
    rs_error err;
    rn_graph *graph;
    rn_plan *plan;
    assert_ok(rn_model_compile(&graph, &config, &err));
    assert_ok(rn_cpu_backend.prepare(&plan, graph, &(rn_plan_options){0}, &err));
    assert_ok(rn_check_start_write(plan, start, 1, &err));
    assert_ok(plan->backend->step(plan, &err));
    assert_ok(rn_outcome_read(outcome, plan, start, &err));
    int nodes = graph->step.count;
    rn_plan_destroy(plan);
    rn_graph_destroy(graph);
    return nodes;
}

static void fusion_changes_only_rounding(void **state) {
    (void)state;
    rs_error err;
    rn_state *start;
    assert_ok(rn_check_start_create(&start, rn_resnet50, RN_IMAGENET_CLASSES, 1, &err));
    for (int train = 0; train <= 1; train++) {
        rn_model_config config = {.train = train, .batch = 3, .height = 33, .width = 40, .lr = 0.1f, .momentum = 0.9f};
        rn_outcome fused = {0}, plain = {0};
        int fused_nodes = run_step(&fused, config, start);
        config.no_fusion = true;
        assert_true(run_step(&plain, config, start) > fused_nodes + 100);
        for (int i = 0; i < plain.count; i++) {
            double error = rn_outcome_error(&fused.entries[i], &plain.entries[i]);
            assert_that(rn_outcome_norm(&plain.entries[i]) > 0 && error < 1e-4, "%s: %g", plain.entries[i].name, error);
        }
        rn_outcome_free(&fused);
        rn_outcome_free(&plain);
    }
    rn_state_destroy(start);
}

static void refuses_what_cannot_run(void **state) {
    (void)state;
    static const struct {
        rn_model_config config;
        const char *words;
    } cases[] = {
        {{.batch = 0, .height = 32, .width = 32}, "the batch is 0"},
        {{.batch = 257, .height = 32, .width = 32}, "1 to 256"},
        {{.batch = 1, .height = 31, .width = 32}, "too small"},
        {{.classes = 1 << 20, .batch = 1, .height = 32, .width = 32}, "1048576 classes"},
        {{.batch = 256, .height = 2000, .width = 2000}, "2^31"},
        {{.train = true, .batch = 1, .height = 32, .width = 32}, "no variance"},
    };
    rs_error err;
    rn_graph *graph;
    for (size_t i = 0; i < RS_COUNT(cases); i++)
        assert_refused(rn_model_compile(&graph, &cases[i].config, &err), cases[i].words);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(has_the_parameters_of_torchvision),
        cmocka_unit_test(watches_the_last_filter_of_any_depth),
        cmocka_unit_test(live_tensors_never_share_memory),
        cmocka_unit_test(waits_cover_every_hazard),
        cmocka_unit_test(each_gradient_is_in_one_bucket),
        cmocka_unit_test(merges_layers_only_when_asked),
        cmocka_unit_test(fusion_changes_only_rounding),
        cmocka_unit_test(refuses_what_cannot_run),
        cmocka_unit_test(a_large_batch_merges_whole_layers_of_the_backward_pass),
        cmocka_unit_test(inference_keeps_no_weights_that_it_does_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
