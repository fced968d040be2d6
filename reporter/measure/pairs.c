/* The measuring loop: pairs in balanced order, planned looks, and further pairs for the undecided cases alone. */
#include <math.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/random.h"
#include "reporter/measure/names.h"
#include "reporter/measure/session.h"

typedef struct {
    rs_session *session;
    rs_names wanted; /* none: all */
    size_t n_cases;  /* in a pair, once known */
    int kept;        /* pairs that count */
    int look;        /* the number of pairs at the next look; 0 when measuring is over */
    double start_s, pair_s;
} loop;

static bool runs(const loop *l, rs_role role) { return l->session->runners[role].command != NULL; }

static bool only_informs(const loop *l, rs_role role) {
    return role == RS_REFERENCE && !rs_rules_gate_reference(&l->session->comparison->rules);
}

static bool has_only_reference(const loop *l) {
    return !l->session->kinds[RS_BASE] && !l->session->kinds[RS_ANCHOR] && runs(l, RS_REFERENCE);
}

/* The pairs in which a reference that only informs takes part. */
static int informing_pairs(const loop *l) {
    const rs_compare_flags *flags = l->session->flags;
    bool all = has_only_reference(l) && flags->pair.min_pairs > flags->side.reference_runs;
    return all ? flags->pair.min_pairs : flags->side.reference_runs;
}

/* Each even pair draws an order and the next one mirrors it, so any side precedes any other in half of the pairs.
 * A dropped pair is repeated in its own order. A reference that only informs never stands between gated sides. */
static size_t choose_order(rs_role order[RS_N_ROLES], const loop *l) {
    rs_random random = {l->session->comparison->seed};
    for (int block = 0; block <= l->kept / 2; block++) random.state = rs_random_bits(&random);
    size_t count = 0;
    bool reference_last = false;
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        if (!runs(l, role) || (only_informs(l, role) && l->kept >= informing_pairs(l))) continue;
        if (only_informs(l, role) && !has_only_reference(l)) {
            reference_last = true;
            continue;
        }
        size_t place = rs_random_below(&random, count + 1);
        order[count] = role;
        order[count++] = order[place];
        order[place] = role;
    }
    for (size_t i = 0; l->kept % 2 && i < count / 2; i++) {
        rs_role first = order[i];
        order[i] = order[count - 1 - i];
        order[count - 1 - i] = first;
    }
    if (reference_last) order[count++] = RS_REFERENCE;
    return count;
}

/* Fills caches and tunes. It also shows which cases --cases selects. */
static rs_status warm_up(loop *l, rs_error *err) {
    rs_session *session = l->session;
    const rs_text_list only = session->flags->only_cases;
    for (size_t i = 0; i < only.count; i++) RS_TRY(rs_names_add(&l->wanted, only.items[i], err));
    for (rs_role role = 0; role < RS_N_ROLES && !session->flags->runner.no_warmup; role++) {
        if (!runs(l, role) || only_informs(l, role)) continue;
        rs_outcome outcome;
        RS_TRY(rs_rig_run(&outcome, &session->rig, &session->runners[role], RS_RUN_WARMUP, only, err));
        const rs_result *result = &outcome.reading.result;
        rs_status status =
            only.count ? RS_OK : rs_names_add_selected(&l->wanted, result, &session->comparison->rules, err);
        rs_reading_free(&outcome.reading);
        RS_TRY(status);
    }
    return RS_OK;
}

static void describe_progress(const loop *l) {
    rs_rig *rig = &l->session->rig;
    if (l->n_cases == 0)
        snprintf(rig->progress, sizeof rig->progress, "pair %d of %d; ", l->kept + 1, l->look);
    else
        snprintf(rig->progress, sizeof rig->progress, "pair %d of %d, %zu %s, about %s left; ", l->kept + 1, l->look,
                 l->n_cases, l->n_cases == 1 ? "case" : "cases", rs_duration((l->look - l->kept) * l->pair_s).text);
}

