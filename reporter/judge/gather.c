#include "reporter/judge/gather.h"

#include <math.h>
#include <string.h>

#include "reporter/judge/measures.h"
#include "reporter/judge/mismatch.h"
#include "reporter/judge/roster.h"

/* How a case fared on one side, beyond its points. */
typedef struct {
    const char *name; /* its old one, where this side is asked for that; else NULL */
    const char *error;
    bool ran, shared_gpu;
    size_t cursor; /* of the search for pairs that left the case out */
} showing;

typedef struct {
    rs_judgement *judgement;
    const rs_comparison *comparison;
    rs_pool *pool;
    rs_roster roster;
    rs_evidence *evidence;
    showing (*showings)[RS_N_ROLES];
} gathering;

static void open_case(gathering *g, size_t position) {
    rs_judged_case *judged = &g->judgement->cases[position];
    g->evidence[position].judged = judged;
    /* A case keeps the limits of its old name, unless that name still belongs to another of the head's. */
    bool inherits = judged->old_name && !json_object_get(g->roster.index, judged->old_name);
    g->evidence[position].limits =
        inherits ? rs_rules_limits_inherited(&g->comparison->rules, judged->name, judged->old_name)
                 : rs_rules_limits(&g->comparison->rules, judged->name);
    judged->measure = g->evidence[position].limits.measure;
    for (rs_role role = 0; judged->old_name && role < RS_N_ROLES; role++)
        if (rs_roster_goes_by_old_name(&g->roster, judged, judged->old_name, role))
            g->showings[position][role].name = judged->old_name;
}

/* `expected` is about how many points the series will have. */
static void add_point(rs_pool *pool, rs_series *series, rs_point point, size_t expected) {
    if (series->count == series->capacity) {
        size_t capacity = series->count < expected ? expected : 2 * series->count;
        rs_point *points = rs_pool_array(pool, capacity, sizeof *points);
        if (!points) return;
        if (series->count) memcpy(points, series->points, series->count * sizeof *points);
        *series = (rs_series){points, series->count, capacity};
    }
    series->points[series->count++] = point;
}

static void add_points(gathering *g, rs_evidence *evidence, rs_role role, const rs_run *run, const rs_case *c,
                       double factor) {
    bool many = run->result.per_process && run->pair == RS_APART;
    for (size_t i = 0; i < (many ? c->n_samples : 1); i++) {
        double mean = !many ? rs_case_mean(c, c->better) : c->means ? c->means[i] : NAN;
        rs_point point = {.value = factor * (many || c->n_samples == 1 ? c->samples[i] : rs_case_value(c)),
                          .mean = isnormal(factor * mean) ? factor * mean : NAN,
                          .memory_bytes = rs_case_memory(c),
                          .pair = run->pair,
                          .sitting = many && c->sitting ? (unsigned)c->sitting[i] : 0};
        if (isnormal(point.value))
            add_point(g->pool, &evidence->series[role], point, many ? c->n_samples : g->comparison->sides[role].n_runs);
        else
            rs_case_reject(evidence->judged, "a measurement is too large or too small to have a ratio");
    }
}

/* To differ from the base, or to repair it, may be what a change is about. A head that differs from itself is broken.
 */
static void reject_unlike(rs_judged_case *judged, rs_role role, const char *problem) {
    (role == RS_HEAD ? rs_case_reject : rs_case_reject_acceptably)(judged, problem);
}

static void settle_direction(rs_pool *pool, rs_evidence *evidence, const rs_case *c, rs_role role) {
    rs_judged_case *judged = evidence->judged;
    rs_better better = evidence->limits.better ? evidence->limits.better : c->better;
    if (role == RS_HEAD && !evidence->series[RS_HEAD].count) {
        judged->higher_is_better = better == RS_BETTER_HIGHER;
        if (better == RS_BETTER_UNKNOWN)
            rs_case_reject(judged, rs_pool_format(pool,
                                                  "the unit \"%s\" does not tell whether lower or higher is better; "
                                                  "give \"better\" in the result or in a threshold",
                                                  c->unit));
    } else if (better != RS_BETTER_UNKNOWN && (better == RS_BETTER_HIGHER) != judged->higher_is_better) {
        reject_unlike(judged, role,
                      rs_pool_format(pool, "the %s says that %s is better, and the head says the opposite",
                                     rs_role_name(role), rs_better_name(better)));
    }
}

