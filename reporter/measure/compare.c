#include "reporter/measure/compare.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "reporter/judge/interval.h"
#include "reporter/measure/session.h"
#include "reporter/measure/settle.h"
#include "reporter/secrets/data.h"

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
    session->comparison->elapsed_s += rs_now_s() - start_s;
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

static bool same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

/* The working tree has no commit until it is built, so nothing shows that it is what was measured. */
static rs_status check_same_side(const rs_session *session, const rs_comparison *earlier, rs_role role, rs_error *err) {
    const rs_side *now = &session->comparison->sides[role], *then = &earlier->sides[role];
    if (session->kinds[role] == RS_SIDE_REVISION && !now->commit)
        return rs_fail(err, RS_INVALID, "cannot resume with the working tree as the head; give --git BASE..HEAD");
    bool by_commit = now->commit && now->command;
    if (!now->command == !then->command &&
        same_text(by_commit ? now->commit : now->command, by_commit ? then->commit : then->command))
        return RS_OK;
    return rs_fail(err, RS_INVALID, "cannot resume: the %s is not the one that was measured, %.200s",
                   rs_role_name(role),
                   by_commit && then->commit ? then->commit
                   : then->command           ? then->command
                                             : "which ran no command");
}

/* Moves the pairs over. Sides that are files have been read afresh. */
static rs_status take_over(rs_session *session, rs_comparison *earlier, rs_error *err) {
    rs_comparison *comparison = session->comparison;
    for (rs_role role = 0; role < RS_N_ROLES; role++) RS_TRY(check_same_side(session, earlier, role, err));
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        rs_side *now = &comparison->sides[role], *then = &earlier->sides[role];
        if (now->n_runs || then->file) continue;
        now->runs = then->runs;
        now->n_runs = then->n_runs;
        then->runs = NULL;
        then->n_runs = 0;
    }
    comparison->pairs = earlier->pairs;
    comparison->n_pairs = earlier->n_pairs;
    earlier->pairs = NULL;
    earlier->n_pairs = 0;
    comparison->max_pairs = earlier->max_pairs; /* the planned looks, and so the risks, stay as they were */
    comparison->seed = earlier->seed;
    comparison->elapsed_s = earlier->elapsed_s;
    return RS_OK;
}

/* `earlier` is a comparison to go on with, or NULL. */
static rs_status compare(rs_comparison *comparison, rs_comparison *earlier, const rs_compare_flags *flags,
                         const rs_args *args, rs_error *err) {
    rs_comparison_init(comparison);
    rs_session session = {.comparison = comparison, .flags = flags};
    RS_TRY(rs_flags_apply(comparison, &flags->suite, &flags->gate, args, RS_FROM_DEFAULT, err));
    if (flags->pair.save) RS_TRY(rs_file_check_writable(flags->pair.save, err));
    RS_TRY(rs_session_choose_sides(&session, args, err));
    RS_TRY(rs_session_write_repeat(&session, args, err));
    RS_TRY(rs_hide_secrets_in_comparison(comparison, err));
    RS_TRY(rs_hide_secrets_in_runs(comparison, err));
    if (!something_runs(&session) && !earlier) return RS_OK;
    RS_TRY(plan_pairs(comparison, &flags->pair, args, err));
    rs_status status = rs_rig_open(&session.rig, &flags->runner, err);
    if (status == RS_OK && earlier) status = take_over(&session, earlier, err);
    if (status == RS_OK) status = measure(&session, err);
    rs_rig_close(&session.rig);
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        rs_worktree_close(&session.worktrees[role]);
        json_decref(session.changes[role].sources);
        json_decref(session.changes[role].prose);
    }
    return status == RS_OK ? rs_hide_secrets_in_comparison(comparison, err) : status;
}

static void swap(rs_comparison *a, rs_comparison *b) {
    rs_comparison first = *a;
    *a = *b;
    *b = first;
}

/* Why the live pairs settled nothing, or NULL if they did. */
static const char *find_trouble(const rs_judgement *live) {
    if (live->comparison->n_failures) return live->comparison->failures[0].message;
    if (rs_interrupt_signal()) return "they were interrupted";
    if (live->n_problems) return live->problems[0];
    return live->verdict == RS_VERDICT_INVALID ? live->worst_first[0]->problem : NULL;
}

static rs_status settle(rs_comparison *comparison, const rs_settlement *plan, const rs_args *args, rs_error *err) {
    rs_comparison live;
    rs_judgement judgement = {0};
    rs_status status;
    RS_CHECK(compare(&live, NULL, &plan->flags, args, err));
    RS_CHECK(rs_judge(&judgement, &live, err));
    const char *trouble = find_trouble(&judgement);
    if (trouble) {
        status =
            rs_comparison_add_note(comparison, err, "Live pairs could not stand in for the baseline: %s.", trouble);
        goto done;
    }
    RS_CHECK(rs_string_set(&live.repeat, comparison->repeat, err));
    RS_CHECK(rs_comparison_add_note(&live, err,
                                    "The head seemed slower than the baseline, so it was measured again in live pairs "
                                    "against the baseline's commit."));
    swap(comparison, &live);
done:
    rs_judgement_free(&judgement);
    rs_comparison_free(&live);
    return status;
}

rs_status rs_compare(rs_comparison *comparison, const rs_compare_flags *flags, const rs_args *args, rs_error *err) {
    RS_TRY(compare(comparison, NULL, flags, args, err));
    if (rs_interrupt_signal()) return RS_OK;
    rs_settlement plan;
    rs_status status = rs_settlement_plan(&plan, comparison, flags, err);
    if (status == RS_OK && plan.possible) status = settle(comparison, &plan, args, err);
    rs_settlement_free(&plan);
    return status;
}

static rs_status has_pairs_to_come(bool *more, const rs_comparison *comparison, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    bool broken = judgement.verdict == RS_VERDICT_INVALID && !judgement.acceptable;
    bool has_looked = judgement.pairs >= rs_next_look(0, comparison->max_pairs);
    *more = !broken && judgement.pairs < comparison->max_pairs &&
            (judgement.n_undecided || (comparison->stopped && !has_looked));
    rs_judgement_free(&judgement);
    return RS_OK;
}

rs_status rs_compare_resume(rs_comparison *comparison, const rs_compare_flags *flags, const rs_args *args,
                            rs_error *err) {
    bool more;
    RS_TRY(rs_flags_apply(comparison, &flags->suite, &flags->gate, args, RS_FROM_DEFAULT, err));
    RS_TRY(has_pairs_to_come(&more, comparison, err));
    if (!more) return RS_OK;
    rs_compare_flags to_the_end = *flags;
    to_the_end.pair.keep_going = true;
    rs_comparison resumed;
    rs_status status = compare(&resumed, comparison, &to_the_end, args, err);
    if (resumed.n_pairs) swap(comparison, &resumed);
    rs_comparison_free(&resumed);
    return status;
}
