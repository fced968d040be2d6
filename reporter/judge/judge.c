#include "reporter/judge/judge.h"

#include <math.h>
#include <stdlib.h>

#include "reporter/judge/blame.h"
#include "reporter/judge/differences.h"
#include "reporter/judge/hardware.h"
#include "reporter/judge/limits.h"
#include "reporter/judge/review.h"

static void count_pairs(rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    const char *reason = NULL;
    for (size_t i = 0; i < comparison->n_pairs; i++) {
        if (comparison->pairs[i].dropped) reason = comparison->pairs[i].dropped;
        judgement->dropped_pairs += comparison->pairs[i].dropped != NULL;
    }
    judgement->pairs = (int)comparison->n_pairs - judgement->dropped_pairs;
    if (!reason) return;
    const char *text = rs_pool_format(judgement->pool, "dropped %d of %zu pairs%s: %s", judgement->dropped_pairs,
                                      comparison->n_pairs, judgement->dropped_pairs > 1 ? "; the last" : "", reason);
    (judgement->pairs ? rs_judgement_warn : rs_judgement_problem)(judgement, text);
}

/* Having nothing to judge is never a pass. A failure that was recorded is the better explanation. */
static void check_something_judged(rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    if (comparison->n_failures || judgement->n_problems) return;
    size_t n_sides = 0;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        if (role != RS_HEAD && !rs_comparison_has(comparison, role)) continue;
        n_sides++;
        if (!comparison->sides[role].n_runs)
            rs_judgement_problem(judgement,
                                 rs_pool_format(judgement->pool, "the %s has no results", rs_role_name(role)));
    }
    if (judgement->n_problems) return;
    if (!judgement->n_cases && comparison->rules.cases)
        rs_judgement_problem(
            judgement, rs_pool_format(judgement->pool, "--cases \"%s\" matches no case", comparison->rules.cases));
    else if (!judgement->n_cases)
        rs_judgement_problem(judgement, "the results hold no case");
    else if (n_sides == 1 && !judgement->gated)
        rs_judgement_problem(judgement,
                             "there is only one side and no max_ms to hold it to; give a base to compare with");
}

/* How far the case is above its limit, or above even where it has none. */
static double headroom(const rs_judged_case *judged) {
    double least = INFINITY;
    for (rs_test_kind kind = RS_VS_BASE; kind <= RS_VS_ANCHOR; kind++)
        if (judged->tests[kind].gated) least = fmin(least, judged->tests[kind].value / judged->tests[kind].limit);
    for (rs_test_kind kind = RS_VS_BASE; kind <= RS_VS_ANCHOR && isinf(least); kind++)
        if (judged->tests[kind].measured) least = judged->tests[kind].value;
    return least;
}

static int by_badness(const void *left, const void *right) {
    const rs_judged_case *a = *(const rs_judged_case *const *)left, *b = *(const rs_judged_case *const *)right;
    if (a->verdict != b->verdict) return a->verdict > b->verdict ? -1 : 1;
    if (a->leans != b->leans) return a->leans ? -1 : 1;
    if ((a->standing == RS_CASE_GATED) != (b->standing == RS_CASE_GATED)) return a->standing == RS_CASE_GATED ? -1 : 1;
    double x = headroom(a), y = headroom(b);
    return x != y ? (x > y) - (x < y) : (a > b) - (a < b);
}

static void conclude(rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    bool broken = judgement->n_problems;
    for (size_t i = 0; i < comparison->n_failures; i++) broken |= !comparison->failures[i].waiver;
    for (size_t i = 0; i < judgement->n_cases; i++) {
        const rs_judged_case *judged = judgement->worst_first[i] = &judgement->cases[i];
        if (judged->verdict > judgement->verdict) judgement->verdict = judged->verdict;
        judgement->n_undecided += judged->wants_more;
        judgement->leans |= judged->leans;
        broken |= judged->problem && !judged->acceptable;
    }
    if (broken || comparison->n_failures) judgement->verdict = RS_VERDICT_INVALID;
    judgement->leans &= judgement->verdict == RS_VERDICT_INCONCLUSIVE;
    judgement->acceptable = !broken && (judgement->verdict >= RS_VERDICT_FAIL || judgement->leans);
    qsort(judgement->worst_first, judgement->n_cases, sizeof(rs_judged_case *), by_badness);
}

static bool judge(rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    count_pairs(judgement);
    bool unlike_hardware = rs_check_hardware(judgement);
    rs_evidence *evidence = rs_gather_cases(judgement);
    judgement->worst_first = rs_pool_array(judgement->pool, judgement->n_cases, sizeof(rs_judged_case *));
    if (!evidence || rs_pool_failed(judgement->pool)) return false;
    size_t n_tests = 0;
    for (size_t i = 0; i < judgement->n_cases; i++) n_tests += rs_plan_tests(judgement, &evidence[i], unlike_hardware);
    rs_risks risks = rs_gate_risks(n_tests, comparison->max_pairs);
    for (size_t i = 0; i < judgement->n_cases; i++) {
        rs_run_tests(judgement, &evidence[i], risks);
        rs_find_blame(judgement, &judgement->cases[i]);
        judgement->gated |= judgement->cases[i].standing == RS_CASE_GATED;
    }
    rs_find_differences(judgement);
    rs_review_rules(judgement);
    check_something_judged(judgement);
    conclude(judgement);
    return !rs_pool_failed(judgement->pool);
}

rs_status rs_judge(rs_judgement *judgement, const rs_comparison *comparison, rs_error *err) {
    *judgement = (rs_judgement){.comparison = comparison, .against = RS_VS_BASE, .pool = rs_pool_create()};
    if (!rs_comparison_has(comparison, RS_BASE)) {
        if (rs_comparison_has(comparison, RS_REFERENCE)) judgement->against = RS_VS_REFERENCE;
        if (rs_comparison_has(comparison, RS_ANCHOR)) judgement->against = RS_VS_ANCHOR;
    }
    if (judgement->pool && judge(judgement)) return RS_OK;
    rs_judgement_free(judgement);
    return rs_fail_memory(err);
}
