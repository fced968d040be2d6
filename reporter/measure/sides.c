/* What each side of a comparison is, and getting it ready to run. */
#include <stdlib.h>

#include "base/file.h"
#include "base/progress.h"
#include "reporter/git/git.h"
#include "reporter/measure/baselines.h"
#include "reporter/measure/session.h"

static rs_status use_file(rs_session *session, rs_role role, const char *text, rs_error *err) {
    rs_path path;
    rs_reading reading;
    RS_TRY(rs_baseline_find(&path, text, session->flags->suite.suite, err));
    RS_TRY(rs_string_set(&session->comparison->sides[role].file, path.text, err));
    RS_TRY(rs_read_file(&reading, path.text, err));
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
    return use_command(session, role, RS_SIDE_COMMAND, text, session->flags->commits[role], err);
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
    if (!kinds[RS_HEAD] && flags->runner.run)
        RS_TRY(use_command(session, RS_HEAD, RS_SIDE_CHECKOUT, flags->runner.run, flags->commits[RS_HEAD], err));
    RS_TRY(use_given(session, RS_REFERENCE, err));
    RS_TRY(use_anchor(session, err));
    if (kinds[RS_HEAD] && (kinds[RS_BASE] || kinds[RS_REFERENCE] || kinds[RS_ANCHOR] || flags->gate.thresholds))
        return RS_OK;
    return rs_fail(err, RS_INVALID, "name two sides: --base CMD --head CMD, or --git BASE --build CMD --run CMD");
}

/* All that a build's outcome is taken to depend on, beside the source. */
static rs_status write_recipe(char **recipe, const char *build, rs_error *err) {
    static const char *const variables[] = {
        "PATH",      "CC",      "CXX",     "CFLAGS",    "CXXFLAGS",        "CPPFLAGS",          "LDFLAGS",
        "CUDA_HOME", "CUDACXX", "GOFLAGS", "RUSTFLAGS", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "CMAKE_BUILD_TYPE"};
    rs_text text = {0};
    rs_text_add(&text, build ? build : "");
    for (size_t i = 0; i < RS_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        rs_text_addf(&text, "\n%s", value ? value : "");
    }
    return rs_text_take(recipe, &text, err);
}

static rs_status open_worktree(rs_session *session, rs_role role, rs_error *err) {
    const rs_build_flags *flags = &session->flags->build;
    rs_path usual, absolute;
    if (!flags->work_dir) RS_TRY(rs_path_in_cache(&usual, "relspeed", err));
    const char *work_dir = flags->work_dir ? flags->work_dir : usual.text;
    RS_TRY(rs_make_folders(work_dir, err));
    char *recipe;
    RS_TRY(write_recipe(&recipe, flags->build, err));
    rs_worktree_spec spec = {.commit = session->runners[role].commit,
                             .recipe = recipe,
                             .work_dir = realpath(work_dir, absolute.text) ? absolute.text : work_dir,
                             .scratch = session->rig.scratch.path.text,
                             .fresh = flags->rebuild};
    rs_progress("the %s's checkout", rs_role_name(role));
    rs_status status = rs_worktree_open(&session->worktrees[role], &spec, err);
    free(recipe);
    return status;
}

static rs_status build_revision(rs_session *session, rs_role role, rs_error *err) {
    const rs_worktree *worktree = &session->worktrees[role];
    rs_runner *runner = &session->runners[role];
    session->rig.last.tail[0] = '\0';
    rs_status status = open_worktree(session, role, err);
    if (status != RS_OK) return rs_fail(err, status, "the %s's checkout failed: %s", rs_role_name(role), err->message);
    runner->folder = worktree->folder;
    runner->commit = worktree->commit;
    if (worktree->changes)
        RS_TRY(rs_comparison_add_note(session->comparison, err, "The head is %.12s with uncommitted changes.",
                                      worktree->commit));
    else
        RS_TRY(rs_string_set(&session->comparison->sides[role].commit, worktree->commit, err));
    if (worktree->built) {
        if (session->flags->runner.verbose) rs_note("%s: reusing %s", rs_role_name(role), worktree->folder);
        return RS_OK;
    }
    RS_TRY(rs_rig_build(&session->rig, runner, &session->flags->build, err));
    return rs_worktree_mark_built(worktree, err);
}

rs_status rs_session_set_up_sides(rs_session *session, rs_error *err) {
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        const rs_runner *runner = &session->runners[role];
        if (session->kinds[role] == RS_SIDE_REVISION) RS_TRY(build_revision(session, role, err));
        if (session->kinds[role] == RS_SIDE_CHECKOUT)
            RS_TRY(rs_rig_build(&session->rig, runner, &session->flags->build, err));
        if (runner->command) RS_TRY(rs_rig_prepare(&session->rig, runner, err));
    }
    return RS_OK;
}
