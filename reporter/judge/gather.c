/* Sorts the runs of all sides by case, one figure a process, and rejects the cases that cannot be compared. */
#include <math.h>
#include <string.h>

#include "reporter/judge/steps.h"

/* The head comes first: its unit, settings and output are what the others are held to. */
static const rs_role roles_in_turn[] = {RS_HEAD, RS_BASE, RS_REFERENCE, RS_ANCHOR};

bool rs_run_counts(const rs_comparison *comparison, const rs_run *run) {
    return run->pair == RS_APART || !comparison->pairs[run->pair].dropped;
}

void rs_case_reject(rs_judged_case *judged, const char *problem) {
    if (problem && !judged->problem) judged->problem = problem;
}

/* A case of the reference or the anchor alone is nothing that the head lost, unless a threshold asks for it. */
static bool belongs(const rs_comparison *comparison, rs_role role, const char *name) {
    if (!rs_rules_select(&comparison->rules, name)) return false;
    if (role == RS_HEAD) return true;
    if (!comparison->sides[RS_HEAD].n_runs) return false;
    if (role == RS_BASE) return true;
    if (rs_comparison_has(comparison, RS_BASE)) return false;
    return role == RS_ANCHOR || !isnan(rs_rules_limits(&comparison->rules, name).min_vs_reference);
}

static bool list_case(rs_judgement *judgement, json_t *index, const rs_case *c) {
    rs_judged_case *cases = rs_pool_grow(judgement->pool, judgement->cases, judgement->n_cases, sizeof *cases);
    if (!cases) return false;
    judgement->cases = cases;
    cases[judgement->n_cases] = (rs_judged_case){.name = c->name, .unit = c->unit, .values = {NAN, NAN, NAN, NAN}};
    return json_object_set_new_nocheck(index, c->name, json_integer((json_int_t)judgement->n_cases++)) == 0;
}

static bool list_cases(rs_judgement *judgement, json_t *index, rs_role role) {
    const rs_side *side = &judgement->comparison->sides[role];
    for (size_t r = 0; r < side->n_runs; r++) {
        if (!rs_run_counts(judgement->comparison, &side->runs[r])) continue;
        for (size_t i = 0; i < side->runs[r].result.n_cases; i++) {
            const rs_case *c = &side->runs[r].result.cases[i];
            if (json_object_get(index, c->name) || !belongs(judgement->comparison, role, c->name)) continue;
            if (!list_case(judgement, index, c)) return false;
        }
    }
    return true;
}

static void add_point(rs_pool *pool, rs_series *series, rs_point point) {
    rs_point *points = rs_pool_grow(pool, series->points, series->count, sizeof *points);
    if (!points) return;
    series->points = points;
    points[series->count++] = point;
}

static void settle_direction(rs_pool *pool, rs_evidence *evidence, const rs_case *c, rs_role role) {
    rs_judged_case *judged = evidence->judged;
    rs_better better = evidence->limits.better ? evidence->limits.better : c->better;
    if (c == judged->example[RS_HEAD]) {
        judged->higher_is_better = better == RS_BETTER_HIGHER;
        if (better == RS_BETTER_UNKNOWN)
            rs_case_reject(judged, rs_pool_format(pool,
                                                  "the unit \"%s\" does not tell whether lower or higher is better; "
                                                  "give \"better\" in the result or in a threshold",
                                                  c->unit));
    } else if (better != RS_BETTER_UNKNOWN && (better == RS_BETTER_HIGHER) != judged->higher_is_better) {
        rs_case_reject(judged, rs_pool_format(pool, "the %s says that %s is better, and the head says the opposite",
                                              rs_role_name(role), rs_better_name(better)));
    }
}

/* The measuring loop drops such pairs, but a saved result comes as it is. */
static void check_health(rs_judgement *judgement, const rs_case *c, rs_role role) {
    const char *throttle = rs_json_get_string(c->health, "throttled"), *side = rs_role_name(role);
    if (throttle)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool, "the %s's GPU was throttled: %s", side, throttle));
    if (rs_json_get_number(c->health, "other_processes") > 0)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool, "another process was using the %s's GPU", side));
}

static void take_case(rs_judgement *judgement, rs_evidence *evidence, rs_role role, const rs_run *run,
                      const rs_case *c) {
    rs_judged_case *judged = evidence->judged;
    rs_pool *pool = judgement->pool;
    if (!judged->example[role]) judged->example[role] = c;
    const rs_case *head = judged->example[RS_HEAD];
    if (c->error || !c->n_samples) {
        const char *error = c->error ? c->error : "it gave no measurement";
        if (head) rs_case_reject(judged, rs_pool_format(pool, "it failed on the %s: %s", rs_role_name(role), error));
        return;
    }
    if (c->failed_repetition && role == RS_HEAD)
        rs_case_reject(judged, rs_pool_format(pool, "some repetitions failed on the head: %s", c->failed_repetition));
    else if (c->failed_repetition)
        rs_judgement_warn(judgement, rs_pool_format(pool, "a repetition of %.200s failed on the %s and is left out: %s",
                                                    c->name, rs_role_name(role), c->failed_repetition));
    double factor = rs_unit_factor(c->unit, judged->unit);
    if (isnan(factor)) {
        rs_case_reject(judged, rs_pool_format(pool, "the %s gives it in \"%s\", which does not convert to \"%s\"",
                                              rs_role_name(role), c->unit, judged->unit));
        return;
    }
    if (head && !judged->problem) {
        settle_direction(pool, evidence, c, role);
        rs_case_reject(judged, rs_case_mismatch(pool, head, c, role));
    }
    judged->shared_gpu |= json_is_true(json_object_get(c->settings, "shared_gpu"));
    if (run->pair == RS_APART && !judged->shared_gpu) check_health(judgement, c, role);
    bool many = run->result.per_process && run->pair == RS_APART;
    for (size_t i = 0; i < (many ? c->n_samples : 1); i++) {
        rs_point point = {.value = factor * (many || c->n_samples == 1 ? c->samples[i] : rs_case_value(c)),
                          .memory_bytes = c->memory_bytes,
                          .pair = run->pair,
                          .sitting = many && c->sitting ? c->sitting[i] : 0};
        if (isnormal(point.value))
            add_point(pool, &evidence->series[role], point);
        else
            rs_case_reject(judged, "a measurement is too large or too small to have a ratio");
    }
}

