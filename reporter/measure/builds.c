#include "reporter/measure/builds.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/random.h"
#include "reporter/git/git.h"

static rs_status redirect(rs_rig *rig, const rs_runner *runner, rs_redirect_spec spec, rs_error *err) {
    spec.prepare = rig->flags->prepare;
    spec.run = runner->command;
    rs_redirect *changes = &rig->sides[runner->role].redirect;
    rs_redirect_free(changes);
    return rs_redirect_make(changes, &spec, err);
}

rs_status rs_build_checkout(rs_rig *rig, const rs_runner *runner, const rs_build_flags *flags, rs_error *err) {
    RS_TRY(rs_rig_build(rig, runner, flags, err));
    rs_path folder, spare;
    char *top;
    RS_TRY(rs_path_join(&spare, rig->scratch.path.text, "redirect", err));
    if (!realpath(".", folder.text) || rs_git(&top, NULL, RS_GIT_ARGS("rev-parse", "--show-toplevel"), err) != RS_OK)
        return RS_OK; /* without a repository, nothing tells which files are the project's */
    rs_redirect_spec spec = {
        .checkout = top, .tree = top, .folder = folder.text, .spare = spare.text, .build = flags->build};
    rs_status status = redirect(rig, runner, spec, err);
    const char *change = json_string_value(json_array_get(rig->sides[runner->role].redirect.variables, 0));
    if (change) rs_note("measuring the checkout's own Python packages, with %s", change);
    free(top);
    return status;
}

static bool is_named_in(const char *command, const char *name) {
    for (const char *at = command; (at = strchr(at, '$'));)
        if (rs_after(at += 1 + (at[1] == '{'), name)) return true;
    return false;
}

/* A build may read any variable. Left out are only those that tell one job, terminal or GPU from the next. */
static bool affects_build(const char *name, const char *build) {
    static const char of_the_job[] =
        "@(GITHUB_*|GITEA_*|FORGEJO_*|GITLAB_*|CI_*|RUNNER_*|ACTIONS_*|INPUT_*|BUILDKITE*|SLURM_*|RELSPEED_*|GIT_*|"
        "JOB_*|CHANGE_*|BRANCH_NAME|BUILD_@(NUMBER|URL|TAG|DISPLAY_NAME)|RUN_*_URL|*_ID|*_PID|*TOKEN|*_COOKIE|"
        "JOURNAL_STREAM|HOSTNAME|TMPDIR|SSH_*|XDG_SESSION_*|DBUS_*|VSCODE_*|TERM|TERM_*|COLORTERM|GNOME_TERMINAL_*|"
        "TMUX*|STY|WINDOW*|DISPLAY|COLUMNS|"
        "LINES|PWD|OLDPWD|SHLVL|_|*_VISIBLE_DEVICES)";
    return is_named_in(build, name) || fnmatch(of_the_job, name, FNM_EXTMATCH) != 0;
}

/* What a build's outcome depends on, beside the files that it reads. */
static rs_status write_recipe(char **recipe, const char *build, rs_error *err) {
    uint64_t variables = 0; /* a sum, so that their order does not matter */
    for (char **variable = environ; *variable; variable++) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*variable, "="), *variable);
        if (affects_build(name, build)) variables += rs_hash_text(*variable);
    }
    return rs_string_format(recipe, err, "%s\n%" PRIx64, build, variables);
}

static rs_status open_worktree(rs_worktree *worktree, const rs_rig *rig, const char *commit,
                               const rs_build_flags *flags, rs_error *err) {
    rs_path usual, absolute;
    if (!flags->work_dir) RS_TRY(rs_path_in_cache(&usual, "relspeed", err));
    const char *work_dir = flags->work_dir ? flags->work_dir : usual.text;
    RS_TRY(rs_make_folders(work_dir, err));
    char *recipe = NULL;
    RS_TRY(write_recipe(&recipe, flags->build ? flags->build : "", err));
    rs_worktree_spec spec = {.commit = commit,
                             .recipe = recipe,
                             .work_dir = realpath(work_dir, absolute.text) ? absolute.text : work_dir,
                             .scratch = rig->scratch.path.text};
    rs_status status = rs_worktree_open(worktree, &spec, err);
    free(recipe);
    return status;
}

