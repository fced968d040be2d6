#include "reporter/judge/limits.h"

#include <math.h>

#include "base/array.h"
#include "reporter/judge/estimate.h"

/* The share of a test's risk of a false alarm that its mean steps take, on top of it. */
static const double mean_steps_share = 0.1;

/* The median over the runs that report it, or NAN. */
static double memory_of(rs_pool *pool, const rs_series *series) {
    double *sizes = rs_pool_array(pool, series->count, sizeof *sizes);
    size_t count = 0;
    for (size_t i = 0; sizes && i < series->count; i++)
        if (!isnan(series->points[i].memory_bytes)) sizes[count++] = series->points[i].memory_bytes;
    return rs_median(sizes, count);
}

static rs_standing exemption(const rs_evidence *evidence, bool unlike_hardware) {
    if (evidence->judged->standing == RS_CASE_CANNOT_RUN) return RS_CASE_CANNOT_RUN;
    if (unlike_hardware) return RS_CASE_UNLIKE_HARDWARE;
    if (evidence->judged->shared_gpu) return RS_CASE_SHARED_GPU;
    return evidence->limits.report_only ? RS_CASE_REPORT_ONLY : RS_CASE_GATED;
}

static bool is_new(const rs_comparison *comparison, const rs_judged_case *judged) {
    rs_role older = rs_comparison_older_side(comparison);
    return comparison->sides[older].n_runs && !judged->example[older];
}

static void find_figures(rs_judgement *judgement, rs_evidence *evidence) {
    rs_judged_case *judged = evidence->judged;
    rs_test *time = &judged->tests[RS_MAX_MS], *memory = &judged->tests[RS_MEMORY];
    for (rs_test_kind kind = RS_VS_BASE; kind <= RS_VS_ANCHOR; kind++)
        judged->tests[kind].measured = evidence->series[rs_test_side(kind)].count > 0;
    time->measured = !isnan(time->limit) && !isnan(rs_unit_factor(judged->unit, "ms"));
    memory->head = memory_of(judgement->pool, &evidence->series[RS_HEAD]);
    memory->other = memory_of(judgement->pool, &evidence->series[RS_BASE]);
    memory->measured = !isnan(memory->head) && !isnan(memory->other);
}

/* A limit that cannot be applied must not pass in silence. */
static void report_idle_limits(rs_judgement *judgement, rs_judged_case *judged) {
    const rs_comparison *comparison = judgement->comparison;
    const rs_test *tests = judged->tests;
    if (!isnan(tests[RS_VS_REFERENCE].limit) && !tests[RS_VS_REFERENCE].measured &&
        comparison->sides[RS_REFERENCE].n_runs && !is_new(comparison, judged))
        rs_case_reject(judged, "min_vs_reference applies to it, but the reference lacks this case");
    if (!isnan(tests[RS_MAX_MS].limit) && !tests[RS_MAX_MS].measured)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool,
                                                    "max_ms does not apply to cases in \"%s\", "
                                                    "which is no time",
                                                    judged->unit));
    const rs_test *memory = &tests[RS_MEMORY];
    if (isnan(memory->limit) || memory->measured || is_new(comparison, judged)) return;
    if (!isnan(memory->other))
        rs_case_reject_acceptably(judged, "max_memory_growth applies to it, but the head no longer reports its memory");
    else
        rs_judgement_warn(judgement, "max_memory_growth applies only where base and head both report memory_bytes");
}

size_t rs_plan_tests(rs_judgement *judgement, rs_evidence *evidence, bool unlike_hardware) {
    rs_judged_case *judged = evidence->judged;
    const rs_limits *set = &evidence->limits;
    const double limits[] = {set->min_speed, set->min_vs_reference, set->min_vs_anchor, set->max_ms,
                             set->max_memory_growth};
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++)
        judged->tests[kind] = (rs_test){.method = RS_SINGLE_RUN,
                                        .limit = limits[kind],
                                        .value = NAN,
                                        .low = NAN,
                                        .high = NAN,
                                        .head = NAN,
                                        .other = NAN,
                                        .noise = NAN};
    judged->standing = exemption(evidence, unlike_hardware);
    if (!judged->problem && judged->standing != RS_CASE_CANNOT_RUN) find_figures(judgement, evidence);
    if (!judged->problem && judged->standing == RS_CASE_GATED) report_idle_limits(judgement, judged);
    size_t n_gated = 0;
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++) {
        rs_test *test = &judged->tests[kind];
        test->measured &= !judged->problem;
        test->gated = test->measured && judged->standing == RS_CASE_GATED && !isnan(test->limit);
        n_gated += test->gated;
    }
    if (!n_gated && judged->standing == RS_CASE_GATED) judged->standing = RS_CASE_NO_LIMIT;
    if (!n_gated && is_new(judgement->comparison, judged)) judged->standing = RS_CASE_NEW;
    return n_gated - judged->tests[RS_MEMORY].gated;
}

