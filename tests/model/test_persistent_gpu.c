/* The persistent kernel on a Hopper GPU. With a number as its argument, it takes so many steps with changing inputs,
 * and a hundredth as many beside another process. With "shapes" it only checks layers, which suits compute-sanitizer.
 */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/process.h"
#include "base/random.h"
#include "model/check/check.h"
#include "model/check/start.h"
#include "model/seeded.h"
#include "tests/model/support/gpu.h"
#include "tests/support/unit.h"

enum { SEED = 5, IMAGES = 7, CLASSES = RN_IMAGENET_CLASSES, SIZE = 224, VALUES = SIZE * SIZE * 3 };

static rn_device_info info;
static long steps = 20000;

static rn_plan *prepare(rn_model_config *config) {
    rs_error err;
    rn_graph *graph;
    rn_plan *plan;
    config->target = info.targets[config->precision];
    assert_ok(rn_model_compile(&graph, config, &err));
    assert_ok(gpu_prepare_by_place(&plan, graph, (gpu_wish){.place = 1, .persistent = true}, &err));
    return plan;
}

static void destroy(rn_plan *plan) {
    rn_graph *graph = (rn_graph *)plan->graph;
    rn_plan_destroy(plan);
    rn_graph_destroy(graph);
}

static bool is_persistent(const rn_plan *plan) {
    return !strcmp(plan->backend->kernel_name(plan, 1), "rn50:persistent");
}

static void every_layer_is_right_on_odd_shapes(void **state) {
    (void)state;
    const rn_model_config configs[] = {
        {.batch = 1, .height = 32, .width = 32, .precision = RN_PRECISION_FP16, .classes = 1},
        {.batch = 1, .height = 97, .width = 213, .precision = RN_PRECISION_BF16, .classes = 37},
        {.batch = 3, .height = 65, .width = 50, .precision = RN_PRECISION_FP16, .host_to_host = true},
        {.batch = 2, .height = 119, .width = 33, .precision = RN_PRECISION_BF16, .net = &rn_nets[3]},
        {.batch = 1, .height = SIZE, .width = SIZE, .precision = RN_PRECISION_FP16},
    };
    for (size_t i = 0; i < RS_COUNT(configs); i++) {
        rs_error err;
        rn_check_report report;
        rn_model_config config = configs[i];
        rn_plan *plan = prepare(&config);
        assert_that(is_persistent(plan), "shape %zu runs layer by layer", i);
        assert_ok(rn_check_plan(&report, plan, &config, SEED, &err));
        const rn_finding *worst = &report.parts[RN_CHECK_NODES].worst[0];
        assert_that(report.passed, "shape %zu: %s is off by %g of %g", i, worst->name, worst->error, worst->tolerance);
        destroy(plan);
    }
}

/* ResNet50 with a few images, and the logits that each gave at first. */
typedef struct {
    rn_plan *plan;
    char *images; /* on the device */
    uint16_t logits[IMAGES][CLASSES];
} subject;

static void infer(uint16_t *logits, const subject *s, int image) {
    rs_error err;
    const rn_backend *backend = s->plan->backend;
    const rn_tensor *tensors = s->plan->graph->tensors, *images = &tensors[s->plan->graph->images];
    size_t bytes = rn_tensor_bytes(images);
    assert_ok(backend->write(s->plan, images->offset, s->images + image * bytes, bytes, &err));
    assert_ok(backend->step(s->plan, &err));
    assert_ok(backend->read(logits, s->plan, tensors[s->plan->graph->logits].offset, sizeof s->logits[0], &err));
}

/* The last two are what a tag could be confused with: negative zeros, and negative NaNs. */
static void draw_image(float *values, int image) {
    rn_seeded_normal(values, VALUES, "images", image, 1);
    for (int i = 0; i < VALUES && image >= IMAGES - 2; i++) values[i] = image == IMAGES - 2 ? -0.0f : -NAN;
}

