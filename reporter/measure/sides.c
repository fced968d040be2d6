/* What each side of a comparison is, and getting it ready to run. */
#include <stdlib.h>
#include <string.h>

#include "reporter/git/git.h"
#include "reporter/measure/baselines.h"
#include "reporter/measure/builds.h"
#include "reporter/measure/session.h"

static bool is_same_file(const char *path, const char *other) {
    rs_path a, b;
    return other && realpath(path, a.text) && realpath(other, b.text) && !strcmp(a.text, b.text);
}

static rs_status use_file(rs_session *session, rs_role role, const char *text, rs_error *err) {
    rs_path path;
    rs_reading reading;
    RS_TRY(rs_baseline_find(&path, text, session->flags->suite.suite, err));
    if (is_same_file(path.text, session->flags->pair.save))
        return rs_fail(err, RS_INVALID, "--save would write over the %s, %s; name another file", rs_role_name(role),
                       path.text);
    RS_TRY(rs_string_set(&session->comparison->sides[role].file, path.text, err));
    RS_TRY(rs_read_path(&reading, path.text, session->flags->runner.tables, err));
    session->kinds[role] = RS_SIDE_FILE;
    rs_status status = rs_comparison_add_run(session->comparison, role, RS_APART, &reading.result, err);
    rs_reading_free(&reading);
    return status;
}

static rs_status use_record(rs_session *session, rs_role role, const char *text, rs_error *err) {
    const rs_compare_flags *flags = session->flags;
    rs_side *side = &session->comparison->sides[role];
    rs_result record;
    RS_TRY(rs_string_set(&side->file, text, err));
    RS_TRY(rs_history_baseline(&record, &side->commit, &flags->history, flags->suite.suite,
                               rs_after(text, RS_HISTORY_SIDE), err));
    session->kinds[role] = RS_SIDE_FILE;
    return rs_comparison_add_run(session->comparison, role, RS_APART, &record, err);
}

static rs_status use_command(rs_session *session, rs_role role, rs_side_kind kind, const char *command,
                             const char *commit, rs_error *err) {
    if (!command)
        return rs_fail(err, RS_INVALID, "the %s is a revision: say how to run it with --run CMD", rs_role_name(role));
    if (!*command) return rs_fail(err, RS_INVALID, "the %s's command is empty", rs_role_name(role));
    rs_side *side = &session->comparison->sides[role];
    RS_TRY(rs_string_set(&side->command, command, err));
    RS_TRY(rs_string_set(&side->commit, commit, err));
    session->kinds[role] = kind;
    session->runners[role] = (rs_runner){.role = role, .command = command, .commit = side->commit};
    return RS_OK;
}

static rs_status use_given(rs_session *session, rs_role role, rs_error *err) {
    const char *text = session->flags->side.sides[role];
    if (!text) return RS_OK;
    if (rs_after(text, RS_HISTORY_SIDE)) return use_record(session, role, text, err);
    if (rs_names_baseline(text)) return use_file(session, role, text, err);
    /* Beside a base that does not run, the head is the project as it stands, which `record` would build too. */
    bool in_checkout = role == RS_HEAD && session->kinds[RS_BASE] != RS_SIDE_COMMAND;
    return use_command(session, role, in_checkout ? RS_SIDE_CHECKOUT : RS_SIDE_COMMAND, text,
                       session->flags->commits[role], err);
}

static rs_status use_revisions(rs_session *session, rs_error *err) {
    const char *run = session->flags->runner.run;
    rs_git_range range;
    rs_status status;
    RS_CHECK(rs_git_parse_range(&range, session->flags->build.git, err));
    RS_CHECK(use_command(session, RS_BASE, RS_SIDE_REVISION, run, range.from, err));
    RS_CHECK(use_command(session, RS_HEAD, RS_SIDE_REVISION, run, range.to, err));
done:
    rs_git_range_free(&range);
    return status;
}

static rs_status use_anchor(rs_session *session, rs_error *err) {
    const char *anchor = session->flags->gate.anchor;
    if (!anchor) return RS_OK;
    if (rs_after(anchor, RS_HISTORY_SIDE)) return use_record(session, RS_ANCHOR, anchor, err);
    if (rs_names_baseline(anchor)) return use_file(session, RS_ANCHOR, anchor, err);
    char *commit;
    rs_status status = rs_git_resolve(&commit, NULL, anchor, err);
    if (status != RS_OK) return rs_fail(err, status, "--anchor %s is no file, and %s", anchor, err->message);
    status = use_command(session, RS_ANCHOR, RS_SIDE_REVISION, session->flags->runner.run, commit, err);
    free(commit);
    return status;
}