/* `test` comes as it was planned. Returns false if a side lacks the figure. */
static bool test_figure(rs_test *test, const rs_judgement *judgement, const rs_evidence *evidence, rs_test_kind kind,
                        rs_step_figure figure, rs_risks risks) {
    const rs_rules *rules = &judgement->comparison->rules;
    rs_log_speed speed;
    if (!rs_estimate_speed(&speed, test, judgement->pool, evidence, kind, figure)) return false;
    bool exact = test->method == RS_SINGLE_RUN && kind == RS_VS_REFERENCE;
    if ((test->method == RS_UNPAIRED || test->method == RS_SINGLE_RUN) && !exact) test->slack = rules->unpaired_slack;
    rs_test_decide(test, &speed, risks);
    if (kind != RS_VS_REFERENCE) rs_test_weigh(test, &speed, risks, rules->own_slack);
    if (test->robust) test->head = rs_typical_figure(judgement->pool, &evidence->series[RS_HEAD], figure);
    test->other = evidence->judged->higher_is_better ? test->head / test->value : test->head * test->value;
    test->of_mean_steps = figure == RS_MEAN_STEP;
    return true;
}

/* Mean steps are noisier than medians, so they need not rule a loss out. They count where they point to one. */
static bool is_worse(const rs_test *by_means, const rs_test *by_medians) {
    if (by_means->verdict == RS_VERDICT_PASS || by_means->value >= by_means->limit) return false;
    if (by_means->verdict != by_medians->verdict) return by_means->verdict > by_medians->verdict;
    return by_means->leans && !by_medians->leans;
}

static void test_speed(const rs_judgement *judgement, rs_evidence *evidence, rs_test_kind kind, rs_risks risks) {
    rs_test *test = &evidence->judged->tests[kind], by_means = *test;
    test_figure(test, judgement, evidence, kind, RS_MEDIAN_STEP, risks);
    /* A reference times its steps in its own way, so its means need not be like ours. */
    if (!test->gated || kind == RS_VS_REFERENCE) return;
    risks.high *= mean_steps_share;
    if (test_figure(&by_means, judgement, evidence, kind, RS_MEAN_STEP, risks) && is_worse(&by_means, test))
        *test = by_means;
}

/* Between two runs of the same code, noise is no reason for doubt. A loss that noise does not explain still counts. */
static void pass_same_code(rs_test *test) {
    if (test->verdict != RS_VERDICT_INCONCLUSIVE || test->leans || test->limit > 1) return;
    test->verdict = RS_VERDICT_PASS;
    test->wants_more = false;
}

/* The time is judged as a speed against its limit, and then turned back into ms. */
static void test_time(rs_pool *pool, rs_evidence *evidence, rs_risks risks) {
    rs_test *test = &evidence->judged->tests[RS_MAX_MS];
    double max_ms = test->limit, most = max_ms / rs_unit_factor(evidence->judged->unit, "ms");
    rs_log_speed speed;
    rs_estimate_against(&speed, test, pool, &evidence->series[RS_HEAD], most);
    test->limit = 1;
    rs_test_decide(test, &speed, risks);
    test->head = most / test->value;
    double slowest = max_ms / test->low;
    test->low = max_ms / test->high;
    test->high = slowest;
    test->value = max_ms / test->value;
    test->limit = max_ms;
}

static void test_memory(rs_test *test) {
    test->value = test->head == test->other ? 0 : (test->head - test->other) / test->other; /* infinite from 0 */
    if (test->gated && test->value > test->limit) test->verdict = RS_VERDICT_FAIL;
}

/* A single saved run is all that there is to judge. One that was to be the first of several decides nothing. */
static bool was_cut_short(const rs_comparison *comparison, const rs_series *head) {
    return head->count == 1 && head->points[0].pair != RS_APART && comparison->max_pairs > 1;
}

void rs_run_tests(rs_judgement *judgement, rs_evidence *evidence, rs_risks risks) {
    rs_judged_case *judged = evidence->judged;
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++) {
        rs_test *test = &judged->tests[kind];
        if (!test->measured) continue;
        if (kind == RS_MEMORY)
            test_memory(test);
        else if (kind == RS_MAX_MS)
            test_time(judgement->pool, evidence, risks);
        else
            test_speed(judgement, evidence, kind, risks);
        if (kind == RS_VS_BASE && judgement->comparison->unused_change) pass_same_code(test);
        if (test->gated && kind != RS_MEMORY && was_cut_short(judgement->comparison, &evidence->series[RS_HEAD])) {
            test->leans |= test->verdict == RS_VERDICT_FAIL;
            test->verdict = RS_VERDICT_INCONCLUSIVE;
            test->wants_more = true;
        }
        if (test->verdict > judged->verdict) judged->verdict = test->verdict;
        judged->wants_more |= test->wants_more;
        judged->leans |= test->leans;
    }
    judged->wants_more &= judged->verdict == RS_VERDICT_INCONCLUSIVE;
    /* A loss is one whatever the output was, but no other verdict can do without the check. */
    if (evidence->unchecked && judged->verdict == RS_VERDICT_FAIL)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool, "%.200s: %s", judged->name, evidence->unchecked));
    else
        rs_case_reject_acceptably(judged, evidence->unchecked);
    if (judged->problem) judged->verdict = RS_VERDICT_INVALID;
    judged->leans &= judged->verdict == RS_VERDICT_INCONCLUSIVE;
    const rs_test *shown = &judged->tests[judgement->against];
    if (shown->robust || shown->of_mean_steps) {
        judged->values[RS_HEAD] = shown->head;
        judged->values[rs_test_side(judgement->against)] = shown->other;
    }
}
