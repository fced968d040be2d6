/* Holds one case to each of its limits. */
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "reporter/judge/steps.h"

rs_role rs_test_side(rs_test_kind kind) {
    static const rs_role sides[] = {RS_BASE, RS_REFERENCE, RS_ANCHOR, RS_HEAD, RS_BASE};
    return sides[kind];
}

/* The median over the runs that report it, or NAN. */
static double memory_of(rs_pool *pool, const rs_series *series) {
    double *sizes = rs_pool_array(pool, series->count, sizeof *sizes);
    size_t count = 0;
    for (size_t i = 0; sizes && i < series->count; i++)
        if (series->points[i].memory_bytes > 0) sizes[count++] = series->points[i].memory_bytes;
    return rs_median(sizes, count);
}

static rs_standing exemption(const rs_judgement *judgement, const rs_evidence *evidence, bool unlike_hardware) {
    rs_role older = rs_comparison_has(judgement->comparison, RS_BASE) ? RS_BASE : RS_ANCHOR;
    if (judgement->comparison->sides[older].n_runs && !evidence->judged->example[older]) return RS_CASE_NEW;
    if (unlike_hardware) return RS_CASE_UNLIKE_HARDWARE;
    if (evidence->judged->shared_gpu) return RS_CASE_SHARED_GPU;
    return evidence->limits.report_only ? RS_CASE_REPORT_ONLY : RS_CASE_GATED;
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
        comparison->sides[RS_REFERENCE].n_runs)
        rs_case_reject(judged, "min_vs_reference applies to it, but the reference lacks this case");
    if (!isnan(tests[RS_MAX_MS].limit) && !tests[RS_MAX_MS].measured)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool,
                                                    "max_ms does not apply to cases in \"%s\", "
                                                    "which is no time",
                                                    judged->unit));
    if (!isnan(tests[RS_MEMORY].limit) && !tests[RS_MEMORY].measured)
        rs_judgement_warn(judgement, "max_memory_growth applies only where base and head both report memory_bytes");
    const rs_case *base = judged->example[RS_BASE], *head = judged->example[RS_HEAD];
    if (base && base->check.name && (!head->check.name || strcmp(base->check.name, head->check.name) != 0))
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool,
                                                    "outputs were not compared where the head lacks "
                                                    "the base's check \"%s\"",
                                                    base->check.name));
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
    judged->standing = exemption(judgement, evidence, unlike_hardware);
    if (!judged->problem) find_figures(judgement, evidence);
    if (!judged->problem && judged->standing == RS_CASE_GATED) report_idle_limits(judgement, judged);
    size_t n_gated = 0;
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++) {
        rs_test *test = &judged->tests[kind];
        test->measured &= !judged->problem;
        test->gated = test->measured && judged->standing == RS_CASE_GATED && !isnan(test->limit);
        n_gated += test->gated;
    }
    if (!n_gated && judged->standing == RS_CASE_GATED) judged->standing = RS_CASE_NO_LIMIT;
    return n_gated - judged->tests[RS_MEMORY].gated;
}

static rs_moments logs_of_runs(const rs_series *series) {
    rs_moments logs = {0};
    for (size_t i = 0; i < series->count; i++) rs_moments_add(&logs, log(series->points[i].value));
    return logs;
}

static rs_moments logs_of_sittings(const rs_series *series) {
    rs_moments means = {0}, sitting = {0};
    for (size_t i = 0; i < series->count; i++) {
        rs_moments_add(&sitting, log(series->points[i].value));
        if (i + 1 < series->count && series->points[i + 1].sitting == series->points[i].sitting) continue;
        rs_moments_add(&means, sitting.mean);
        sitting = (rs_moments){0};
    }
    return means;
}

/* Both estimate log(other / head), and note in `test` what they rest on. */

