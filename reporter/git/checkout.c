#include "reporter/git/checkout.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "reporter/git/lfs.h"
#include "reporter/git/submodule.h"

static const char *const own_repository[] = {RS_GIT_OWN_REPOSITORY, "GIT_OPTIONAL_LOCKS=0", NULL};

static bool has_entry(const char *folder, const char *name) {
    rs_path path;
    rs_error ignored;
    return rs_path_join(&path, folder, name, &ignored) == RS_OK && access(path.text, F_OK) == 0;
}

bool rs_git_may_come_from_commit(const char *path) {
    char *untracked, *tracked = NULL;
    rs_error err;
    rs_git_context git = {.environment = RS_GIT_ARGS("LC_ALL=C")};
    if (rs_git(&untracked, &git, RS_GIT_ARGS("ls-files", "--others", "--", path), &err) != RS_OK)
        return !strstr(err.message, "outside repository") && !strstr(err.message, "not a git repository");
    rs_git(&tracked, &git, RS_GIT_ARGS("ls-files", "--", path, ":(exclude)*.gitkeep", ":(exclude)*.gitignore"), &err);
    bool may = !*untracked || !tracked || *tracked;
    free(untracked);
    free(tracked);
    return may;
}

static rs_status refuse_changed_submodules(const char *root, rs_error *err) {
    if (!has_entry(root, ".gitmodules")) return RS_OK;
    char *changed;
    RS_TRY(rs_git(
        &changed, &(rs_git_context){.folder = root, .environment = own_repository},
        RS_GIT_ARGS("submodule", "foreach", "--quiet", "--recursive", "git diff --quiet HEAD || echo \"$displaypath\""),
        err));
    rs_status status = RS_OK;
    if (*changed) status = rs_fail(err, RS_INVALID, "%s: this submodule has uncommitted changes; commit them", changed);
    free(changed);
    return status;
}

/* A virtual environment that nobody told git to ignore is no change to the project, and may take gigabytes. */
static rs_status add_all(const rs_git_context *git, rs_error *err) {
    char *markers, *marker;
    RS_TRY(rs_git(
        &markers, git,
        RS_GIT_ARGS("-c", "core.quotePath=false", "ls-files", "--others", "--exclude-standard", "--", "*/pyvenv.cfg"),
        err));
    rs_text paths = {0};
    rs_text_add(&paths, ".\n");
    for (char *cursor = markers; (marker = rs_next_line(&cursor)) && *marker;)
        rs_text_addf(&paths, ":(exclude,literal)%.*s\n", (int)(strrchr(marker, '/') - marker), marker);
    rs_git_context with_paths = *git;
    with_paths.input = paths.data;
    with_paths.input_size = paths.size;
    rs_status status =
        paths.failed
            ? rs_fail_memory(err)
            : rs_git(NULL, &with_paths,
                     RS_GIT_ARGS("-c", "core.splitIndex=false", "add", "--all", "--pathspec-from-file=-"), err);
    rs_text_free(&paths);
    free(markers);
    return status;
}

rs_status rs_git_snapshot(char **tree, const char *root, const char *scratch, rs_error *err) {
    rs_git_context git = {.folder = root};
    char *index = NULL, *variable = NULL, *committed = NULL;
    rs_status status;
    *tree = NULL;
    RS_CHECK(refuse_changed_submodules(root, err));
    RS_CHECK(rs_git(&committed, &git, RS_GIT_ARGS("rev-parse", "HEAD^{tree}"), err));
    RS_CHECK(rs_git(&index, &git, RS_GIT_ARGS("rev-parse", "--path-format=absolute", "--git-path", "index"), err));
    RS_CHECK(rs_string_format(&variable, err, "GIT_INDEX_FILE=%s/index", scratch));
    /* The copy keeps its time, by which git tells whether a file may have changed since. */
    if (access(index, F_OK) == 0) RS_CHECK(rs_path_copy(strchr(variable, '=') + 1, index, err));
    git.environment = (const char *const[]){variable, NULL};
    RS_CHECK(add_all(&git, err));
    RS_CHECK(rs_git(tree, &git, RS_GIT_ARGS("-c", "core.splitIndex=false", "write-tree"), err));
    if (!strcmp(*tree, committed)) RS_CHECK(rs_string_set(tree, NULL, err));
done:
    free(index);
    free(variable);
    free(committed);
    return status;
}