/* Revisions and commands exclude each other, but flags for the one win over a config for the other. */
static rs_status prefers_revisions(bool *revisions, const rs_compare_flags *flags, const rs_args *args, rs_error *err) {
    *revisions = flags->build.git != NULL;
    if (!*revisions || (!flags->side.sides[RS_BASE] && !flags->side.sides[RS_HEAD])) return RS_OK;
    rs_option_source git = rs_args_source(args, "git"), base = rs_args_source(args, "base"),
                     head = rs_args_source(args, "head"), commands = base > head ? base : head;
    if (git == commands) return rs_fail(err, RS_INVALID, "--git names both sides: leave out --base and --head");
    *revisions = git > commands;
    return RS_OK;
}

rs_status rs_session_choose_sides(rs_session *session, const rs_args *args, rs_error *err) {
    const rs_compare_flags *flags = session->flags;
    const rs_side_kind *kinds = session->kinds;
    bool revisions;
    RS_TRY(prefers_revisions(&revisions, flags, args, err));
    if (revisions) {
        RS_TRY(use_revisions(session, err));
    } else {
        RS_TRY(use_given(session, RS_BASE, err));
        RS_TRY(use_given(session, RS_HEAD, err));
    }
    if (kinds[RS_HEAD] == RS_SIDE_COMMAND && rs_args_typed(args, "build") && *flags->build.build)
        return rs_fail(err, RS_INVALID, "--build has no effect on two commands; use --prepare, or --git with --run");
    if (flags->against_itself) RS_TRY(use_command(session, RS_BASE, RS_SIDE_CHECKOUT, flags->runner.run, NULL, err));
    if (!kinds[RS_HEAD] && flags->runner.run)
        RS_TRY(use_command(session, RS_HEAD, RS_SIDE_CHECKOUT, flags->runner.run, flags->commits[RS_HEAD], err));
    RS_TRY(use_given(session, RS_REFERENCE, err));
    RS_TRY(use_anchor(session, err));
    if (kinds[RS_HEAD] && (kinds[RS_BASE] || kinds[RS_REFERENCE] || kinds[RS_ANCHOR] || flags->gate.thresholds))
        return RS_OK;
    return rs_fail(err, RS_INVALID, "name two sides: --base CMD --head CMD, or --git BASE --build CMD --run CMD");
}

static rs_status build_revision(rs_session *session, rs_role role, rs_error *err) {
    rs_worktree *worktree = &session->worktrees[role];
    RS_TRY(rs_build_revision(worktree, &session->rig, &session->runners[role], &session->flags->build, err));
    if (!worktree->changes) return rs_string_set(&session->comparison->sides[role].commit, worktree->commit, err);
    return rs_comparison_add_note(session->comparison, err, "The head is %.12s with uncommitted changes.",
                                  worktree->commit);
}

/* Two sides in the checkout are one build against itself. */
static rs_status build_checkout(rs_session *session, rs_role role, rs_error *err) {
    rs_build_flags flags = session->flags->build;
    if (role == RS_HEAD && session->kinds[RS_BASE] == RS_SIDE_CHECKOUT) flags.build = NULL;
    return rs_build_checkout(&session->rig, &session->runners[role], &flags, err);
}

/* Commands show no sources, but their preparations can still install over each other. */
static bool are_prepared_commands(const rs_session *session, rs_role role) {
    return role == RS_BASE && session->flags->runner.prepare && session->kinds[RS_BASE] == RS_SIDE_COMMAND &&
           session->kinds[RS_HEAD] == RS_SIDE_COMMAND;
}

static bool needs_check_of_own_code(const rs_session *session, rs_role role) {
    return session->changes[role].sources || are_prepared_commands(session, role);
}

/* A preparation is told its side, and so may set the two up differently. */
static bool may_be_same_code(const rs_session *session, rs_role role) {
    const rs_runner_flags *flags = &session->flags->runner;
    bool prepares_apart = flags->prepare && strstr(flags->prepare, "RELSPEED_SIDE");
    const rs_changed_files *changes = &session->changes[role];
    return role == RS_BASE && changes->prose && !changes->sources && !flags->no_warmup && !prepares_apart;
}

