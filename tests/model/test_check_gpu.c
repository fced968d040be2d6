/* The check passes a right bf16 plan on the GPU, and fails wrong ones. */
#include "tests/model/support/faulty.h"
#include "tests/model/support/gpu.h"
#include "tests/support/unit.h"

static rn_device_info info;

static void open_faulty(faulty *f, bool merged) {
    rn_model_config config = {.train = true, .batch = 4, .height = 64, .width = 65, .lr = 0.01f, .momentum = 0.9f};
    config.precision = RN_PRECISION_BF16;
    config.target = merged ? info.targets[RN_PRECISION_BF16] : NULL;
    faulty_open(f, &rn_cuda_backend, config);
}

static int open_plan(void **state) {
    static faulty f;
    open_faulty(&f, true);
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
}

static void catches_every_halved_gradient(void **state) { expect_every_gradient_caught(*state, 0.5f, false); }

/* A data gradient that is spoiled from outside no longer fits the sums taken with it, so this plan takes none. */
static void catches_every_wrong_data_gradient(void **state) {
    (void)state;
    static faulty f;
    open_faulty(&f, false);
    expect_blame(&f, "layer4.0.relu1", 0, "layer4.0.conv2 dgrad dx");
    expect_every_gradient_caught(&f, 0.5f, true);
    faulty_close(&f);
}

/* What `rn50 check --replays` rests on. The arena's last bytes stand in for a snapshot. */
static void compare_finds_one_changed_byte(void **state) {
    enum { BYTES = 3000001 };
    rn_plan *plan = ((faulty *)*state)->inner;
    const rn_backend *backend = plan->backend;
    size_t offset = plan->graph->arena_bytes - BYTES;
    rs_error err;
    void *copies;
    assert_ok(backend->allocate(&copies, (size_t)2 * BYTES, "a test", &err));
    char *before = copies, *after = before + BYTES;
    assert_ok(backend->read(before, plan, offset, BYTES, &err));
    for (size_t at = 0; at < BYTES; at += (BYTES - 1) / 4) {
        for (int flips = 1; flips <= 2; flips++) {
            uint8_t byte;
            bool same;
            assert_ok(backend->read(&byte, plan, offset + at, 1, &err));
            byte ^= 1;
            assert_ok(backend->write(plan, offset + at, &byte, 1, &err));
            assert_ok(backend->read(after, plan, offset, BYTES, &err));
            assert_ok(backend->compare(&same, before, after, BYTES, &err));
            assert_int_equal(same, flips == 2);
        }
    }
    backend->release(copies);
}

int main(int argc, char **argv) {
    (void)argc;
    if (!gpu_open(&info, argv[0]) || !info.supports[RN_PRECISION_BF16]) return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_a_right_plan),
        cmocka_unit_test(blames_the_one_wrong_node),
        cmocka_unit_test(catches_every_halved_gradient),
        cmocka_unit_test(catches_every_wrong_data_gradient),
        cmocka_unit_test(compare_finds_one_changed_byte),
    };
    return cmocka_run_group_tests(tests, open_plan, close_plan);
}
