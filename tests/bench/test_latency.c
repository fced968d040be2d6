/* What a result says about step times and about the GPU's health, from given readings. */
#include "bench/health.h"
#include "bench/latency.h"
#include "tests/support/unit.h"

static rs_error err;

static void a_long_run_keeps_few_samples_and_exact_metrics(void **unused) {
    (void)unused;
    enum { STEPS = 1000, KEPT = 10 };
    double ms[STEPS];
    for (int i = 0; i < STEPS; i++) ms[i] = STEPS - i;
    rs_result result = {0};
    rs_case *c;
    assert_ok(rs_result_add_case(&c, &result, "case", "ms", &err));
    assert_ok(rn_latency_record(c, ms, STEPS, KEPT, &err));
    assert_int_equal(c->n_samples, KEPT);
    for (int i = 0; i < KEPT; i++) assert_float_equal(c->samples[i], STEPS - 100 * i, 0);
    json_t *wanted = json_pack("{sf si si si si sf si}", "p50_ms", 500.5, "p90_ms", 900, "p99_ms", 990, "min_ms", 1,
                               "max_ms", STEPS, "mean_ms", 500.5, "steps", STEPS);
    assert_true(json_equal(c->metrics, wanted));
    json_decref(wanted);
    rs_result_free(&result);
}

static void throttling_and_neighbours_are_not_forgotten(void **unused) {
    (void)unused;
    json_t *readings = json_pack("[{si} {si ss} {si si} {si}]", "sm_mhz", 1980, "sm_mhz", 900, "throttled", "heat",
                                 "sm_mhz", 1900, "other_processes", 1, "sm_mhz", 1980);
    json_t *health = NULL, *wanted = json_pack("{si ss si}", "sm_mhz", 900, "throttled", "heat", "other_processes", 1);
    for (size_t i = 0; i < json_array_size(readings); i++)
        assert_ok(rn_health_merge(&health, json_array_get(readings, i), &err));
    assert_true(json_equal(health, wanted));
    json_decref(readings);
    json_decref(health);
    json_decref(wanted);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_run_keeps_few_samples_and_exact_metrics),
                                       cmocka_unit_test(throttling_and_neighbours_are_not_forgotten)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
