/* Where the time went: further runs, untimed, for the cases that failed. A runner is first asked for its own parts. The
 * cases that get none are traced, if it uses CUDA. */
#include "reporter/trace/profile.h"
#include "reporter/measure/names.h"
#include "reporter/measure/round.h"
#include "reporter/measure/tracing.h"

/* Three runs a side outvote one disturbed process. Traces that leave much unexplained get as many again. */
enum { PROFILES_A_SIDE = 3, MAX_TRACED_CASES = 20 };
static const double most_unexplained = 0.25;

static const rs_role roles[] = {RS_HEAD, RS_BASE, RS_ANCHOR};

static bool has_parts(const rs_result *result) {
    for (size_t i = 0; i < result->n_cases; i++)
        if (result->cases[i].n_parts) return true;
    return false;
}

/* The sides take turns. The first run without parts ends it. */
static rs_status profile_sides(bool *uses_cuda, rs_session *session, rs_text_list failing, rs_error *err) {
    for (size_t i = 0; i < PROFILES_A_SIDE * RS_COUNT(roles); i++) {
        rs_role role = roles[i % RS_COUNT(roles)];
        if (!session->runners[role].command) continue;
        rs_outcome outcome;
        RS_TRY(rs_round_run_side(&outcome, session, role, RS_RUN_PROFILE, failing, err));
        *uses_cuda |= rs_rig_used_cuda(&session->rig);
        bool profiles = has_parts(&outcome.reading.result);
        rs_status status = RS_OK;
        if (profiles) status = rs_comparison_add_profile(session->comparison, role, &outcome.reading.result, err);
        rs_reading_free(&outcome.reading);
        if (status != RS_OK || !profiles) return status;
    }
    return RS_OK;
}

/* The cases that the next traced runs are for. */
typedef struct {
    rs_names names[RS_N_ROLES]; /* as each side knows them */
    size_t n_left_out;
} trace_plan;

static bool wants_trace(const rs_judged_case *c, int n_traced) {
    const rs_blame *blame = &c->blame;
    if (!rs_case_lost_speed(c) || blame->problem) return false;
    if (!blame->traced) return n_traced == 0 && !blame->n_parts;
    return n_traced != PROFILES_A_SIDE || blame->unexplained_ms > most_unexplained * blame->loss_ms;
}

static rs_status plan_traces(trace_plan *plan, const rs_session *session, int n_traced, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, session->comparison, err));
    rs_status status = RS_OK;
    for (size_t rank = 0; rank < judgement.n_cases; rank++) {
        const rs_judged_case *c = judgement.worst_first[rank];
        if (!wants_trace(c, n_traced)) continue;
        rs_role other = c->tests[RS_VS_BASE].verdict == RS_VERDICT_FAIL ? RS_BASE : RS_ANCHOR;
        if (!session->runners[other].command || !session->runners[RS_HEAD].command) continue;
        if (plan->names[RS_HEAD].list.count == MAX_TRACED_CASES) {
            plan->n_left_out++;
            continue;
        }
        RS_CHECK(rs_names_add(&plan->names[RS_HEAD], c->name, err));
        RS_CHECK(rs_names_add(&plan->names[other], c->example[other]->name, err));
    }
done:
    rs_judgement_free(&judgement);
    return status;
}

/* A run that fails is the reason why its cases get no blame, and no more. `*any` tells whether some case was traced. */
static rs_status trace_side(bool *any, rs_session *session, rs_role role, rs_text_list names, bool first,
                            rs_error *err) {
    rs_result profile = {0};
    rs_outcome outcome = {0};
    rs_error trouble;
    rs_status status = rs_rig_trace(&profile, &outcome, &session->rig, &session->runners[role], names, &trouble);
    rs_reading_free(&outcome.reading);
    if (status == RS_INTERRUPTED) RS_CHECK(rs_fail(err, status, "%s", trouble.message));
    if (status != RS_OK) RS_CHECK(rs_profile_give_up(&profile, names, trouble.message, err));
    if (!first) rs_profile_drop_timelines(&profile);
    *any = has_parts(&profile);
    RS_CHECK(rs_comparison_add_profile(session->comparison, role, &profile, err));
done:
    rs_result_free(&profile);
    return status;
}

/* `*goes_on` is cleared once there is nothing more to learn. */
static rs_status trace_pair(bool *goes_on, rs_session *session, int n_traced, rs_error *err) {
    trace_plan plan = {0};
    rs_status status;
    RS_CHECK(plan_traces(&plan, session, n_traced, err));
    *goes_on = plan.names[RS_HEAD].list.count > 0;
    if (plan.n_left_out)
        RS_CHECK(rs_comparison_add_note(session->comparison, err,
                                        "The %d worst cases were traced, and %zu more were not.", MAX_TRACED_CASES,
                                        plan.n_left_out));
    for (size_t i = 0; i < RS_COUNT(roles) && *goes_on; i++) {
        rs_role role = roles[n_traced % 2 ? RS_COUNT(roles) - 1 - i : i];
        bool any = true;
        if (plan.names[role].list.count)
            RS_CHECK(trace_side(&any, session, role, plan.names[role].list, n_traced == 0, err));
        *goes_on = any || role != RS_HEAD;
    }
done:
    for (rs_role role = 0; role < RS_N_ROLES; role++) rs_names_free(&plan.names[role]);
    return status;
}

static rs_status profile_and_trace(rs_session *session, rs_text_list failing, rs_error *err) {
    bool goes_on = false;
    RS_TRY(profile_sides(&goes_on, session, failing, err));
    for (int n_traced = 0; goes_on && n_traced < 2 * PROFILES_A_SIDE; n_traced++)
        RS_TRY(trace_pair(&goes_on, session, n_traced, err));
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
    if (status == RS_OK && failing.list.count && profile_and_trace(session, failing.list, &trouble) != RS_OK)
        status = rs_comparison_add_note(session->comparison, err, "Profiling stopped: %s.", trouble.message);
    rs_names_free(&failing);
    return status;
}