/* A tree is reused only on the word of its build's footprint. One without a build may hold what its runs compiled. */
static rs_status check_out(rs_worktree *worktree, rs_path *footprint, rs_rig *rig, const rs_runner *runner,
                           const rs_build_flags *flags, rs_error *err) {
    rs_footprint *built = &rig->sides[runner->role].traced.built;
    rs_path changed = {0};
    RS_TRY(open_worktree(worktree, rig, runner->commit, flags, err));
    RS_TRY(rs_path_join(footprint, worktree->slot, "footprint", err));
    bool current = !flags->rebuild && rs_footprint_load_current(built, &changed, footprint->text);
    if (changed.text[0]) rs_note("building the %s again, as %s has changed", rs_role_name(runner->role), changed.text);
    RS_TRY(rs_worktree_fill(worktree, !current, &flags->remote, err));
    if (!worktree->built && !worktree->changes) rs_footprint_free(built);
    return RS_OK;
}

/* The footprint of a failed build is kept too, since the next one may go on from its products. */
static rs_status build(const rs_worktree *worktree, const char *footprint, rs_rig *rig, const rs_runner *runner,
                       const rs_build_flags *flags, rs_error *err) {
    const rs_footprint *built = &rig->sides[runner->role].traced.built;
    unlink(footprint);
    rs_status status = rs_rig_build(rig, runner, flags, err);
    if (built->files && !built->incomplete) RS_TRY(rs_footprint_save(built, footprint, err));
    return status == RS_OK ? rs_worktree_mark_built(worktree, err) : status;
}

static bool file_holds(const char *path, const char *text) {
    char *content;
    size_t size;
    if (rs_file_read(&content, &size, path, strlen(text), &(rs_error){0}) != RS_OK) return false;
    bool same = strcmp(content, text) == 0;
    free(content);
    return same;
}

rs_status rs_build_revision(rs_worktree *worktree, rs_rig *rig, rs_runner *runner, const rs_build_flags *flags,
                            rs_error *err) {
    rs_rig_side *side = &rig->sides[runner->role];
    const char *name = rs_role_name(runner->role);
    rs_path footprint;
    rig->last.tail[0] = '\0';
    rs_progress("the %s's checkout", name);
    rs_status status = check_out(worktree, &footprint, rig, runner, flags, err);
    if (status != RS_OK) return rs_fail(err, status, "the %s's checkout failed: %s", name, err->message);
    runner->folder = worktree->folder;
    runner->commit = worktree->commit;
    side->traced.tree = worktree->tree;
    side->traced.home = worktree->slot;
    side->traces_builds = true;
    rs_redirect_spec spec = {.checkout = worktree->checkout,
                             .tree = worktree->tree,
                             .folder = worktree->folder,
                             .spare = worktree->slot,
                             .build = flags->build};
    RS_TRY(redirect(rig, runner, spec, err));
    /* A build that we chose depends on the tree and the runner, so the tree's recipe cannot name it. */
    const char *chosen = side->redirect.build;
    rs_path last_chosen;
    RS_TRY(rs_path_join(&last_chosen, worktree->slot, "chosen-build", err));
    if (worktree->built && (!chosen || file_holds(last_chosen.text, chosen))) {
        if (rig->flags->verbose) rs_note("%s: reusing %s", name, worktree->folder);
        return RS_OK;
    }
    rs_build_flags own = *flags;
    if (!own.build) own.build = chosen;
    unlink(last_chosen.text);
    RS_TRY(build(worktree, footprint.text, rig, runner, &own, err));
    return chosen ? rs_file_write(last_chosen.text, chosen, strlen(chosen), err) : RS_OK;
}