static rs_status plan_check_of_own_code(rs_session *session, rs_role role, rs_error *err) {
    if (session->kinds[role] == RS_SIDE_REVISION && session->kinds[RS_HEAD] == RS_SIDE_REVISION)
        RS_TRY(rs_list_changed_files(&session->changes[role], rs_worktree_content(&session->worktrees[role]),
                                     rs_worktree_content(&session->worktrees[RS_HEAD]), err));
    if (needs_check_of_own_code(session, role) || may_be_same_code(session, role))
        session->rig.sides[role].traces_run = session->rig.sides[RS_HEAD].traces_run = true;
    if (!may_be_same_code(session, role)) return RS_OK;
    for (rs_role side = RS_BASE; side <= RS_HEAD; side++)
        rs_worktree_age_files(&session->worktrees[side], session->changes[role].prose);
    return RS_OK;
}

rs_status rs_session_set_up_sides(rs_session *session, rs_error *err) {
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        const rs_runner *runner = &session->runners[role];
        session->rig.sides[role].traced.name = rs_role_name(role);
        session->rig.sides[role].traces_builds = role <= RS_HEAD && are_prepared_commands(session, RS_BASE);
        if (session->kinds[role] == RS_SIDE_REVISION) RS_TRY(build_revision(session, role, err));
        if (session->kinds[role] == RS_SIDE_CHECKOUT) RS_TRY(build_checkout(session, role, err));
        if (runner->command) RS_TRY(rs_rig_prepare(&session->rig, runner, err));
    }
    RS_TRY(plan_check_of_own_code(session, RS_BASE, err));
    return plan_check_of_own_code(session, RS_ANCHOR, err);
}

/* A timed run is never traced, so --no-warmup cannot spare this one. */
static rs_status trace_run(rs_session *session, rs_role role, rs_error *err) {
    const rs_footprint *ran = &session->rig.sides[role].traced.ran;
    rs_outcome outcome = {0};
    if (!ran->files)
        RS_TRY(rs_rig_run(&outcome, &session->rig, &session->runners[role], RS_RUN_WARMUP, session->flags->only_cases,
                          err));
    rs_reading_free(&outcome.reading);
    if (!ran->incomplete || role != RS_HEAD) return RS_OK;
    return rs_comparison_add_note(session->comparison, err,
                                  "That each side runs its own code could not be checked in full, as the benchmark "
                                  "could not be traced, or runs in a container or on another machine.");
}

static rs_traced_pair pair_with_head(const rs_session *session, rs_role role, const json_t *changed) {
    return (rs_traced_pair){.head = &session->rig.sides[RS_HEAD].traced,
                            .other = &session->rig.sides[role].traced,
                            .checkout = session->worktrees[RS_HEAD].checkout,
                            .command = session->runners[RS_HEAD].command,
                            .changed = changed};
}

static rs_status find_unused_change(rs_session *session, rs_error *err) {
    rs_traced_pair pair = pair_with_head(session, RS_BASE, session->changes[RS_BASE].prose);
    if (!may_be_same_code(session, RS_BASE) || !rs_changed_files_are_unused(&pair)) return RS_OK;
    const char *first = json_string_value(json_array_get(pair.changed, 0));
    size_t n_others = json_array_size(pair.changed) - 1;
    char **words = &session->comparison->unused_change;
    return n_others ? rs_string_format(words, err, "%s and %zu more", first, n_others)
                    : rs_string_set(words, first, err);
}

rs_status rs_session_check_own_code(rs_session *session, rs_error *err) {
    bool checks = needs_check_of_own_code(session, RS_BASE) || needs_check_of_own_code(session, RS_ANCHOR);
    for (rs_role role = 0; checks && role < RS_N_ROLES; role++)
        if (session->rig.sides[role].traces_run) RS_TRY(trace_run(session, role, err));
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        if (!needs_check_of_own_code(session, role)) continue;
        rs_traced_pair pair = pair_with_head(session, role, session->changes[role].sources);
        session->rig.last.tail[0] = '\0';
        RS_TRY(rs_check_own_code(&pair, err));
    }
    return find_unused_change(session, err);
}