static void check_match(rs_evidence *evidence, const rs_match *match, bool head_is_saved) {
    rs_judged_case *judged = evidence->judged;
    const char *other_work = rs_match_other_work(match);
    if (other_work) {
        reject_unlike(judged, match->role, other_work);
        return;
    }
    const char *not_finite = rs_match_not_finite(match);
    if (not_finite) {
        reject_unlike(judged, match->role, not_finite);
        return;
    }
    rs_case_reject(judged, rs_match_wrong_output(match));
    /* A saved file that lacks the other's settings too is in a plainer format, such as CSV, and has dropped nothing. */
    bool head_is_bare_file =
        head_is_saved && match->other->settings && !match->head->settings && !match->head->check.name;
    if (match->role == RS_HEAD)
        rs_case_reject(judged, rs_match_dropped_check(match));
    else if (!evidence->unchecked && !head_is_bare_file)
        evidence->unchecked = rs_match_dropped_check(match);
}

/* The measuring loop drops such pairs, but a saved result comes as it is. */
static void check_health(rs_judgement *judgement, const rs_case *c, rs_role role) {
    const char *throttle = rs_json_get_string(c->health, "throttled"), *side = rs_role_name(role);
    if (throttle)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool, "the %s's GPU was throttled: %s", side, throttle));
    if (rs_json_get_number(c->health, "other_processes") > 0)
        rs_judgement_warn(judgement, rs_pool_format(judgement->pool, "another process was using the %s's GPU", side));
}

static void check_repetitions(gathering *g, rs_judged_case *judged, const rs_case *c, rs_role role) {
    if (!c->failed_repetition) return;
    if (role == RS_HEAD)
        rs_case_reject(judged,
                       rs_pool_format(g->pool, "some repetitions failed on the head: %s", c->failed_repetition));
    else
        rs_judgement_warn(g->judgement,
                          rs_pool_format(g->pool, "a repetition of %.200s failed on the %s and is left out: %s",
                                         c->name, rs_role_name(role), c->failed_repetition));
}

static void take_case(gathering *g, size_t position, rs_role role, const rs_run_walk *walk, const rs_case *c) {
    rs_evidence *evidence = &g->evidence[position];
    rs_judged_case *judged = evidence->judged;
    showing *shown = &g->showings[position][role];
    if (!judged->example[role]) judged->example[role] = walk->lasting;
    shown->ran |= !rs_case_could_not_run(c);
    if (c->error || !c->n_samples) {
        if (!shown->error) shown->error = c->error ? c->error : "it gave no measurement";
        return;
    }
    check_repetitions(g, judged, c, role);
    const char *unfit = rs_measure_problem(g->pool, c, judged->measure);
    if (!unfit && judged->example[RS_HEAD]) unfit = rs_unlike_steps(judged->example[RS_HEAD], c);
    if (unfit) {
        rs_case_reject(judged, rs_pool_format(g->pool, "on the %s, %s", rs_role_name(role), unfit));
        return;
    }
    double factor = rs_unit_factor(c->unit, judged->unit);
    if (isnan(factor)) {
        reject_unlike(judged, role,
                      rs_pool_format(g->pool, "the %s gives it in \"%s\", which does not convert to \"%s\"",
                                     rs_role_name(role), c->unit, judged->unit));
        return;
    }
    bool apart = walk->run->pair == RS_APART;
    if (judged->example[RS_HEAD] && !judged->problem && !g->showings[position][RS_HEAD].error) {
        settle_direction(g->pool, evidence, c, role);
        bool head_is_saved = g->comparison->sides[RS_HEAD].runs[0].pair == RS_APART, live = !apart && !head_is_saved;
        check_match(evidence,
                    &(rs_match){g->pool, judged->example[RS_HEAD], c, role, live, .renamed = shown->name != NULL},
                    head_is_saved);
    }
    shown->shared_gpu |= rs_case_shares_gpu(c);
    if (apart && !shown->shared_gpu) check_health(g->judgement, c, role);
    add_points(g, evidence, role, walk->run, c, factor);
}

