#include <math.h>

#include "base/text.h"
#include "model/model.h"
#include "model/seeded.h"
#include "model/upload.h"
#include "tests/support/unit.h"

static rs_error err;

static int create(void **state) {
    assert_ok(rn_state_create((rn_state **)state, rn_resnet50, RN_IMAGENET_CLASSES, &err));
    rn_state_initialise(*state, 7, RN_CONDITIONED_SCALE);
    return 0;
}

static int destroy(void **state) {
    rn_state_destroy(*state);
    return 0;
}

static double moment(const rn_state_entry *entry, int order) {
    size_t count = rn_shape_count(entry->shape);
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += pow(entry->values[i], order);
    return sum / (double)count;
}

static void has_torchvisions_tensors(void **given) {
    const rn_state *state = *given;
    size_t values[RN_BUFFER + 1] = {0}, parameters = 0;
    for (int i = 0; i < state->count; i++) {
        values[state->entries[i].storage] += rn_shape_count(state->entries[i].shape);
        parameters += state->entries[i].storage == RN_PARAMETER;
    }
    assert_int_equal(parameters, 161);
    assert_int_equal(values[RN_PARAMETER], 25557032);
    assert_int_equal(values[RN_BUFFER], 53120);
    assert_string_equal(state->entries[0].name, "conv1.weight");
    assert_string_equal(state->entries[state->count - 1].name, "fc.bias");
    assert_null(rn_state_find(state, "conv1.bias"));
}

static void starts_as_torchvision_does(void **given) {
    const rn_state_entry *filter = rn_state_find(*given, "layer4.0.conv3.weight"),
                         *fc = rn_state_find(*given, "fc.weight");
    double variance = moment(filter, 2);
    assert_float_equal(variance * 2048 / 2, 1, 0.01);
    assert_float_equal(moment(filter, 1) / sqrt(variance), 0, 0.01);
    assert_float_equal(moment(filter, 4) / (variance * variance), 3, 0.03);
    assert_float_equal(moment(fc, 2) * 2048, 1.0 / 3, 0.003);
    assert_float_equal(moment(fc, 4) * 2048 * 2048, 1.0 / 5, 0.003);
    static const struct {
        const char *name;
        float value;
    } constants[] = {{"bn1.weight", 1},
                     {"layer2.0.downsample.1.weight", 1},
                     {"layer2.1.bn3.weight", 0.1f},
                     {"layer2.1.bn3.bias", 0},
                     {"bn1.running_mean", 0},
                     {"bn1.running_var", 1}};
    for (size_t i = 0; i < RS_COUNT(constants); i++)
        assert_float_equal(moment(rn_state_find(*given, constants[i].name), 1), constants[i].value, 1e-7);
}

/* Other runners reproduce these streams, so they must never change. The values come from Python's integers and its
 * statistics.NormalDist. */
static void draws_the_documented_streams(void **unused) {
    (void)unused;
    static const float normal[] = {-0.9230670f, -0.0001339f, -0.7742779f, 0.9388776f, -0.5895443f, 1.9769266f},
                       uniform[] = {-0.6440277f, -0.0001068f, -0.5612335f, 0.6522064f, -0.4445038f, 0.9519501f};
    float drawn[RS_COUNT(normal)];
    rn_seeded_normal(drawn, RS_COUNT(drawn), "images.0", 7, 1);
    for (size_t i = 0; i < RS_COUNT(drawn); i++) assert_float_equal(drawn[i], normal[i], 1e-6);
    rn_seeded_uniform(drawn, RS_COUNT(drawn), "images.0", 7, 1);
    for (size_t i = 0; i < RS_COUNT(drawn); i++) assert_float_equal(drawn[i], uniform[i], 1e-6);
}

static void comes_back_from_a_plan(void **given) {
    const rn_state *state = *given;
    rn_graph *graph;
    rn_plan *plan;
    rn_state *back;
    assert_ok(rn_model_compile(&graph, &(rn_model_config){.train = true, .batch = 2, .height = 32, .width = 32}, &err));
    assert_ok(rn_cpu_backend.prepare(&plan, graph, &(rn_plan_options){0}, &err));
    assert_ok(rn_state_create(&back, rn_resnet50, RN_IMAGENET_CLASSES, &err));
    assert_ok(rn_state_upload(plan, state, &err));
    assert_ok(rn_state_download(back, plan, 3, &err));
    for (int i = 0; i < state->count; i++) {
        const rn_state_entry *entry = &back->entries[i];
        assert_true(!memcmp((const void *)entry->values, state->entries[i].values,
                            rn_shape_count(entry->shape) * sizeof(float)));
        assert_int_equal(entry->batches, rs_ends_with(entry->name, "running_var") ? 3 : 0);
    }
    rn_state_destroy(back);
    rn_plan_destroy(plan);
    rn_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(has_torchvisions_tensors), cmocka_unit_test(starts_as_torchvision_does),
        cmocka_unit_test(draws_the_documented_streams), cmocka_unit_test(comes_back_from_a_plan)};
    return cmocka_run_group_tests(tests, create, destroy);
}
