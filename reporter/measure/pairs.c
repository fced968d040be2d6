/* The measuring loop: pairs in balanced order, planned looks, and further pairs for the undecided cases alone. */
#include <math.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/random.h"
#include "reporter/judge/condense.h"
#include "reporter/judge/interval.h"
#include "reporter/measure/names.h"
#include "reporter/measure/round.h"

typedef struct {
    rs_session *session;
    rs_names wanted;      /* none: all */
    rs_names cases;       /* those in a pair, once they are known */
    size_t batch_size;    /* 0: each side runs them whole */
    int kept;             /* pairs that count */
    int look;             /* the number of pairs at the next look; 0 when measuring is over */
    double pair_s, run_s; /* how long the last pair took, and each of its sides on average */
    bool has_planned_batches;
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
    const rs_text_list only = l->kept ? l->wanted.list : session->flags->only_cases;
    for (size_t i = 0; i < only.count; i++) RS_TRY(rs_names_add(&l->wanted, only.items[i], err));
    for (rs_role role = 0; role < RS_N_ROLES && !session->flags->runner.no_warmup; role++) {
        if (!runs(l, role) || only_informs(l, role)) continue;
        rs_outcome outcome;
        RS_TRY(rs_round_run_side(&outcome, session, role, RS_RUN_WARMUP, only, err));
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
    if (l->cases.list.count == 0)
        snprintf(rig->progress, sizeof rig->progress, "pair %d of %d; ", l->kept + 1, l->look);
    else
        snprintf(rig->progress, sizeof rig->progress, "pair %d of %d, %zu %s, about %s left; ", l->kept + 1, l->look,
                 l->cases.list.count, l->cases.list.count == 1 ? "case" : "cases",
                 rs_duration((l->look - l->kept) * l->pair_s).text);
}

static rs_status store_run(rs_comparison *comparison, rs_role role, rs_result *result, rs_error *err) {
    RS_TRY(rs_comparison_add_run(comparison, role, (int)comparison->n_pairs - 1, result, err));
    return rs_condense_last_run(&comparison->sides[role], err);
}

static rs_status store_pair(loop *l, rs_round *round, rs_error *err) {
    rs_comparison *comparison = l->session->comparison;
    const rs_text_list wanted = l->wanted.list;
    RS_TRY(rs_comparison_add_pair(comparison, wanted.count ? wanted.items : NULL, wanted.count, err));
    const char *disturbed = NULL;
    for (size_t i = 0; i < round->n_sides; i++) {
        rs_reading *reading = &round->outcomes[i].reading;
        if (round->outcomes[i].disturbed[0]) disturbed = round->outcomes[i].disturbed;
        RS_TRY(store_run(comparison, round->order[i], &reading->result, err));
        /* A head that prints "Speed stats" brings its own reference. */
        if (round->order[i] == RS_HEAD && reading->reference.n_cases && !l->session->kinds[RS_REFERENCE])
            RS_TRY(store_run(comparison, RS_REFERENCE, &reading->reference, err));
    }
    l->kept += !disturbed;
    if (!disturbed) return RS_OK;
    RS_TRY(rs_string_set(&comparison->pairs[comparison->n_pairs - 1].dropped, disturbed, err));
    return rs_rig_drop(&l->session->rig, disturbed, err);
}

static rs_status run_round(loop *l, rs_round *round, rs_error *err) {
    bool complete = false;
    if (l->batch_size) RS_TRY(rs_round_run_batches(round, &complete, l->session, l->cases.list, l->batch_size, err));
    if (complete) return RS_OK;
    l->batch_size = 0;
    rs_round_free_outcomes(round);
    return rs_round_run(round, l->session, l->wanted.list, err);
}

/* A pair is stored whole or not at all. */
static rs_status measure_pair(loop *l, rs_error *err) {
    rs_round round = {0};
    round.n_sides = choose_order(round.order, l);
    double start_s = rs_now_s();
    describe_progress(l);
    rs_status status = run_round(l, &round, err);
    l->pair_s = rs_now_s() - start_s;
    l->run_s = l->pair_s / (double)round.n_sides;
    if (status == RS_OK) status = store_pair(l, &round, err);
    rs_round_free_outcomes(&round);
    return status;
}

static bool is_undecided(const rs_judged_case *c) { return c->wants_more; }

static bool any_case(const rs_judged_case *c) { return c != NULL; }

static rs_status narrow_to_undecided(loop *l, const rs_judgement *judgement, rs_error *err) {
    rs_names_free(&l->cases);
    RS_TRY(rs_names_add_judged(&l->cases, judgement, is_undecided, err));
    if (judgement->n_undecided == judgement->n_cases && !judgement->comparison->rules.cases) return RS_OK;
    rs_names_free(&l->wanted);
    return rs_names_add_judged(&l->wanted, judgement, is_undecided, err);
}

/* No further pair can help once something is broken, or if none of the cases can be compared. */
static bool is_hopeless(const rs_judgement *judgement) {
    if (judgement->verdict != RS_VERDICT_INVALID) return false;
    return !judgement->acceptable || !judgement->gated;
}

/* The first pair is looked at too, but its times decide nothing: it shows whether the sides can be compared at all. */
static rs_status plan_next_look(loop *l, const rs_judgement *judgement, rs_error *err) {
    const rs_pair_flags *flags = &l->session->flags->pair;
    rs_comparison *comparison = l->session->comparison;
    if (!l->cases.list.count) RS_TRY(rs_names_add_judged(&l->cases, judgement, any_case, err));
    if (!judgement->gated && has_only_reference(l)) l->look = (int)fmin(informing_pairs(l), comparison->max_pairs);
    if (is_hopeless(judgement)) l->look = 0;
    if (!l->look || l->kept < l->look) return RS_OK;
    l->look = rs_next_look(l->kept, comparison->max_pairs);
    if (l->kept < flags->min_pairs) return RS_OK;
    if (!judgement->n_undecided) l->look = 0;
    if (!l->look) return RS_OK;
    if (judgement->verdict < RS_VERDICT_FAIL || flags->keep_going) return narrow_to_undecided(l, judgement, err);
    l->look = 0;
    return rs_string_format(&comparison->stopped, err, RS_STOPPED_WHEN_CERTAIN ", with %zu %s still undecided",
                            judgement->n_undecided, judgement->n_undecided == 1 ? "case" : "cases");
}

static rs_status take_look(loop *l, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, l->session->comparison, err));
    rs_status status = plan_next_look(l, &judgement, err);
    rs_judgement_free(&judgement);
    return status;
}

