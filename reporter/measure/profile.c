/* Where the time went: further runs, untimed, for the cases that failed. */
#include "reporter/measure/names.h"
#include "reporter/measure/round.h"

/* The blame takes each part's median, so that one disturbed process is outvoted. */
enum { PROFILES_A_SIDE = 3 };

static bool has_parts(const rs_result *result) {
    for (size_t i = 0; i < result->n_cases; i++)
        if (result->cases[i].n_parts) return true;
    return false;
}

/* The sides take turns. The first run without parts ends it. */
static rs_status profile_sides(rs_session *session, rs_text_list failing, rs_error *err) {
    static const rs_role roles[] = {RS_HEAD, RS_BASE, RS_ANCHOR};
    for (size_t i = 0; i < PROFILES_A_SIDE * RS_COUNT(roles); i++) {
        rs_role role = roles[i % RS_COUNT(roles)];
        if (!session->runners[role].command) continue;
        rs_outcome outcome;
        RS_TRY(rs_round_run_side(&outcome, session, role, RS_RUN_PROFILE, failing, err));
        bool profiles = has_parts(&outcome.reading.result);
        rs_status status = RS_OK;
        if (profiles) status = rs_comparison_add_profile(session->comparison, role, &outcome.reading.result, err);
        rs_reading_free(&outcome.reading);
        if (status != RS_OK || !profiles) return status;
    }
    return RS_OK;
}

rs_status rs_session_profile(rs_session *session, rs_error *err) {
    if (session->flags->pair.no_profile || session->flags->runner.time_command) return RS_OK;
    rs_judgement judgement;
    rs_names failing = {0};
    RS_TRY(rs_judge(&judgement, session->comparison, err));
    rs_status status = rs_names_add_judged(&failing, &judgement, rs_case_lost_speed, err);
    rs_judgement_free(&judgement);
    rs_error trouble;
    if (status == RS_OK && failing.list.count && profile_sides(session, failing.list, &trouble) != RS_OK)
        status = rs_comparison_add_note(session->comparison, err, "Profiling stopped: %s.", trouble.message);
    rs_names_free(&failing);
    return status;
}
