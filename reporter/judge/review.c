#include "reporter/judge/review.h"

static void review_min_speed(rs_judgement *judgement, double min_speed) {
    if (min_speed >= 1)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool,
                                                    "a minimum speed of %g demands a gain, which an "
                                                    "unchanged build cannot show; 0.97 allows a loss of 3%%",
                                                    min_speed));
    else if (min_speed < 0.5 && min_speed >= RS_LEAST_MIN_SPEED)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool,
                                                    "a minimum speed of %g lets the head take over "
                                                    "twice as long; 0.97 allows a loss of 3%%",
                                                    min_speed));
}

static void review_memory_growth(rs_judgement *judgement, double growth) {
    if (growth > 1)
        rs_judgement_warn(judgement,
                          rs_pool_format(judgement->pool,
                                         "a max_memory_growth of %g allows %g times the memory; 0.05 allows 5%% more",
                                         growth, 1 + growth));
}

static bool matches_any(const rs_judgement *judgement, const char *pattern) {
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++)
        if (rs_pattern_matches(pattern, c->name) || (c->old_name && rs_pattern_matches(pattern, c->old_name)))
            return true;
    return false;
}

/* The base's cases must all be there, but an old anchor may lack some. */
static void review_anchor(rs_judgement *judgement) {
    if (!judgement->comparison->sides[RS_ANCHOR].n_runs) return;
    size_t n_lacking = 0;
    for (size_t i = 0; i < judgement->n_cases; i++) n_lacking += !judgement->cases[i].example[RS_ANCHOR];
    if (n_lacking == judgement->n_cases)
        rs_judgement_warn(judgement, "the anchor has none of these cases, so it holds nothing");
    else if (n_lacking)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool, "the anchor lacks %zu of the %zu cases", n_lacking,
                                                    judgement->n_cases));
}

void rs_review_rules(rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    const rs_rules *rules = &comparison->rules;
    if (!judgement->n_cases) return;
    rs_error refusal;
    if (rs_rules_check_minimums(rules, &refusal) != RS_OK)
        rs_judgement_problem(judgement, rs_pool_format(judgement->pool, "%s", refusal.message));
    review_min_speed(judgement, rules->min_speed);
    review_anchor(judgement);
    for (size_t i = 0; i < json_array_size(rules->thresholds); i++) {
        const json_t *threshold = json_array_get(rules->thresholds, i);
        const char *pattern = rs_json_get_string(threshold, "cases");
        review_min_speed(judgement, rs_json_get_number(threshold, "min_speed"));
        review_memory_growth(judgement, rs_json_get_number(threshold, "max_memory_growth"));
        /* Under --cases, the runners may have left out the very cases that it means. */
        if (!rules->cases && !matches_any(judgement, pattern))
            rs_judgement_warn(judgement,
                              rs_pool_format(judgement->pool, "the threshold for \"%s\" matches no case", pattern));
    }
    if (rs_rules_gate_reference(rules) && !rs_comparison_has(comparison, RS_REFERENCE))
        rs_judgement_warn(judgement, "min_vs_reference was not applied, since there is no reference");
}