/* The first look is always reached: a head that is many times slower must not use up the budget and go unjudged. */
static bool is_out_of_time(const loop *l, double start_s) {
    double budget_s = l->session->flags->pair.budget_s;
    return budget_s > 0 && l->kept >= rs_next_look(0, l->session->comparison->max_pairs) &&
           rs_now_s() + l->pair_s > start_s + budget_s;
}

static rs_status measure_pairs(loop *l, rs_error *err) {
    for (double start_s = rs_now_s(); l->look;) {
        if (is_out_of_time(l, start_s))
            return rs_string_format(&l->session->comparison->stopped, err, "the budget of %s ran out",
                                    rs_duration(l->session->flags->pair.budget_s).text);
        int before = l->kept;
        RS_TRY(measure_pair(l, err));
        if (l->kept == before) continue;
        if (l->kept == 1 || l->kept == l->look) RS_TRY(take_look(l, err));
        if (l->look && !l->has_planned_batches)
            RS_TRY(rs_round_plan_batches(&l->batch_size, l->session, l->cases.list, l->run_s, err));
        l->has_planned_batches = true;
    }
    return RS_OK;
}

/* Before the first look no case is decided, whatever its interval says. */
static rs_status take_stock(loop *l, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, l->session->comparison, err));
    l->kept = judgement.pairs;
    bool has_looked = l->kept >= rs_next_look(0, l->session->comparison->max_pairs);
    rs_status status = has_looked ? narrow_to_undecided(l, &judgement, err) : RS_OK;
    rs_judgement_free(&judgement);
    return status;
}

rs_status rs_session_measure(rs_session *session, rs_error *err) {
    loop l = {.session = session};
    rs_status status = session->comparison->n_pairs ? take_stock(&l, err) : RS_OK;
    l.look = rs_next_look(l.kept, session->comparison->max_pairs);
    if (status == RS_OK) status = warm_up(&l, err);
    if (status == RS_OK) status = rs_session_check_own_code(session, err);
    if (status == RS_OK) status = measure_pairs(&l, err);
    session->rig.progress[0] = '\0';
    rs_names_free(&l.wanted);
    rs_names_free(&l.cases);
    return status;
}
