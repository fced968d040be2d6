#include "reporter/judge/noise.h"

#include <math.h>

#include "reporter/judge/interval.h"

enum { MIN_PAIRS_TO_DRAW = 6, THRESHOLD_STEPS = 200 };

/* How far, in log speed, the truth must lie from a threshold for a test at `risk` to see that but for the chance
 * `miss`. Adding two of Student's quantiles comes close to the noncentral distribution. */
static double distance_seen(double noise, int pairs, double risk, double miss) {
    double df = fmax(1, pairs - 1);
    return (rs_t_quantile(RS_STUDENTS_SHARE * risk, df) + rs_t_quantile(miss, df)) * noise / sqrt(pairs);
}

rs_noise_advice rs_noise_advise(double noise, size_t n_cases, int max_pairs) {
    rs_risks risks = rs_gate_risks(n_cases, max_pairs);
    double miss = RS_GATE_RISK / (double)(n_cases ? n_cases : 1);
    double steps = floor(THRESHOLD_STEPS * exp(-distance_seen(noise, max_pairs, risks.low, miss)));
    rs_noise_advice advice = {.min_speed =
                                  fmax(ceil(THRESHOLD_STEPS * RS_LEAST_MIN_SPEED), fmin(steps, THRESHOLD_STEPS - 1)) /
                                  THRESHOLD_STEPS};
    do advice.pairs = rs_next_look(advice.pairs, max_pairs);
    while (advice.pairs < max_pairs && distance_seen(noise, advice.pairs, risks.low, miss) > -log(advice.min_speed));
    advice.detectable_loss = 1 - advice.min_speed * exp(-distance_seen(noise, max_pairs, risks.high, RS_GATE_RISK));
    return advice;
}

typedef struct {
    const rs_judged_case **cases;
    size_t n_cases, n_pairs;
    double speed;
} urn;

static rs_figures figures_of(const rs_judged_case *judged, rs_role role, size_t run) {
    return (rs_figures){judged->runs[role][run], judged->means[role][run], NAN};
}

/* A whole pair is drawn, so that cases which are disturbed together stay so. */
static void draw_pair(rs_figures *base, rs_figures *head, int pair, rs_random *random, void *context) {
    (void)pair;
    const urn *u = context;
    size_t drawn = rs_random_below(random, u->n_pairs);
    bool swapped = rs_random_below(random, 2);
    for (size_t i = 0; i < u->n_cases; i++) {
        base[i] = figures_of(u->cases[i], swapped ? RS_HEAD : RS_BASE, drawn);
        head[i] = figures_of(u->cases[i], swapped ? RS_BASE : RS_HEAD, drawn);
    }
    double factor = u->cases[0]->higher_is_better ? u->speed : 1 / u->speed;
    head->median *= factor;
    head->mean *= factor;
}

static rs_status resample(rs_rates *rates, const rs_judgement *judgement, double speed, int trials, rs_error *err) {
    const rs_comparison *comparison = judgement->comparison;
    urn u = {.cases = rs_pool_array(judgement->pool, judgement->n_cases, sizeof(rs_judged_case *)), .speed = speed};
    rs_case *cases = rs_pool_array(judgement->pool, judgement->n_cases, sizeof *cases);
    if (!u.cases || !cases) return rs_fail_memory(err);
    for (const rs_judged_case *judged = judgement->cases; judged < judgement->cases + judgement->n_cases; judged++) {
        const rs_test *test = &judged->tests[RS_VS_BASE];
        if (!test->gated || test->method != RS_PAIRED) continue;
        if (!u.n_cases || (size_t)test->n < u.n_pairs) u.n_pairs = (size_t)test->n;
        const rs_case *head = judged->example[RS_HEAD];
        cases[u.n_cases] = (rs_case){.name = head->name, .unit = head->unit, .better = head->better};
        u.cases[u.n_cases++] = judged;
    }
    if (u.n_pairs < MIN_PAIRS_TO_DRAW)
        return rs_fail(err, RS_INVALID,
                       "resampling needs %d pairs of every gated case, and there are %zu; measure more "
                       "with --min-pairs",
                       MIN_PAIRS_TO_DRAW, u.n_pairs);
    rs_simulation simulation = {.rules = comparison->rules,
                                .cases = cases,
                                .n_cases = u.n_cases,
                                .max_pairs = comparison->max_pairs ? comparison->max_pairs : (int)u.n_pairs,
                                .seed = comparison->seed,
                                .draw = draw_pair,
                                .context = &u};
    return rs_simulate(rates, &simulation, trials, err);
}

rs_status rs_noise_resample(rs_rates *rates, const rs_comparison *comparison, double speed, int trials, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    rs_status status = resample(rates, &judgement, speed, trials, err);
    rs_judgement_free(&judgement);
    return status;
}
