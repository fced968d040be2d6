/* The check passes a right bf16 plan on the GPU, and fails wrong ones. */
#include "tests/model/support/faulty.h"
#include "tests/model/support/gpu.h"
#include "tests/support/unit.h"

static rn_device_info info;

static int open_plan(void **state) {
    static faulty f;
    rn_model_config config = {.train = true, .batch = 4, .height = 64, .width = 65, .lr = 0.01f, .momentum = 0.9f};
    config.precision = RN_PRECISION_BF16;
    config.merge_layers = info.merges_layers[RN_PRECISION_BF16];
    faulty_open(&f, &rn_cuda_backend, config);
    *state = &f;
    return 0;
}

static int close_plan(void **state) {
    if (*state) faulty_close(*state);
    return 0;
}

static void passes_a_right_plan(void **state) { expect_pass(*state); }

static void blames_the_one_wrong_node(void **state) {
    expect_blame(*state, "layer1.0.conv2.weight", 0.5f, "layer1.0.conv2 wgrad dw");
    expect_blame(*state, "layer3.1.bn3.weight", -1, "layer3.1.bn3 bn_grad dw");
    expect_blame(*state, "layer4.0.relu1", 0, "layer4.0.conv2 dgrad dx");
}

static void catches_every_halved_gradient(void **state) { expect_every_gradient_caught(*state, 0.5f, true); }

int main(int argc, char **argv) {
    (void)argc;
    if (!gpu_open(&info, argv[0]) || !info.supports[RN_PRECISION_BF16]) return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_a_right_plan),
        cmocka_unit_test(blames_the_one_wrong_node),
        cmocka_unit_test(catches_every_halved_gradient),
    };
    return cmocka_run_group_tests(tests, open_plan, close_plan);
}
