#include "reporter/measure/compare.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "reporter/measure/session.h"

static bool something_runs(const rs_session *session) {
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        if (session->runners[role].command) return true;
    return false;
}

static rs_status plan_pairs(rs_comparison *comparison, const rs_pair_flags *flags, const rs_args *args, rs_error *err) {
    comparison->max_pairs = flags->max_pairs;
    if (flags->min_pairs > flags->max_pairs) {
        rs_option_source min = rs_args_source(args, "min-pairs"), max = rs_args_source(args, "max-pairs");
        if (min == max)
            return rs_fail(err, RS_INVALID, "--min-pairs %d is above --max-pairs %d", flags->min_pairs,
                           flags->max_pairs);
        if (min > max) comparison->max_pairs = flags->min_pairs;
    }
    rs_random drawn = {(uint64_t)(rs_now_s() * 1e9) ^ (uint64_t)getpid()};
    comparison->seed = rs_args_source(args, "seed") == RS_FROM_DEFAULT ? rs_random_below(&drawn, 1000000) : flags->seed;
    return RS_OK;
}

static rs_status run_sides(rs_session *session, rs_error *err) {
    RS_TRY(rs_session_set_up_sides(session, err));
    RS_TRY(rs_rig_take_gpus(&session->rig, err));
    double start_s = rs_now_s();
    rs_status status = rs_session_measure(session, err);
    session->comparison->elapsed_s = rs_now_s() - start_s;
    return status == RS_OK ? rs_session_profile(session, err) : status;
}

/* From here on, whatever goes wrong is a finding that belongs in the report. */
static rs_status measure(rs_session *session, rs_error *err) {
    rs_comparison *comparison = session->comparison;
    rs_error cause;
    rs_status status = run_sides(session, &cause);
    const char *tail = session->rig.last.tail;
    if (status == RS_OK) return RS_OK;
    if (status != RS_INTERRUPTED) return rs_comparison_add_failure(comparison, cause.message, *tail ? tail : NULL, err);
    if (comparison->n_pairs) return rs_string_set(&comparison->stopped, "interrupted", err);
    return rs_comparison_add_failure(comparison, "interrupted before the first pair was measured", NULL, err);
}

rs_status rs_compare(rs_comparison *comparison, const rs_compare_flags *flags, const rs_args *args, rs_error *err) {
    rs_comparison_init(comparison);
    rs_session session = {.comparison = comparison, .flags = flags};
    RS_TRY(rs_flags_apply(comparison, &flags->suite, &flags->gate, args, RS_FROM_DEFAULT, err));
    if (flags->pair.save) RS_TRY(rs_file_check_writable(flags->pair.save, err));
    RS_TRY(rs_session_choose_sides(&session, args, err));
    RS_TRY(rs_session_write_repeat(&session, args, err));
    if (!something_runs(&session)) return RS_OK;
    RS_TRY(plan_pairs(comparison, &flags->pair, args, err));
    rs_status status = rs_rig_open(&session.rig, &flags->runner, err);
    if (status == RS_OK) status = measure(&session, err);
    rs_rig_close(&session.rig);
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        rs_worktree_close(&session.worktrees[role]);
        json_decref(session.changed[role]);
    }
    return status;
}
