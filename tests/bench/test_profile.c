#include "bench/parts.h"
#include "bench/profile.h"
#include "tests/support/unit.h"

static rs_error err;
static rn_profile profile;
static rn_node nodes[4];
static rn_nodes step = {.nodes = nodes};

static void lay_out(int count, const rn_stream *streams) {
    rn_profile_free(&profile);
    step.count = count;
    for (int i = 0; i < count; i++) step.nodes[i] = (rn_node){.stream = streams[i]};
}

static void assert_node(int node, double own_us, double share_us) {
    assert_float_equal(profile.nodes[node].own_us, own_us, 1e-4);
    assert_float_equal(profile.nodes[node].share_us, share_us, 1e-4);
}

static void overlapping_streams_split_their_time(void **unused) {
    (void)unused;
    lay_out(3, (rn_stream[]){RN_STREAM_MAIN, RN_STREAM_WGRAD_A, RN_STREAM_MAIN});
    rn_span spans[] = {{0, 10}, {4, 16}, {20, 30}};
    assert_ok(rn_profile_from_spans(&profile, &step, spans, 1, 0.030, &err));
    assert_node(0, 10, 4 + 3);
    assert_node(1, 12, 3 + 6);
    assert_node(2, 10, 10);
    assert_float_equal(profile.idle_us, 4, 1e-4);
}

static void a_dependent_launch_counts_from_what_it_waits_for(void **unused) {
    (void)unused;
    lay_out(4, (rn_stream[]){RN_STREAM_MAIN, RN_STREAM_MAIN, RN_STREAM_BRANCH, RN_STREAM_MAIN});
    step.nodes[3].after[RN_STREAM_BRANCH] = 1 + 2;
    rn_span spans[] = {{0, 10}, {1, 14}, {14, 17}, {11, 20}};
    assert_ok(rn_profile_from_spans(&profile, &step, spans, 1, 0.020, &err));
    assert_node(1, 4, 4);
    assert_node(3, 3, 3);
}

static void shares_sum_to_the_untraced_step_despite_a_stall(void **unused) {
    (void)unused;
    lay_out(2, (rn_stream[]){RN_STREAM_MAIN, RN_STREAM_MAIN});
    rn_span spans[] = {{0, 900}, {900, 930}, {0, 10}, {10, 40}, {0, 10}, {10, 40}};
    assert_ok(rn_profile_from_spans(&profile, &step, spans, 3, 0.020, &err));
    assert_node(0, 10, 5);
    assert_node(1, 30, 15);
    assert_float_equal(profile.traced_us, 40, 1e-4);
    assert_float_equal(profile.nodes[1].span.end_us, 40, 1e-4);
}

static void an_empty_trace_is_an_error(void **unused) {
    (void)unused;
    lay_out(1, (rn_stream[]){RN_STREAM_MAIN});
    assert_refused(rn_profile_from_spans(&profile, &step, (rn_span[]){{0, 0}}, 1, 1, &err), "saw no kernel");
}

static void assert_distinct_parts(const rn_nodes *list) {
    for (int i = 0; i < list->count; i++) {
        rn_part a = rn_part_of(&list->nodes[i]);
        for (int j = 0; j < i; j++) {
            rn_part b = rn_part_of(&list->nodes[j]);
            assert_that(strcmp(a.name, b.name) != 0 || strcmp(a.phase, b.phase) != 0, "%s %s twice", a.name, a.phase);
        }
    }
}

static void every_node_is_a_part_of_its_own(void **unused) {
    (void)unused;
    for (int variant = 0; variant < 4; variant++) {
        rn_model_config config = {.train = variant & 1,
                                  .no_fusion = variant & 2,
                                  .batch = 2,
                                  .height = 32,
                                  .width = 32,
                                  .precision = RN_PRECISION_FP16,
                                  .sharing.world = 1 + (variant & 1)};
        rn_graph *graph;
        assert_ok(rn_model_compile(&graph, &config, &err));
        assert_distinct_parts(&graph->step);
        rn_graph_destroy(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(overlapping_streams_split_their_time),
                                       cmocka_unit_test(a_dependent_launch_counts_from_what_it_waits_for),
                                       cmocka_unit_test(shares_sum_to_the_untraced_step_despite_a_stall),
                                       cmocka_unit_test(an_empty_trace_is_an_error),
                                       cmocka_unit_test(every_node_is_a_part_of_its_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
