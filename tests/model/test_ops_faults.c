/* The op test can fail: faults that kernels really have are put into the CPU back end's results. */
#include <math.h>

#include "model/host.h"
#include "tests/model/support/op_test.h"
#include "tests/support/unit.h"

typedef void fault(const rn_host_node *host);

static fault *current;
static rn_backend broken;

static rs_status run_node(rn_plan *plan, const rn_node *node, rs_error *err) {
    size_t bytes = plan->graph->arena_bytes;
    void *arena = malloc(bytes);
    assert_that(arena, "out of memory");
    rn_host_node host;
    rn_host_node_init(&host, plan->graph, node, arena);
    rs_status status;
    RS_CHECK(rn_cpu_backend.run_node(plan, node, err));
    RS_CHECK(rn_cpu_backend.read(arena, plan, 0, bytes, err));
    current(&host);
    RS_CHECK(rn_cpu_backend.write(plan, 0, arena, bytes, err));
done:
    free(arena);
    return status;
}

static rs_status prepare(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err) {
    RS_TRY(rn_cpu_backend.prepare(out, graph, options, err));
    (*out)->backend = &broken;
    return RS_OK;
}

static void nothing(const rn_host_node *host) { (void)host; }
static void leaves_the_last_value(const rn_host_node *host) { host->out.y.values[host->out.y.count - 1] = NAN; }
static void writes_past_the_end(const rn_host_node *host) { host->out.y.values[host->out.y.count] = 0; }
static void changes_an_input(const rn_host_node *host) { host->in.x.values[0] += 1; }
static void flips_a_mask_bit(const rn_host_node *host) { host->out.mask.bytes[1] ^= 4; }
static void moves_a_weight_a_little(const rn_host_node *host) { host->out.w.values[5] *= 1 + 0x1p-18f; }

static void rounds_to_tf32(const rn_host_node *host) {
    for (size_t i = 0; i < host->out.y.count; i++) host->out.y.labels[i] &= ~0x1fff;
}

static void each_fault_is_one_failure(void **state) {
    (void)state;
    static const op_row conv = {RN_CONV, {2, 5, 7, 64}, 0, 16, 3, 1, 1};
    static const op_row norm = {RN_BN, .x = {2, 5, 7, 16}, WITH_RELU | WITH_MASK};
    static const op_row pool = {RN_MAX_POOL, .x = {2, 5, 7, 16}, WITH_MASK};
    static const op_row sgd = {RN_SGD, .x = {1, 1, 1, 128}};
    static const struct {
        fault *fault;
        const op_row *row;
    } cases[] = {{nothing, &conv},          {leaves_the_last_value, &conv}, {writes_past_the_end, &conv},
                 {changes_an_input, &conv}, {rounds_to_tf32, &conv},        {flips_a_mask_bit, &norm},
                 {flips_a_mask_bit, &pool}, {moves_a_weight_a_little, &sgd}};
    broken = rn_cpu_backend;
    broken.prepare = prepare;
    broken.run_node = run_node;
    for (size_t i = 0; i < RS_COUNT(cases); i++) {
        op_test test = {.backend = &broken, .skip_library = true, .quiet = true};
        current = cases[i].fault;
        op_test_row(&test, cases[i].row, RN_PRECISION_FP32);
        assert_that(test.failures == (current != nothing), "case %zu: %d failures", i, test.failures);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_fault_is_one_failure)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