/* One case of a side can stand for several: itself, and those that were renamed from it. */
static void take_run(gathering *g, rs_role role, const rs_run *run) {
    for (size_t i = 0; i < json_array_size(run->result.notes); i++) {
        const char *note = json_string_value(json_array_get(run->result.notes, i));
        if (note) rs_judgement_warn(g->judgement, note);
    }
    rs_run_walk walk = {.side = &g->comparison->sides[role], .run = run};
    for (const rs_case *c; (c = rs_run_next_case(&walk));) {
        const json_t *own = json_object_get(g->roster.index, c->name),
                     *heirs = json_object_get(g->roster.old_names, c->name);
        size_t position = (size_t)json_integer_value(own);
        if (own && !g->showings[position][role].name) take_case(g, position, role, &walk, c);
        for (size_t i = 0; i < json_array_size(heirs); i++) {
            position = (size_t)json_integer_value(json_array_get(heirs, i));
            if (g->showings[position][role].name) take_case(g, position, role, &walk, c);
        }
    }
}

/* Ask in the order of the pairs. A side that never has the case misses no pair. */
static bool misses_pair(const rs_series *series, size_t *cursor, int pair) {
    while (*cursor + 1 < series->count && series->points[*cursor].pair < pair) ++*cursor;
    return series->count && series->points[*cursor].pair != pair;
}

/* A case that comes and goes would otherwise be judged on its good runs alone. */
static void check_attendance(gathering *g, rs_role role, const rs_run *run) {
    if (run->pair == RS_APART) return;
    const json_t *wanted = g->comparison->pairs[run->pair].wanted;
    for (size_t i = 0; i < (wanted ? json_array_size(wanted) : g->judgement->n_cases); i++) {
        const json_t *at =
            wanted ? json_object_get(g->roster.index, json_string_value(json_array_get(wanted, i))) : NULL;
        if (wanted && !at) continue;
        size_t position = at ? (size_t)json_integer_value(at) : i;
        rs_evidence *asked = &g->evidence[position];
        showing *shown = &g->showings[position][role];
        if (asked->judged->problem || shown->error || !misses_pair(&asked->series[role], &shown->cursor, run->pair))
            continue;
        asked->judged->problem = rs_pool_format(g->pool, "the %s left it out of pair %d, but not out of others",
                                                rs_role_name(role), run->pair + 1);
    }
}

static void each_run(gathering *g, void (*visit)(gathering *g, rs_role role, const rs_run *run)) {
    for (size_t i = 0; i < RS_N_ROLES; i++) {
        const rs_side *side = &g->comparison->sides[rs_roles_in_turn[i]];
        for (size_t r = 0; r < side->n_runs; r++)
            if (rs_run_counts(g->comparison, &side->runs[r])) visit(g, rs_roles_in_turn[i], &side->runs[r]);
    }
}

/* Such a case is no doing of the change: it may need a GPU or an instruction that this machine lacks. */
static bool runs_on_neither_side(const gathering *g, size_t position) {
    const showing *head = &g->showings[position][RS_HEAD];
    const showing *older = &g->showings[position][rs_comparison_older_side(g->comparison)];
    return head->error && !head->ran && older->error && !older->ran;
}

/* A failure explains more than whatever else was found. That of an older side may be what the change repairs. */
static void report_errors(gathering *g, size_t position, bool others_ran) {
    rs_judged_case *judged = &g->judgement->cases[position];
    const showing *shown = g->showings[position];
    if (others_ran && runs_on_neither_side(g, position)) {
        judged->standing = RS_CASE_CANNOT_RUN;
        judged->problem = NULL;
        rs_judgement_warn(g->judgement, rs_pool_format(g->pool, "%.200s cannot run on either side: %s", judged->name,
                                                       shown[RS_HEAD].error));
        return;
    }
    for (size_t i = 0; i < RS_N_ROLES; i++) {
        rs_role role = rs_roles_in_turn[i];
        if (!shown[role].error) continue;
        if (role == RS_HEAD) judged->problem = NULL;
        (role == RS_HEAD ? rs_case_reject : rs_case_reject_acceptably)(
            judged, rs_pool_format(g->pool, "it failed on the %s: %s", rs_role_name(role), shown[role].error));
    }
}

