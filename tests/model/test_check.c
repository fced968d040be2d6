/* The check passes right plans in every precision, and fails wrong ones. */
#include "tests/model/support/emulator.h"
#include "tests/model/support/faulty.h"
#include "tests/support/unit.h"

static rn_model_config training(rn_precision precision) {
    return (rn_model_config){
        .train = true, .batch = 4, .height = 32, .width = 33, .precision = precision, .lr = 0.01f, .momentum = 0.9f};
}

static void passes_right_plans(void **state) {
    (void)state;
    rn_model_config merged = training(RN_PRECISION_FP16);
    merged.target = &rn_sm90_target;
    const rn_model_config configs[] = {
        merged,
        /* Large enough that masks move into data gradients. */
        {.train = true, .batch = 1, .height = 224, .width = 224, .lr = 0.01f, .target = &rn_sm90_target},
        /* And that results go over residuals. */
        {.batch = 1, .height = 224, .width = 224, .target = &rn_sm90_target},
        {&rn_nets[0], .classes = 37, .host_to_host = true, .batch = 2, .height = 33, .width = 32},
        {&rn_nets[0], .classes = 3, .train = true, .batch = 4, .height = 33, .width = 32, .lr = 0.01f,
         .target = &rn_sm90_target},
        {.batch = 2, .height = 37, .width = 34, .target = &rn_sm90_target},
        {.batch = 1, .height = 35, .width = 32, .precision = RN_PRECISION_TF32, .target = &rn_sm90_target},
        {.batch = 2, .height = 32, .width = 32, .precision = RN_PRECISION_BF16, .no_fusion = true},
    };
    for (size_t i = 0; i < RS_COUNT(configs); i++) {
        faulty f;
        faulty_open(&f, &emulator_backend, configs[i]);
        expect_pass(&f);
        faulty_close(&f);
    }
}

static void blames_the_one_wrong_node(void **state) {
    (void)state;
    faulty f;
    faulty_open(&f, &rn_cpu_backend, training(RN_PRECISION_FP32));
    expect_blame(&f, "layer3.2.conv2.weight", 0.99f, "layer3.2.conv2 wgrad dw");
    faulty_close(&f);
}

/* In bf16, whose limits are the widest. */
static void catches_every_zeroed_negated_or_halved_gradient(void **state) {
    (void)state;
    faulty f;
    faulty_open(&f, &emulator_backend, training(RN_PRECISION_BF16));
    expect_every_gradient_caught(&f, 0, false);
    expect_every_gradient_caught(&f, -1, true);
    expect_every_gradient_caught(&f, 0.5f, true);
    faulty_close(&f);
}

static void catches_a_fault_of_the_whole_step_alone(void **state) {
    (void)state;
    faulty f;
    faulty_open(&f, &rn_cpu_backend, training(RN_PRECISION_FP32));
    faulty_aim(&f, "layer1.0.bn2.bias", 0.5f);
    f.only_in_step = true;
    rn_check_report report = faulty_check(&f);
    assert_false(report.passed);
    assert_int_equal(report.parts[RN_CHECK_NODES].failed, 0);
    for (int i = RN_CHECK_STEP_AGAINST_NODES; i <= RN_CHECK_STEP_AGAINST_CPU; i++) {
        assert_int_equal(report.parts[i].failed, 2);
        assert_string_equal(report.parts[i].worst[0].name, "layer1.0.bn2.bias gradient");
        assert_string_equal(report.parts[i].worst[1].name, "layer1.0.bn2.bias change");
    }
    faulty_close(&f);
}

static void counts_no_whole_step_that_is_chaotic(void **state) {
    (void)state;
    rn_model_config config = training(RN_PRECISION_TF32);
    config.batch = 2;
    config.width = 32;
    faulty f;
    faulty_open(&f, &emulator_backend, config);
    rn_check_report report = faulty_check(&f);
    assert_true(report.passed && report.parts[RN_CHECK_NODES].compared > 0);
    assert_int_equal(report.parts[RN_CHECK_STEP_AGAINST_CPU].compared, 0);
    faulty_close(&f);
}

static void refuses_several_ranks(void **state) {
    (void)state;
    rs_error err;
    rn_check_report report;
    assert_refused(rn_check_plan(&report, NULL, &(rn_model_config){.sharing.world = 2}, 0, &err), "one rank");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_right_plans),
        cmocka_unit_test(blames_the_one_wrong_node),
        cmocka_unit_test(catches_every_zeroed_negated_or_halved_gradient),
        cmocka_unit_test(catches_a_fault_of_the_whole_step_alone),
        cmocka_unit_test(counts_no_whole_step_that_is_chaotic),
        cmocka_unit_test(refuses_several_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
