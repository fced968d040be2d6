/* The gate's promises, held against seeded simulations through the real judge. It prints the tables of
 * docs/verdict.md when run with --all; without, it plays the cells in which a promise is closest to breaking. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "reporter/judge/simulate.h"

enum { TRIALS = 10000, N_CASES = 10, MAX_PAIRS = 48 };

typedef enum { NORMAL, DRIFT, HEAVY_TAILS, HEAD_STALLS, BASE_STALLS } noise_shape;
static const char *const shape_names[] = {"normal", "drift", "heavy tails", "head stalls", "base stalls"};

typedef struct {
    noise_shape shape;
    double noise;              /* of a pair's log ratio, before drift and stalls */
    double first_speed, speed; /* the true speeds of the first case and of the others */
    double level;              /* how far the machine has drifted */
    bool head_first;
} machine;

static bool play_all;
static char names[N_CASES][4] = {"c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9"}, unit[] = "ms";

/* Heavy tails are Student's t with three degrees of freedom, scaled to a variance of 1. */
static double jitter(const machine *m, rs_random *random) {
    double z = rs_random_normal(random), squares = 0;
    for (int i = 0; m->shape == HEAVY_TAILS && i < 3; i++) squares += pow(rs_random_normal(random), 2);
    return m->noise / M_SQRT2 * (m->shape == HEAVY_TAILS ? z / sqrt(squares) : z);
}

/* Under drift, each process is 0.5% slower than the one before, give or take 0.5%. A stall hits one process in ten,
 * and costs it 30%. The order within pairs is balanced, as the measuring loop has it. */
static void draw(double *base, double *head, int pair, rs_random *random, void *context) {
    machine *m = context;
    if (pair == 0) m->level = 0;
    m->head_first = pair % 2 ? !m->head_first : rs_random_below(random, 2);
    for (int turn = 0; turn < 2; turn++) {
        bool is_head = (turn == 0) == m->head_first;
        if (m->shape == DRIFT) m->level += 0.005 + 0.005 * rs_random_normal(random);
        bool stalled = m->shape == (is_head ? HEAD_STALLS : BASE_STALLS) && rs_random_below(random, 10) == 0;
        for (size_t i = 0; i < N_CASES; i++) {
            double speed = !is_head ? 1 : i == 0 ? m->first_speed : m->speed;
            (is_head ? head : base)[i] = exp(m->level + jitter(m, random)) * (stalled ? 1.3 : 1) / speed;
        }
    }
}

static rs_rates play(machine m, double min_speed, int trials) {
    rs_case cases[N_CASES];
    for (size_t i = 0; i < N_CASES; i++)
        cases[i] = (rs_case){.name = names[i], .unit = unit, .better = RS_BETTER_LOWER};
    rs_simulation simulation = {.rules = {.min_speed = min_speed},
                                .cases = cases,
                                .n_cases = N_CASES,
                                .max_pairs = MAX_PAIRS,
                                .seed = 1,
                                .draw = draw,
                                .context = &m};
    rs_rates rates;
    rs_error err;
    assert_ok(rs_simulate(&rates, &simulation, trials, &err));
    assert_int_equal(rates.verdicts[RS_VERDICT_INVALID], 0);
    return rates;
}

static double percent(int count, int trials) { return 100.0 * count / trials; }

static void play_row(noise_shape shape, double noise) {
    const double margin = RS_DEFAULT_MIN_SPEED;
    rs_rates same = play((machine){.shape = shape, .noise = noise, .first_speed = 1, .speed = 1}, margin, TRIALS);
    rs_rates edge =
        play((machine){.shape = shape, .noise = noise, .first_speed = margin, .speed = margin}, margin, TRIALS);
    rs_rates slow = play((machine){.shape = shape, .noise = noise, .first_speed = 1 / 1.1, .speed = 1}, margin, TRIALS);
    double same_fails = percent(same.verdicts[RS_VERDICT_FAIL], TRIALS),
           same_passes = percent(same.verdicts[RS_VERDICT_PASS], TRIALS);
    double edge_passes = percent(edge.first_case_passed, TRIALS),
           edge_fails = percent(edge.verdicts[RS_VERDICT_FAIL], TRIALS);
    double slow_fails = percent(slow.verdicts[RS_VERDICT_FAIL], TRIALS);
    printf("| %s | %g%% | %.2f%% | %.2f%% | %.1f | %.2f%% | %.2f%% | %.2f%% |\n", shape_names[shape], 100 * noise,
           same_fails, same_passes, same.mean_pairs, edge_passes, edge_fails, slow_fails);
    if (shape >= HEAD_STALLS) return;
    assert_true(same_fails < 1);
    assert_true(edge_passes <= 5);
    assert_true(edge_fails <= 5);
    if (shape != NORMAL || noise > 0.03) return;
    assert_true(same_passes >= 95);
    assert_true(slow_fails >= 95);
}

static void pairs_keep_the_promised_rates(void **state) {
    (void)state;
    static const double noises[] = {0.01, 0.03, 0.08};
    puts("| Noise | Spread | Unchanged: fails | passes | pairs | On the minimum: a case passes | the build fails | One "
         "case takes 10% longer: fails |");
    for (noise_shape shape = NORMAL; shape <= BASE_STALLS; shape++)
        for (size_t i = 0; i < RS_COUNT(noises); i++)
            if (play_all || (shape == NORMAL && noises[i] == 0.03)) play_row(shape, noises[i]);
}