static bool estimate_paired(rs_estimate *estimate, rs_test *test, const rs_series *head, const rs_series *other) {
    rs_moments ratios = {0};
    double head_logs = 0;
    for (size_t h = 0, o = 0; h < head->count && o < other->count;) {
        const rs_point *a = &head->points[h], *b = &other->points[o];
        if (a->pair == RS_APART || b->pair == RS_APART) return false;
        h += a->pair <= b->pair;
        o += b->pair <= a->pair;
        if (a->pair != b->pair) continue;
        double head_log = log(a->value);
        head_logs += head_log;
        rs_moments_add(&ratios, log(b->value) - head_log);
    }
    if (ratios.n < 2) return false;
    *estimate = rs_estimate_mean(&ratios);
    test->method = RS_PAIRED;
    test->n = (int)ratios.n;
    test->noise = sqrt(rs_moments_variance(&ratios));
    test->head = exp(head_logs / (double)ratios.n);
    test->other = test->head * exp(ratios.mean);
    return true;
}

static rs_estimate estimate_apart(rs_test *test, const rs_series *head, const rs_series *other) {
    rs_moments ours = logs_of_sittings(head), theirs = logs_of_sittings(other);
    test->method = RS_SITTINGS;
    if (ours.n < 2 || theirs.n < 2) {
        ours = logs_of_runs(head);
        theirs = logs_of_runs(other);
        test->method = ours.n < 2 || theirs.n < 2 ? RS_SINGLE_RUN : RS_UNPAIRED;
    }
    test->n = (int)ours.n;
    test->head = exp(ours.mean);
    test->other = exp(theirs.mean);
    return rs_estimate_difference(&theirs, &ours);
}

static void test_speed(const rs_judgement *judgement, rs_evidence *evidence, rs_test_kind kind, rs_risks risks) {
    rs_judged_case *judged = evidence->judged;
    rs_test *test = &judged->tests[kind];
    const rs_series *head = &evidence->series[RS_HEAD], *other = &evidence->series[rs_test_side(kind)];
    /* A reference that only informs runs in a few pairs. All the head's runs then stand against it, so that the ratio
     * is that of the two times in the table. */
    bool few_runs = kind == RS_VS_REFERENCE && !test->gated && other->count != head->count;
    rs_estimate estimate;
    if (few_runs || !estimate_paired(&estimate, test, head, other)) estimate = estimate_apart(test, head, other);
    bool exact = test->method == RS_SINGLE_RUN && kind == RS_VS_REFERENCE;
    if ((test->method == RS_UNPAIRED || test->method == RS_SINGLE_RUN) && !exact)
        test->slack = judgement->comparison->rules.unpaired_slack;
    if (judged->higher_is_better) estimate.mean = -estimate.mean;
    rs_test_decide(test, estimate, risks);
}

/* The time is judged as a speed against its limit, and then turned back into ms. */
static void test_time(rs_evidence *evidence, rs_risks risks) {
    rs_test *test = &evidence->judged->tests[RS_MAX_MS];
    rs_moments logs = logs_of_sittings(&evidence->series[RS_HEAD]);
    test->method = RS_SITTINGS;
    if (logs.n < 2) {
        logs = logs_of_runs(&evidence->series[RS_HEAD]);
        test->method = logs.n < 2 ? RS_SINGLE_RUN : RS_UNPAIRED;
    }
    double max_ms = test->limit;
    rs_estimate estimate = rs_estimate_mean(&logs);
    estimate.mean = log(max_ms / rs_unit_factor(evidence->judged->unit, "ms")) - logs.mean;
    test->n = (int)logs.n;
    test->head = exp(logs.mean);
    test->limit = 1;
    rs_test_decide(test, estimate, risks);
    double slowest = max_ms / test->low;
    test->low = max_ms / test->high;
    test->high = slowest;
    test->value = max_ms / test->value;
    test->limit = max_ms;
}

static void test_memory(rs_test *test) {
    test->value = (test->head - test->other) / test->other;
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
            test_time(evidence, risks);
        else
            test_speed(judgement, evidence, kind, risks);
        if (test->gated && kind != RS_MEMORY && was_cut_short(judgement->comparison, &evidence->series[RS_HEAD])) {
            test->verdict = RS_VERDICT_INCONCLUSIVE;
            test->wants_more = true;
        }
        if (test->verdict > judged->verdict) judged->verdict = test->verdict;
        judged->wants_more |= test->wants_more;
    }
    if (judged->problem) judged->verdict = RS_VERDICT_INVALID;
    judged->wants_more &= judged->verdict == RS_VERDICT_INCONCLUSIVE;
}
