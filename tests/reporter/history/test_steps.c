#include "tests/support/unit.h"

#include "base/random.h"
#include "reporter/history/steps.h"

enum { MAX_POINTS = 5000 };
#define MIN_STEP 0.02

static double values[MAX_POINTS];

static void fill(rs_random *random, size_t count, double noise) {
    for (size_t i = 0; i < count; i++) values[i] = 7 * exp(noise * rs_random_normal(random));
}

static void scale(size_t first, size_t end, double factor) {
    for (size_t i = first; i < end; i++) values[i] *= factor;
}

static rs_steps find(size_t count) {
    rs_error err;
    rs_steps steps;
    assert_ok(rs_steps_find(&steps, values, count, MIN_STEP, &err));
    return steps;
}

static void noise_is_seldom_marked(void **state) {
    (void)state;
    rs_random random = {1};
    int marked = 0;
    for (int round = 0; round < 500; round++) {
        fill(&random, 100, 0.03);
        rs_steps steps = find(100);
        marked += steps.count > 0;
        free(steps.items);
    }
    print_message("%d of 500 series without a step were marked\n", marked);
    assert_in_range(marked, 0, 10);
}

static void a_step_is_placed_at_its_commit(void **state) {
    (void)state;
    rs_random random = {2};
    int exact = 0;
    for (int round = 0; round < 500; round++) {
        size_t at = 5 + rs_random_below(&random, 90);
        fill(&random, 100, 0.01);
        scale(at, 100, 1.05);
        rs_steps steps = find(100);
        exact += steps.count == 1 && steps.items->at == at;
        free(steps.items);
    }
    print_message("%d of 500 steps were placed exactly\n", exact);
    assert_in_range(exact, 475, 500);
}

static void a_short_loss_shows_in_a_long_series_and_a_spike_does_not(void **state) {
    (void)state;
    fill(&(rs_random){3}, MAX_POINTS, 0.01);
    scale(1000, 1001, 3);
    scale(2000, MAX_POINTS, 1.01);
    scale(3000, 3004, 1.1);
    scale(MAX_POINTS - 1, MAX_POINTS, 1.2);
    rs_steps steps = find(MAX_POINTS);
    assert_int_equal(steps.count, 3);
    assert_true(steps.items[0].at == 3000 && steps.items[1].at == 3004 && !steps.items[1].tentative);
    assert_true(steps.items[2].at == MAX_POINTS - 1 && steps.items[2].tentative);
    free(steps.items);
}

static void very_short_series_work(void **state) {
    (void)state;
    values[0] = 200;
    values[1] = 100;
    rs_steps one = find(1), two = find(2);
    assert_true(one.count == 0 && one.first == 200 && one.last == 200);
    assert_true(two.count == 1 && two.items->before == 200 && two.items->after == 100);
    free(one.items);
    free(two.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_is_seldom_marked),
        cmocka_unit_test(a_step_is_placed_at_its_commit),
        cmocka_unit_test(a_short_loss_shows_in_a_long_series_and_a_spike_does_not),
        cmocka_unit_test(very_short_series_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