static void take_side(rs_judgement *judgement, rs_evidence *evidence, const json_t *index, rs_role role) {
    const rs_side *side = &judgement->comparison->sides[role];
    for (size_t r = 0; r < side->n_runs; r++) {
        const rs_result *result = &side->runs[r].result;
        if (!rs_run_counts(judgement->comparison, &side->runs[r])) continue;
        for (size_t i = 0; i < json_array_size(result->notes); i++) {
            const char *note = json_string_value(json_array_get(result->notes, i));
            if (note) rs_judgement_warn(judgement, note);
        }
        for (size_t i = 0; i < result->n_cases; i++) {
            const json_t *at = json_object_get(index, result->cases[i].name);
            if (at) take_case(judgement, &evidence[json_integer_value(at)], role, &side->runs[r], &result->cases[i]);
        }
    }
}

/* Ask in the order of the pairs. A side that never has the case misses no pair. */
static bool misses_pair(rs_series *series, int pair) {
    while (series->cursor + 1 < series->count && series->points[series->cursor].pair < pair) series->cursor++;
    return series->count && series->points[series->cursor].pair != pair;
}

/* A case that comes and goes would otherwise be judged on its good runs alone. */
static void check_attendance(rs_judgement *judgement, rs_evidence *evidence, const json_t *index, rs_role role,
                             const rs_run *run) {
    const json_t *wanted = judgement->comparison->pairs[run->pair].wanted;
    for (size_t i = 0; i < (wanted ? json_array_size(wanted) : judgement->n_cases); i++) {
        const json_t *at = wanted ? json_object_get(index, json_string_value(json_array_get(wanted, i))) : NULL;
        if (wanted && !at) continue;
        rs_evidence *asked = &evidence[at ? (size_t)json_integer_value(at) : i];
        rs_judged_case *judged = asked->judged;
        if (judged->problem || !misses_pair(&asked->series[role], run->pair)) continue;
        judged->problem = rs_pool_format(judgement->pool, "the %s left it out of pair %d, but not out of others",
                                         rs_role_name(role), run->pair + 1);
    }
}

static void check_pairs(rs_judgement *judgement, rs_evidence *evidence, const json_t *index, rs_role role) {
    const rs_side *side = &judgement->comparison->sides[role];
    for (size_t r = 0; r < side->n_runs; r++)
        if (side->runs[r].pair != RS_APART && rs_run_counts(judgement->comparison, &side->runs[r]))
            check_attendance(judgement, evidence, index, role, &side->runs[r]);
}

static void finish_case(rs_judgement *judgement, rs_evidence *evidence) {
    rs_judged_case *judged = evidence->judged;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        if (judged->example[role] && !judged->example[RS_HEAD] && !judged->lost) {
            judged->lost = true;
            judged->problem = rs_pool_format(judgement->pool,
                                             "the head lost it: the %s has this case, and it is "
                                             "missing from the head's results",
                                             rs_role_name(role));
        }
        const rs_series *series = &evidence->series[role];
        judged->runs[role] = series->count ? rs_pool_array(judgement->pool, series->count, sizeof(double)) : NULL;
        if (!judged->runs[role]) continue;
        double logs = 0;
        for (size_t i = 0; i < series->count; i++) logs += log(judged->runs[role][i] = series->points[i].value);
        judged->n_runs[role] = series->count;
        judged->values[role] = series->count == 1 ? series->points[0].value : exp(logs / (double)series->count);
    }
}

rs_evidence *rs_gather_cases(rs_judgement *judgement) {
    json_t *index = json_object();
    bool listed = index != NULL;
    for (size_t i = 0; listed && i < RS_COUNT(roles_in_turn); i++)
        listed = list_cases(judgement, index, roles_in_turn[i]);
    rs_evidence *evidence = listed ? rs_pool_array(judgement->pool, judgement->n_cases, sizeof *evidence) : NULL;
    if (evidence) {
        for (size_t i = 0; i < judgement->n_cases; i++) {
            evidence[i].judged = &judgement->cases[i];
            evidence[i].limits = rs_rules_limits(&judgement->comparison->rules, judgement->cases[i].name);
        }
        for (size_t i = 0; i < RS_COUNT(roles_in_turn); i++) take_side(judgement, evidence, index, roles_in_turn[i]);
        for (rs_role role = 0; role < RS_N_ROLES; role++) check_pairs(judgement, evidence, index, role);
        for (size_t i = 0; i < judgement->n_cases; i++) finish_case(judgement, &evidence[i]);
    }
    json_decref(index);
    return evidence;
}