static rs_status store_pair(loop *l, const rs_role *order, rs_outcome *outcomes, size_t count, rs_error *err) {
    rs_comparison *comparison = l->session->comparison;
    const rs_text_list wanted = l->wanted.list;
    RS_TRY(rs_comparison_add_pair(comparison, wanted.count ? wanted.items : NULL, wanted.count, err));
    int pair = (int)comparison->n_pairs - 1;
    const char *disturbed = NULL;
    for (size_t i = 0; i < count; i++) {
        rs_reading *reading = &outcomes[i].reading;
        if (outcomes[i].disturbed[0]) disturbed = outcomes[i].disturbed;
        RS_TRY(rs_comparison_add_run(comparison, order[i], pair, &reading->result, err));
        /* A head that prints "Speed stats" brings its own reference. */
        if (order[i] == RS_HEAD && reading->reference.n_cases && !l->session->kinds[RS_REFERENCE])
            RS_TRY(rs_comparison_add_run(comparison, RS_REFERENCE, pair, &reading->reference, err));
    }
    l->kept += !disturbed;
    if (!disturbed) return RS_OK;
    RS_TRY(rs_string_set(&comparison->pairs[pair].dropped, disturbed, err));
    return rs_rig_drop(&l->session->rig, disturbed, err);
}

/* A pair is stored whole or not at all. */
static rs_status measure_pair(loop *l, rs_error *err) {
    rs_session *session = l->session;
    rs_role order[RS_N_ROLES];
    rs_outcome outcomes[RS_N_ROLES] = {0};
    size_t count = choose_order(order, l);
    double start_s = rs_now_s();
    rs_status status = RS_OK;
    describe_progress(l);
    for (size_t i = 0; i < count; i++)
        RS_CHECK(
            rs_rig_run(&outcomes[i], &session->rig, &session->runners[order[i]], RS_RUN_TIMED, l->wanted.list, err));
    l->pair_s = rs_now_s() - start_s;
    RS_CHECK(store_pair(l, order, outcomes, count, err));
done:
    for (size_t i = 0; i < count; i++) rs_reading_free(&outcomes[i].reading);
    return status;
}

static bool is_undecided(const rs_judged_case *c) { return c->wants_more; }

static rs_status narrow_to_undecided(loop *l, const rs_judgement *judgement, rs_error *err) {
    if (judgement->n_undecided == judgement->n_cases) return RS_OK;
    rs_names_free(&l->wanted);
    l->n_cases = judgement->n_undecided;
    return rs_names_add_judged(&l->wanted, judgement, is_undecided, err);
}

/* The first pair is looked at too, but its times decide nothing: it shows whether the sides can be compared at all. */
static rs_status plan_next_look(loop *l, const rs_judgement *judgement, rs_error *err) {
    const rs_pair_flags *flags = &l->session->flags->pair;
    if (l->kept == 1) l->n_cases = judgement->n_cases;
    bool broken = judgement->verdict == RS_VERDICT_INVALID && !judgement->acceptable;
    bool ungated = !judgement->gated && has_only_reference(l);
    if (ungated) l->look = (int)fmin(informing_pairs(l), l->session->comparison->max_pairs);
    if (!broken && l->kept < l->look) return RS_OK;
    bool more = !broken && (l->kept < flags->min_pairs || judgement->n_undecided > 0);
    l->look = more ? rs_next_look(l->kept, l->session->comparison->max_pairs) : 0;
    return more && l->kept >= flags->min_pairs ? narrow_to_undecided(l, judgement, err) : RS_OK;
}

static rs_status take_look(loop *l, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, l->session->comparison, err));
    rs_status status = plan_next_look(l, &judgement, err);
    rs_judgement_free(&judgement);
    return status;
}

static rs_status measure_pairs(loop *l, rs_error *err) {
    rs_comparison *comparison = l->session->comparison;
    double budget_s = l->session->flags->pair.budget_s;
    l->start_s = rs_now_s();
    l->look = rs_next_look(0, comparison->max_pairs);
    while (l->look) {
        if (budget_s > 0 && l->kept > 0 && rs_now_s() + l->pair_s > l->start_s + budget_s)
            return rs_string_format(&comparison->stopped, err, "the budget of %s ran out", rs_duration(budget_s).text);
        int before = l->kept;
        RS_TRY(measure_pair(l, err));
        if (l->kept > before && (l->kept == 1 || l->kept == l->look)) RS_TRY(take_look(l, err));
    }
    return RS_OK;
}

rs_status rs_session_measure(rs_session *session, rs_error *err) {
    loop l = {.session = session};
    rs_status status = warm_up(&l, err);
    if (status == RS_OK) status = rs_session_check_own_code(session, err);
    if (status == RS_OK) status = measure_pairs(&l, err);
    session->rig.progress[0] = '\0';
    rs_names_free(&l.wanted);
    return status;
}
