#include "reporter/measure/round.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "reporter/measure/names.h"
#include "reporter/measure/tracing.h"

/* A batch lasts this many times as long as a run of one case, so that starting a runner stays a small part of it. */
enum { BATCH_IN_SINGLE_RUNS = 8 };
static const double shortest_batch_s = 1;

static rs_status name_for_side(rs_names *names, const rs_session *session, rs_role role, rs_text_list cases,
                               const rs_result *known, rs_error *err) {
    for (size_t i = 0; i < cases.count; i++)
        RS_TRY(rs_names_add_for_side(names, cases.items[i], role, &session->comparison->rules, known, err));
    return RS_OK;
}

static rs_status run_side(rs_outcome *out, rs_session *session, rs_role role, rs_run_purpose purpose,
                          rs_text_list names, rs_error *err) {
    const rs_runner *runner = &session->runners[role];
    if (purpose != RS_RUN_TIMED) return rs_rig_run(out, &session->rig, runner, purpose, names, err);
    return rs_rig_measure(out, &session->rig, runner, &session->comparison->rules, names,
                          session->flags->against_itself, err);
}

rs_status rs_round_run_side(rs_outcome *out, rs_session *session, rs_role role, rs_run_purpose purpose,
                            rs_text_list wanted, rs_error *err) {
    rs_names names = {0};
    *out = (rs_outcome){0};
    rs_status status = name_for_side(&names, session, role, wanted, NULL, err);
    if (status == RS_OK) status = run_side(out, session, role, purpose, names.list, err);
    rs_names_free(&names);
    return status;
}

rs_status rs_round_run(rs_round *round, rs_session *session, rs_text_list wanted, rs_error *err) {
    for (size_t i = 0; i < round->n_sides; i++)
        RS_TRY(rs_round_run_side(&round->outcomes[i], session, round->order[i], RS_RUN_TIMED, wanted, err));
    return RS_OK;
}

/* How long the side takes for its first case alone; infinite if its runner cannot be asked for that. */
static rs_status time_one_case(double *seconds, rs_session *session, rs_role role, rs_error *err) {
    const rs_result *known = &session->comparison->sides[role].runs[0].result;
    const char *name = known->cases[0].name;
    rs_outcome outcome;
    double start_s = rs_now_s();
    rs_status status =
        rs_rig_run(&outcome, &session->rig, &session->runners[role], RS_RUN_WARMUP, (rs_text_list){&name, 1}, err);
    const rs_result *given = &outcome.reading.result;
    bool honoured = rs_result_find(given, name) && 2 * given->n_cases <= known->n_cases;
    *seconds = honoured ? rs_now_s() - start_s : INFINITY;
    rs_reading_free(&outcome.reading);
    return status == RS_INTERRUPTED ? status : RS_OK;
}

rs_status rs_round_plan_batches(size_t *batch_size, rs_session *session, rs_text_list cases, double run_s,
                                rs_error *err) {
    double batch_s = shortest_batch_s;
    *batch_size = 0;
    bool paired = session->runners[RS_HEAD].command &&
                  (session->runners[RS_BASE].command || session->runners[RS_ANCHOR].command ||
                   session->runners[RS_REFERENCE].command);
    if (!paired || cases.count < 2 * BATCH_IN_SINGLE_RUNS) return RS_OK;
    for (rs_role role = 0; role < RS_N_ROLES && 2 * batch_s <= run_s; role++) {
        double single_s = 0;
        if (session->runners[role].command) RS_TRY(time_one_case(&single_s, session, role, err));
        batch_s = fmax(batch_s, BATCH_IN_SINGLE_RUNS * single_s);
    }
    if (2 * batch_s <= run_s) *batch_size = (size_t)ceil((double)cases.count / floor(run_s / batch_s));
    return RS_OK;
}

/* Moves the cases that were asked for, so that one which a filter lets through in two batches counts once. */
static rs_status join(rs_result *whole, rs_result *batch, const rs_names *asked, rs_error *err) {
    if (!whole->label) RS_TRY(rs_string_set(&whole->label, batch->label, err));
    if (!whole->environment) whole->environment = json_incref(batch->environment);
    for (size_t i = 0; i < json_array_size(batch->notes); i++)
        RS_TRY(rs_result_note(whole, err, "%s", json_string_value(json_array_get(batch->notes, i))));
    for (rs_case *c = batch->cases; c < batch->cases + batch->n_cases; c++)
        if (json_object_get(asked->owner, c->name) && !rs_result_find(whole, c->name))
            RS_TRY(rs_result_take_case(whole, c, err));
    return RS_OK;
}

static rs_status run_batch(rs_outcome *whole, bool *complete, rs_session *session, rs_role role, rs_text_list cases,
                           rs_error *err) {
    rs_names asked = {0};
    rs_outcome batch = {0};
    rs_status status;
    RS_CHECK(name_for_side(&asked, session, role, cases, &session->comparison->sides[role].runs[0].result, err));
    if (!asked.list.count) goto done;
    RS_CHECK(run_side(&batch, session, role, RS_RUN_TIMED, asked.list, err));
    for (size_t i = 0; i < asked.list.count; i++)
        *complete &= rs_result_find(&batch.reading.result, asked.list.items[i]) != NULL;
    if (batch.disturbed[0]) memcpy(whole->disturbed, batch.disturbed, sizeof batch.disturbed);
    RS_CHECK(join(&whole->reading.result, &batch.reading.result, &asked, err));
    RS_CHECK(join(&whole->reading.reference, &batch.reading.reference, &asked, err));
done:
    rs_reading_free(&batch.reading);
    rs_names_free(&asked);
    return status;
}

rs_status rs_round_run_batches(rs_round *round, bool *complete, rs_session *session, rs_text_list cases,
                               size_t batch_size, rs_error *err) {
    *complete = true;
    for (size_t first = 0; first < cases.count && *complete; first += batch_size) {
        rs_text_list batch = {cases.items + first, cases.count - first < batch_size ? cases.count - first : batch_size};
        for (size_t i = 0; i < round->n_sides && *complete; i++)
            RS_TRY(run_batch(&round->outcomes[i], complete, session, round->order[i], batch, err));
    }
    return RS_OK;
}

void rs_round_free_outcomes(rs_round *round) {
    for (size_t i = 0; i < round->n_sides; i++) {
        rs_reading_free(&round->outcomes[i].reading);
        round->outcomes[i] = (rs_outcome){0};
    }
}