/* Ranks that share a GPU are never gated, so one side alone must not be able to claim that they did. */
static void check_sharing(gathering *g, size_t position) {
    const rs_evidence *evidence = &g->evidence[position];
    const showing *shown = g->showings[position];
    evidence->judged->shared_gpu = shown[RS_HEAD].shared_gpu;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        if (!evidence->series[role].count || shown[role].shared_gpu == shown[RS_HEAD].shared_gpu) continue;
        if (role == RS_REFERENCE && isnan(evidence->limits.min_vs_reference)) continue;
        rs_role sharer = shown[role].shared_gpu ? role : RS_HEAD;
        rs_case_reject(evidence->judged,
                       rs_pool_format(g->pool,
                                      "its ranks shared a GPU on the %s, but not on the %s; give both the same GPUs",
                                      rs_role_name(sharer), rs_role_name(sharer == RS_HEAD ? role : RS_HEAD)));
    }
}

static void report_lost(gathering *g, rs_judged_case *judged) {
    rs_role role = 0;
    while (role + 1 < RS_N_ROLES && !judged->example[role]) role++;
    judged->lost = judged->acceptable = true;
    judged->problem =
        rs_pool_format(g->pool, "the head lost it: the %s has this case, and it is missing from the head's results",
                       rs_role_name(role));
}

static void publish_points(rs_pool *pool, rs_evidence *evidence, rs_role role) {
    rs_judged_case *judged = evidence->judged;
    const rs_series *series = &evidence->series[role];
    double *numbers = series->count ? rs_pool_array(pool, 2 * series->count, sizeof *numbers) : NULL, logs = 0;
    if (!numbers) return;
    judged->runs[role] = numbers;
    judged->means[role] = numbers + series->count;
    judged->n_runs[role] = series->count;
    for (size_t i = 0; i < series->count; i++) {
        judged->runs[role][i] = series->points[i].value;
        judged->means[role][i] = series->points[i].mean;
        logs += log(series->points[i].value);
    }
    judged->values[role] = series->count == 1 ? series->points[0].value : exp(logs / (double)series->count);
}

static void close_cases(gathering *g) {
    bool any_ran = false;
    for (size_t i = 0; i < g->judgement->n_cases; i++) any_ran |= g->evidence[i].series[RS_HEAD].count > 0;
    for (size_t i = 0; i < g->judgement->n_cases; i++) {
        rs_judged_case *judged = &g->judgement->cases[i];
        if (judged->example[RS_HEAD]) {
            check_sharing(g, i);
            report_errors(g, i, any_ran);
        } else {
            report_lost(g, judged);
        }
        for (rs_role role = 0; role < RS_N_ROLES; role++) publish_points(g->pool, &g->evidence[i], role);
    }
}

static bool gather(gathering *g) {
    g->evidence = rs_pool_array(g->pool, g->judgement->n_cases, sizeof *g->evidence);
    g->showings = rs_pool_array(g->pool, g->judgement->n_cases, sizeof *g->showings);
    if (!g->evidence || !g->showings) return false;
    for (size_t i = 0; i < g->judgement->n_cases; i++) open_case(g, i);
    each_run(g, take_run);
    each_run(g, check_attendance);
    close_cases(g);
    return true;
}

rs_evidence *rs_gather_cases(rs_judgement *judgement) {
    gathering g = {.judgement = judgement, .comparison = judgement->comparison, .pool = judgement->pool};
    bool gathered = rs_roster_fill(&g.roster, judgement) && gather(&g);
    rs_roster_free(&g.roster);
    return gathered ? g.evidence : NULL;
}