static void add_baseline(rs_comparison *comparison, rs_role role, size_t n_sittings, size_t n_runs) {
    rs_error err;
    rs_result baseline = {.per_process = true};
    for (size_t i = 0; i < N_CASES; i++) {
        rs_case *c;
        assert_ok(rs_result_add_case(&c, &baseline, names[i], unit, &err));
        assert_non_null(c->sitting = calloc(n_sittings * n_runs, sizeof *c->sitting));
        for (size_t k = 0; k < n_sittings * n_runs; k++) {
            assert_ok(rs_case_add_sample(c, 1, &err));
            c->sitting[k] = k / n_runs;
        }
    }
    assert_ok(rs_comparison_add_run(comparison, role, RS_APART, &baseline, &err));
}

/* Each sitting of each case is off by a normal 2%, and each process by a further 1%. */
static void remeasure(rs_result *baseline, rs_random *random) {
    for (rs_case *c = baseline->cases; c < baseline->cases + N_CASES; c++) {
        double day = 0;
        for (size_t k = 0; k < c->n_samples; k++) {
            if (k == 0 || c->sitting[k] != c->sitting[k - 1]) day = 0.02 * rs_random_normal(random);
            c->samples[k] = exp(day + 0.01 * rs_random_normal(random));
        }
    }
}

static double play_apart(size_t n_sittings, size_t n_runs, double slack) {
    rs_comparison comparison;
    rs_random random = {1};
    int verdicts[RS_VERDICT_INVALID + 1] = {0};
    rs_comparison_init(&comparison);
    comparison.rules.unpaired_slack = slack;
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) add_baseline(&comparison, role, n_sittings, n_runs);
    for (int trial = 0; trial < TRIALS; trial++) {
        rs_judgement judgement;
        rs_error err;
        for (rs_role role = RS_BASE; role <= RS_HEAD; role++)
            remeasure(&comparison.sides[role].runs[0].result, &random);
        assert_ok(rs_judge(&judgement, &comparison, &err));
        verdicts[judgement.verdict]++;
        rs_judgement_free(&judgement);
    }
    rs_comparison_free(&comparison);
    assert_int_equal(verdicts[RS_VERDICT_INVALID], 0);
    printf("| %zu | %zu | %g | %.2f%% | %.2f%% |\n", n_sittings, n_runs, slack,
           percent(verdicts[RS_VERDICT_FAIL], TRIALS), percent(verdicts[RS_VERDICT_PASS], TRIALS));
    return percent(verdicts[RS_VERDICT_FAIL], TRIALS);
}

static void another_day_raises_no_alarm(void **state) {
    (void)state;
    puts("| Sittings a side | Runs a sitting | Slack | Unchanged: fails | passes |");
    assert_true(play_apart(1, 1, RS_DEFAULT_UNPAIRED_SLACK) < 1);
    assert_true(play_apart(1, 10, RS_DEFAULT_UNPAIRED_SLACK) < 1);
    assert_true(play_apart(5, 2, RS_DEFAULT_UNPAIRED_SLACK) < 1);
    assert_true(play_apart(1, 10, 0) > 5); /* which is why there is a slack */
}

static void the_advice_holds_when_it_is_followed(void **state) {
    (void)state;
    const int trials = 1000;
    rs_noise_advice advice = rs_noise_advise(0.03, N_CASES, MAX_PAIRS);
    machine m = {.noise = 0.03, .first_speed = 1, .speed = 1};
    assert_true(percent(play(m, advice.min_speed, trials).verdicts[RS_VERDICT_PASS], trials) >= 95);
    assert_true(percent(play(m, advice.min_speed + 0.01, trials).verdicts[RS_VERDICT_PASS], trials) < 95);
    m.first_speed = 1 - advice.detectable_loss;
    assert_true(percent(play(m, advice.min_speed, trials).verdicts[RS_VERDICT_FAIL], trials) >= 94);
}

static void add_pair(rs_comparison *comparison, rs_random *random) {
    rs_error err;
    assert_ok(rs_comparison_add_pair(comparison, NULL, 0, &err));
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) {
        rs_result run = {0};
        rs_case *c;
        assert_ok(rs_result_add_case(&c, &run, "rate", "images/s", &err));
        assert_ok(rs_case_add_sample(c, 500 * exp(0.004 * rs_random_normal(random)), &err));
        assert_ok(rs_comparison_add_run(comparison, role, (int)comparison->n_pairs - 1, &run, &err));
    }
}

static void resampling_tells_false_alarms_from_losses(void **state) {
    (void)state;
    rs_comparison comparison;
    rs_random random = {7};
    rs_rates rates;
    rs_error err;
    rs_comparison_init(&comparison);
    comparison.rules.min_speed = 0.99;
    comparison.max_pairs = MAX_PAIRS;
    while (comparison.n_pairs < 3) add_pair(&comparison, &random);
    assert_refused(rs_noise_resample(&rates, &comparison, 1, 1000, &err), "needs 6 pairs");
    while (comparison.n_pairs < MAX_PAIRS) add_pair(&comparison, &random);
    assert_ok(rs_noise_resample(&rates, &comparison, 1, 1000, &err));
    assert_true(rates.verdicts[RS_VERDICT_PASS] >= 990);
    assert_ok(rs_noise_resample(&rates, &comparison, 0.975, 1000, &err));
    assert_true(rates.verdicts[RS_VERDICT_FAIL] >= 990);
    rs_comparison_free(&comparison);
}

int main(int argc, char **argv) {
    play_all = argc > 1 && strcmp(argv[1], "--all") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_keep_the_promised_rates),
        cmocka_unit_test(another_day_raises_no_alarm),
        cmocka_unit_test(the_advice_holds_when_it_is_followed),
        cmocka_unit_test(resampling_tells_false_alarms_from_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