static rs_status write_line(const char *folder, const char *name, const char *line, rs_error *err) {
    rs_path path;
    rs_atomic_file file;
    RS_TRY(rs_path_join(&path, folder, name, err));
    RS_TRY(rs_atomic_open(&file, path.text, err));
    fprintf(file.stream, "%s\n", line);
    return rs_atomic_commit(&file, err);
}

/* All that git needs of a linked worktree is a HEAD and the path of the repository: see gitrepository-layout(5). */
static rs_status link_to_repository(const char *folder, const char *root, const char *commit, rs_error *err) {
    rs_path admin;
    char *common;
    RS_TRY(rs_path_join(&admin, folder, ".git", err));
    RS_TRY(rs_make_folders(admin.text, err));
    RS_TRY(write_line(admin.text, "HEAD", commit, err));
    RS_TRY(rs_git(&common, &(rs_git_context){.folder = root, .environment = own_repository},
                  RS_GIT_ARGS("rev-parse", "--path-format=absolute", "--git-common-dir"), err));
    rs_status status = write_line(admin.text, "commondir", common, err);
    free(common);
    return status;
}

/* `entry` is a line of `git ls-files --stage`: "MODE ID STAGE\tPATH". */
static rs_status check_out_submodule(const char *folder, const char *root, char *entry, const rs_remote *remote,
                                     rs_error *err) {
    char *commit = entry + strlen("160000 "), *name = strchr(entry, '\t');
    if (!rs_after(entry, "160000 ") || !name++) return RS_OK;
    commit[strcspn(commit, " ")] = '\0';
    rs_submodule submodule = {.tree = folder, .checkout = root, .path = name, .commit = commit, .remote = remote};
    rs_path source, target;
    RS_TRY(rs_path_join(&target, folder, name, err));
    rs_status status = rs_submodule_find_source(&source, &submodule, err);
    if (status == RS_OK && source.text[0])
        status = rs_git_check_out(target.text, source.text, commit, commit, remote, err);
    if (status == RS_INVALID) rs_error_prefix(err, "submodule %s at %.12s", name, commit);
    return status;
}

rs_status rs_git_check_out(const char *folder, const char *root, const char *commit, const char *tree,
                           const rs_remote *remote, rs_error *err) {
    /* A repository that was fetched only for this has no commit of the user's, and so gets all its submodules. */
    bool is_own_repository = !strcmp(folder, root);
    if (!is_own_repository) RS_TRY(link_to_repository(folder, root, commit, err));
    rs_git_context git = {.folder = folder, .environment = RS_GIT_ARGS(RS_GIT_IN_FOLDER)};
    RS_TRY(rs_remote_git_in(NULL, remote, git, /* a partial clone fetches the files now */
                            RS_GIT_ARGS(RS_GIT_WITHOUT_LFS, "-c", "core.sparseCheckout=false", "-c",
                                        "core.fsmonitor=false", "read-tree", "--no-recurse-submodules", "--reset", "-u",
                                        tree),
                            err));
    RS_TRY(rs_lfs_fill(&git, root, remote, err));
    char *listing = NULL, *entry;
    if (has_entry(folder, ".gitmodules"))
        RS_TRY(rs_git(&listing, &git, RS_GIT_ARGS("-c", "core.quotePath=false", "ls-files", "--stage"), err));
    rs_status status = RS_OK;
    for (char *cursor = listing; listing && status == RS_OK && (entry = rs_next_line(&cursor));)
        status = check_out_submodule(folder, root, entry, remote, err);
    free(listing);
    return status == RS_OK && is_own_repository ? write_line(folder, ".git/HEAD", commit, err) : status;
}
