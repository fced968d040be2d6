/* The gate's promises, held against seeded simulations through the real judge. It prints the tables of
 * docs/verdict.md when run with --all; without, it plays fewer trials of the rows in which a promise is closest to
 * breaking. */
#include "tests/support/unit.h"

#include <stdio.h>

#include "reporter/judge/noise.h"

enum { ALL_TRIALS = 20000, QUICK_TRIALS = 1000, N_CASES = 10, MAX_PAIRS = 48 };

typedef enum { NORMAL, DRIFT, HEAVY_TAILS } noise_shape;

typedef struct {
    const char *name;
    noise_shape shape;
    double noise;     /* of a pair's log ratio, before drift and stalls */
    double stalls[2]; /* for base and head, the share of processes that take 1.5 to 3 times as long */
    double doubles;   /* the share of the head's processes that take twice as long */
    double spikes;    /* the share of processes in which a few slow steps add up to 30% to a case's mean */
    bool has_means;
    int max_pairs;     /* 0: the default */
    double losses[2];  /* how much longer the head's first case and its others take */
    double slow_steps; /* how much longer the mean step alone takes in the head's first case */
    double level;      /* how far the machine has drifted */
    bool head_first;
} machine;

static bool play_all;
static int n_trials = QUICK_TRIALS;
static char names[N_CASES][4] = {"c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9"}, unit[] = "ms";

/* Heavy tails are Student's t with three degrees of freedom, scaled to a variance of 1. */
static double jitter(const machine *m, rs_random *random) {
    double z = rs_random_normal(random), squares = 0;
    for (int i = 0; m->shape == HEAVY_TAILS && i < 3; i++) squares += pow(rs_random_normal(random), 2);
    return m->noise / M_SQRT2 * (m->shape == HEAVY_TAILS ? z / sqrt(squares) : z);
}

static void draw_process(rs_figures *cases, machine *m, bool is_head, rs_random *random) {
    /* Under drift, each process is 0.5% slower than the one before, give or take 0.5%. */
    if (m->shape == DRIFT) m->level += 0.005 + 0.005 * rs_random_normal(random);
    double stall = rs_random_uniform(random) < m->stalls[is_head] ? 1.5 + 1.5 * rs_random_uniform(random) : 1;
    if (is_head && rs_random_uniform(random) < m->doubles) stall *= 2;
    for (size_t i = 0; i < N_CASES; i++) {
        double median = exp(m->level + jitter(m, random)) * stall * (is_head ? 1 + m->losses[i > 0] : 1);
        cases[i] = (rs_figures){median, NAN, NAN};
        if (!m->has_means) continue;
        double spike = rs_random_uniform(random) < m->spikes ? 0.3 * rs_random_uniform(random) : 0;
        cases[i].mean = median * (1 + 0.01 * rs_random_uniform(random) + spike + (is_head && !i ? m->slow_steps : 0));
    }
}

/* The order within pairs is balanced, as the measuring loop has it. */
static void draw(rs_figures *base, rs_figures *head, int pair, rs_random *random, void *context) {
    machine *m = context;
    if (pair == 0) m->level = 0;
    m->head_first = pair % 2 ? !m->head_first : rs_random_below(random, 2);
    draw_process(m->head_first ? head : base, m, m->head_first, random);
    draw_process(m->head_first ? base : head, m, !m->head_first, random);
}

