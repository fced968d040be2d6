#include "tests/support/unit.h"

#include <math.h>

#include "reporter/judge/interval.h"

static void quantiles_match_the_printed_table(void **state) {
    (void)state;
    /* Upper critical values of Student's t, which statistical tables give to three decimals. */
    static const double tails[] = {0.1, 0.05, 0.025, 0.01, 0.005, 0.001};
    static const struct {
        double df, t[6];
    } rows[] = {
        {1, {3.078, 6.314, 12.706, 31.821, 63.657, 318.309}},   {2, {1.886, 2.920, 4.303, 6.965, 9.925, 22.327}},
        {5, {1.476, 2.015, 2.571, 3.365, 4.032, 5.893}},        {11, {1.363, 1.796, 2.201, 2.718, 3.106, 4.025}},
        {23, {1.319, 1.714, 2.069, 2.500, 2.807, 3.485}},       {100, {1.290, 1.660, 1.984, 2.364, 2.626, 3.174}},
        {INFINITY, {1.282, 1.645, 1.960, 2.326, 2.576, 3.090}},
    };
    for (size_t r = 0; r < RS_COUNT(rows); r++) {
        for (size_t c = 0; c < RS_COUNT(tails); c++) {
            double t = rs_t_quantile(tails[c], rows[r].df);
            assert_that(fabs(t - rows[r].t[c]) <= 0.0005, "df %g, tail %g: %.5f", rows[r].df, tails[c], t);
        }
    }
}

static void tails_match_the_closed_forms(void **state) {
    (void)state;
    for (int quarter = -40; quarter <= 400; quarter++) {
        double t = quarter / 4.0, one = 0.5 - atan(t) / M_PI, two = 0.5 - t / (2 * sqrt(2 + t * t));
        assert_that(fabs(rs_t_tail(t, 1) / one - 1) < 1e-10, "df 1, t %g", t);
        assert_that(fabs(rs_t_tail(t, 2) / two - 1) < 1e-10, "df 2, t %g", t);
    }
}

static void quantiles_invert_far_tails_and_fractional_degrees(void **state) {
    (void)state;
    static const double dfs[] = {1, 1.37, 2.5, 47, 1e3, 1e6, INFINITY}, tails[] = {0.49, 0.0125, 1e-4, 1e-7, 1e-9};
    for (size_t d = 0; d < RS_COUNT(dfs); d++) {
        for (size_t i = 0; i < RS_COUNT(tails); i++) {
            double back = rs_t_tail(rs_t_quantile(tails[i], dfs[d]), dfs[d]);
            assert_that(fabs(back / tails[i] - 1) < 1e-6, "df %g, tail %g: %g", dfs[d], tails[i], back);
        }
    }
}

static void welch_matches_a_worked_example(void **state) {
    (void)state;
    /* Variances 1 over 3 values and 10 over 5: the squared error is 1/3 + 2, on (7/3)^2 / (1/18 + 1) degrees. */
    rs_moments a = {0}, b = {0};
    for (int i = 1; i <= 3; i++) rs_moments_add(&a, i);
    for (int i = 1; i <= 5; i++) rs_moments_add(&b, 2 * i);
    rs_estimate estimate = rs_estimate_difference(rs_estimate_mean(&a), rs_estimate_mean(&b));
    assert_true(fabs(estimate.mean + 4) < 1e-12);
    assert_true(fabs(estimate.error - sqrt(7.0 / 3)) < 1e-12);
    assert_true(fabs(estimate.df - 98.0 / 19) < 1e-12);
}

static void the_trimmed_mean_matches_a_worked_example(void **state) {
    (void)state;
    /* Winsorised, the values are 2, 2, 4, 9 and 9, whose squares about their mean add up to 50.8. */
    rs_estimate estimate = rs_estimate_trimmed((const double[]){1, 2, 4, 9, 100}, 5);
    assert_true(fabs(estimate.mean - 5) < 1e-12 && estimate.df == 2);
    assert_true(fabs(estimate.error - sqrt(50.8 / 6)) < 1e-12);
}

static void the_sign_test_matches_the_binomial_table(void **state) {
    (void)state;
    /* The usual 95% intervals for a median start at the 1st of 6, the 3rd of 12, the 6th of 20 and the 40th of 100. */
    static const int rows[][2] = {{5, -1}, {6, 0}, {12, 2}, {20, 5}, {100, 39}, {10000, 4901}};
    for (size_t i = 0; i < RS_COUNT(rows); i++) assert_int_equal(rs_sign_test_rank(rows[i][0], 0.025), rows[i][1]);
}

static void looks_double_and_end_at_the_maximum(void **state) {
    (void)state;
    static const int rows[][3] = {{0, 48, 6},  {5, 48, 6}, {6, 48, 12},  {13, 48, 24},   {24, 48, 48},
                                  {48, 48, 0}, {0, 4, 4},  {12, 20, 20}, {96, 100, 100}, {0, 0, 0}};
    for (size_t i = 0; i < RS_COUNT(rows); i++) assert_int_equal(rs_next_look(rows[i][0], rows[i][1]), rows[i][2]);
    rs_risks risks = rs_gate_risks(10, 48);
    assert_true(fabs(risks.low - 0.05 / 4) < 1e-15 && fabs(risks.high - 0.05 / 40) < 1e-15);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_match_the_printed_table),
        cmocka_unit_test(tails_match_the_closed_forms),
        cmocka_unit_test(quantiles_invert_far_tails_and_fractional_degrees),
        cmocka_unit_test(welch_matches_a_worked_example),
        cmocka_unit_test(the_trimmed_mean_matches_a_worked_example),
        cmocka_unit_test(the_sign_test_matches_the_binomial_table),
        cmocka_unit_test(looks_double_and_end_at_the_maximum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