static int open_subject(void **state) {
    static subject s;
    static float values[VALUES];
    rs_error err;
    rn_state *weights;
    s.plan = prepare(&(rn_model_config){.batch = 1, .height = SIZE, .width = SIZE, .precision = RN_PRECISION_BF16});
    assert_true(is_persistent(s.plan));
    assert_ok(rn_check_start_create(&weights, rn_resnet50, CLASSES, SEED, &err));
    assert_ok(rn_state_upload(s.plan, weights, &err));
    rn_state_destroy(weights);
    const rn_tensor *images = &s.plan->graph->tensors[s.plan->graph->images];
    size_t bytes = rn_tensor_bytes(images);
    assert_ok(s.plan->backend->allocate((void **)&s.images, IMAGES * bytes, "a test", &err));
    for (int i = 0; i < IMAGES; i++) {
        draw_image(values, i);
        assert_ok(rn_plan_write(s.plan, s.plan->graph->images, values, &err));
        assert_ok(s.plan->backend->read(s.images + i * bytes, s.plan, images->offset, bytes, &err));
        infer(s.logits[i], &s, i);
        for (int j = 0; j < i; j++) assert_memory_not_equal(s.logits[i], s.logits[j], sizeof s.logits[i]);
    }
    *state = &s;
    return 0;
}

static int close_subject(void **state) {
    subject *s = *state;
    s->plan->backend->release(s->images);
    destroy(s->plan);
    return 0;
}

/* No image follows itself, so a word that is left from the step before is a wrong one. */
static void expect_same_bits(const subject *s, long count) {
    uint64_t choice = SEED;
    for (long i = 0, image = IMAGES - 1; i < count; i++) {
        uint16_t logits[CLASSES];
        choice = rs_hash_bytes(choice, &i, sizeof i);
        image = (image + 1 + (long)((choice >> 32) % (IMAGES - 1))) % IMAGES;
        infer(logits, s, (int)image);
        assert_that(!memcmp(logits, s->logits[image], sizeof logits), "step %ld is wrong for image %ld", i, image);
    }
}

static void a_nan_reaches_every_logit(void **state) {
    const subject *s = *state;
    float logits[CLASSES];
    rn_to_float(logits, s->logits[IMAGES - 1], RN_BF16, CLASSES);
    for (int i = 0; i < CLASSES; i++) assert_true(isnan(logits[i]));
}

static void changing_inputs_give_no_wrong_bit(void **state) { expect_same_bits(*state, steps); }

/* The neighbour is this program too, so two persistent kernels contend for every SM. It says when it has begun. */
static void another_process_changes_no_bit(void **state) {
    rs_error err;
    rs_process *neighbour;
    rs_process_result result;
    bool ended = false;
    char signal[] = "/tmp/rn50-neighbour-XXXXXX";
    close(mkstemp(signal));
    rs_process_spec spec = {.argv = (const char *[]){"/proc/self/exe", "neighbour", signal, NULL},
                            .output = RS_OUTPUT_TAIL};
    assert_ok(rs_process_start(&neighbour, &spec, &err));
    while (!ended && !access(signal, F_OK)) assert_ok(rs_process_poll(&ended, &result, neighbour, 0.05, &err));
    expect_same_bits(*state, steps / 100 + 1);
    if (!ended) assert_ok(rs_process_poll(&ended, &result, neighbour, 0, &err));
    rs_process_destroy(neighbour);
    assert_that(!ended, "the neighbour ended: %s", result.tail);
}

static int be_neighbour(const char *signal) {
    void *state;
    pid_t parent = getppid();
    open_subject(&state);
    unlink(signal);
    while (getppid() == parent) expect_same_bits(state, 100);
    return close_subject(&state);
}

int main(int argc, char **argv) {
    if (!gpu_open(&info, argv[0]) || !info.targets[RN_PRECISION_BF16]) return EXIT_SKIPPED;
    if (info.sms < 132) return EXIT_SKIPPED; /* the shapes need not fit a part of an H100 */
    if (argc == 3 && !strcmp(argv[1], "neighbour")) return be_neighbour(argv[2]);
    const struct CMUnitTest shapes[] = {cmocka_unit_test(every_layer_is_right_on_odd_shapes)};
    const struct CMUnitTest endurance[] = {
        cmocka_unit_test(a_nan_reaches_every_logit),
        cmocka_unit_test(changing_inputs_give_no_wrong_bit),
        cmocka_unit_test(another_process_changes_no_bit),
    };
    if (argc > 1 && !strcmp(argv[1], "shapes")) return cmocka_run_group_tests(shapes, NULL, NULL);
    if (argc > 1) steps = strtol(argv[1], NULL, 10);
    int failed = argc > 1 ? 0 : cmocka_run_group_tests(shapes, NULL, NULL);
    return failed + cmocka_run_group_tests(endurance, open_subject, close_subject);
}