static rs_rates play(machine m, double min_speed, int trials) {
    rs_case cases[N_CASES];
    for (size_t i = 0; i < N_CASES; i++)
        cases[i] = (rs_case){.name = names[i], .unit = unit, .better = RS_BETTER_LOWER};
    rs_simulation simulation = {.rules = {.min_speed = min_speed},
                                .cases = cases,
                                .n_cases = N_CASES,
                                .max_pairs = m.max_pairs ? m.max_pairs : MAX_PAIRS,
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

static double blocked(rs_rates rates) { return percent(rates.verdicts[RS_VERDICT_FAIL] + rates.leaned, rates.trials); }
static double passed(rs_rates rates) { return percent(rates.verdicts[RS_VERDICT_PASS], rates.trials); }

static rs_rates play_with_loss(machine m, double first, double others) {
    m.losses[0] = first;
    m.losses[1] = others;
    return play(m, RS_DEFAULT_MIN_SPEED, n_trials);
}

/* In percent. A promise that is left out is 0. */
typedef struct {
    machine machine;
    double most_blocked, least_passed, least_caught;
    bool quick;
} promise;

static const promise promises[] = {
    {{"none", .noise = 0.01}, .most_blocked = 0.05, 99.5, 99.9},
    {{"none", .noise = 0.03}, .most_blocked = 0.05, 99.5, 99.9, .quick = true},
    {{"none", .noise = 0.08}, .most_blocked = 0.25, .least_caught = 99},
    {{"stalls on both sides", .noise = 0.01, .stalls = {0.1, 0.1}}, .most_blocked = 0.1, 99, 99.5, .quick = true},
    {{"stalls on the base", .noise = 0.01, .stalls = {0.1}}, .most_blocked = 0.1, 99, 99.5, .quick = true},
    {{"stalls on both sides", .noise = 0.03, .stalls = {0.1, 0.1}}, .most_blocked = 0.1, 55, 99},
    {{"slow steps", .noise = 0.01, .has_means = true, .spikes = 0.1}, .most_blocked = 0.05, 99.5, 99.9},
    {{"slow steps", .noise = 0.03, .has_means = true, .spikes = 0.1}, .most_blocked = 0.05, 99.5, 99.9},
    {{"drift", DRIFT, .noise = 0.03}, .most_blocked = 0.05, 99.5, 99.9},
    {{"heavy tails", HEAVY_TAILS, .noise = 0.03}, .most_blocked = 0.05, 99.5, 99.9},
    {{"heavy tails", HEAVY_TAILS, .noise = 0.08}, .most_blocked = 0.25, .least_caught = 99},
    {{"none, 6 pairs at most", .noise = 0.03, .max_pairs = 6}, .most_blocked = 1},
    {{"none, 6 pairs at most", .noise = 0.08, .max_pairs = 6}, .most_blocked = 2},
};

static void pairs_keep_the_promised_rates(void **state) {
    (void)state;
    bool kept = true;
    puts("| Disturbance | Spread | Unchanged: blocked | passes | pairs a case | One case takes 10% longer: blocked |");
    for (const promise *p = promises; p < promises + RS_COUNT(promises); p++) {
        if (!play_all && !p->quick) continue;
        rs_rates same = play_with_loss(p->machine, 0, 0), slow = play_with_loss(p->machine, 0.1, 0);
        printf("| %s | %g%% | %.2f%% | %.2f%% | %.1f | %.2f%% |\n", p->machine.name, 100 * p->machine.noise,
               blocked(same), passed(same), same.mean_pairs, blocked(slow));
        kept &= blocked(same) <= p->most_blocked && passed(same) >= p->least_passed && blocked(slow) >= p->least_caught;
    }
    assert_true(kept);
}

static void a_build_on_its_minimum_seldom_passes_or_fails(void **state) {
    (void)state;
    const double on_the_minimum = 1 / RS_DEFAULT_MIN_SPEED - 1;
    rs_rates edge = play_with_loss((machine){.noise = 0.03}, on_the_minimum, on_the_minimum);
    printf("On the minimum: a given case passes %.2f%%, the build fails %.2f%% and is blocked %.2f%%\n",
           percent(edge.first_case_passed, n_trials), percent(edge.verdicts[RS_VERDICT_FAIL], n_trials), blocked(edge));
    assert_true(percent(edge.first_case_passed, n_trials) <= 5);
    assert_true(percent(edge.verdicts[RS_VERDICT_FAIL], n_trials) <= 5);
}

static void stalls_and_slow_steps_that_the_head_brings_are_a_loss(void **state) {
    (void)state;
    const struct {
        machine machine;
        double least_blocked;
    } losses[] = {
        {{"one process in three takes twice as long", .noise = 0.01, .doubles = 1.0 / 3}, 80},
        {{"slow steps add 10% to one case's mean", .noise = 0.03, .has_means = true, .spikes = 0.1, .slow_steps = 0.1},
         99},
        {{"one process in three takes twice as long", .noise = 0.03, .doubles = 1.0 / 3}, 80},
        {{"one process in ten stalls", .noise = 0.01, .stalls = {0, 0.1}}, 0},
    };
    puts("| On the head alone | Spread | Blocked | Passes |");
    for (size_t i = 0; i < (play_all ? RS_COUNT(losses) : 2); i++) {
        const machine *m = &losses[i].machine;
        rs_rates rates = play_with_loss(*m, 0, 0);
        printf("| %s | %g%% | %.2f%% | %.2f%% |\n", m->name, 100 * m->noise, blocked(rates), passed(rates));
        assert_true(blocked(rates) >= losses[i].least_blocked);
    }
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

/* Two baselines. Each sitting of each case is off by a normal `day`, and each process by a further 1%. */
typedef struct {
    size_t sittings[2], runs;
    double day, stalls;
    bool own_slack; /* the user has set the slack, to its default of 0.07 */
} apart;

static void remeasure(rs_result *baseline, const apart *a, double first_loss, rs_random *random) {
    for (rs_case *c = baseline->cases; c < baseline->cases + N_CASES; c++) {
        double day = 0, level = c == baseline->cases ? 1 + first_loss : 1;
        for (size_t k = 0; k < c->n_samples; k++) {
            if (k == 0 || c->sitting[k] != c->sitting[k - 1]) day = a->day * rs_random_normal(random);
            double stall = rs_random_uniform(random) < a->stalls ? 1.5 + 1.5 * rs_random_uniform(random) : 1;
            c->samples[k] = level * stall * exp(day + 0.01 * rs_random_normal(random));
        }
    }
}

static rs_rates play_apart(const apart *a, double first_loss) {
    rs_comparison comparison;
    rs_random random = {1};
    rs_rates rates = {0};
    rs_comparison_init(&comparison);
    comparison.rules.own_slack = a->own_slack;
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++) add_baseline(&comparison, role, a->sittings[role], a->runs);
    for (; rates.trials < n_trials; rates.trials++) {
        rs_judgement judgement;
        rs_error err;
        for (rs_role role = RS_BASE; role <= RS_HEAD; role++)
            remeasure(&comparison.sides[role].runs[0].result, a, role == RS_HEAD ? first_loss : 0, &random);
        assert_ok(rs_judge(&judgement, &comparison, &err));
        rates.verdicts[judgement.verdict]++;
        rates.leaned += judgement.leans;
        rs_judgement_free(&judgement);
    }
    rs_comparison_free(&comparison);
    assert_int_equal(rates.verdicts[RS_VERDICT_INVALID], 0);
    return rates;
}

static void another_day_fails_nothing_and_hides_little(void **state) {
    (void)state;
    const struct {
        apart apart;
        double most_blocked, least_caught;
    } rows[] = {
        {{{1, 1}, 10, .day = 0.005}, 1, 99},
        {{{1, 1}, 10, .day = 0.005, .stalls = 0.1}, 1, 80},
        {{{1, 1}, 1, .day = 0.02}, 90, 95},
        {{{1, 1}, 10, .day = 0.02}, 90, 95},
        {{{5, 1}, 10, .day = 0.02}, 6, 50},
        {{{5, 5}, 10, .day = 0.02}, 6, 99},
        {{{1, 1}, 10, .day = 0.02, .own_slack = true}, 1, 30},
    };
    puts(
        "| Days differ by | Stalls | Sittings, base and head | Runs a sitting | Slack set to 0.07 | Unchanged: fails | "
        "blocked | "
        "One case takes 10% longer: blocked |");
    for (size_t i = 0; i < RS_COUNT(rows); i++) {
        const apart *a = &rows[i].apart;
        rs_rates same = play_apart(a, 0), slow = play_apart(a, 0.1);
        double fails = percent(same.verdicts[RS_VERDICT_FAIL], n_trials);
        printf("| %g%% | %g%% | %zu and %zu | %zu | %s | %.2f%% | %.2f%% | %.2f%% |\n", 100 * a->day, 100 * a->stalls,
               a->sittings[RS_BASE], a->sittings[RS_HEAD], a->runs, a->own_slack ? "yes" : "no", fails, blocked(same),
               blocked(slow));
        assert_true(fails < 1 && blocked(same) <= rows[i].most_blocked && blocked(slow) >= rows[i].least_caught);
    }
}

static void the_advice_holds_when_it_is_followed(void **state) {
    (void)state;
    const int trials = 1000;
    rs_noise_advice advice = rs_noise_advise(0.03, N_CASES, MAX_PAIRS);
    machine m = {.noise = 0.03};
    assert_true(percent(play(m, advice.min_speed, trials).verdicts[RS_VERDICT_PASS], trials) >= 95);
    assert_true(percent(play(m, advice.min_speed + 0.01, trials).verdicts[RS_VERDICT_PASS], trials) < 95);
    m.losses[0] = 1 / (1 - advice.detectable_loss) - 1;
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
    if (play_all) n_trials = ALL_TRIALS;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_keep_the_promised_rates),
        cmocka_unit_test(a_build_on_its_minimum_seldom_passes_or_fails),
        cmocka_unit_test(stalls_and_slow_steps_that_the_head_brings_are_a_loss),
        cmocka_unit_test(another_day_fails_nothing_and_hides_little),
        cmocka_unit_test(the_advice_holds_when_it_is_followed),
        cmocka_unit_test(resampling_tells_false_alarms_from_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
