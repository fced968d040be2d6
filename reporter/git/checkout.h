/* Moving content out of a repository without changing its checkout. */
#pragma once

#include "reporter/git/remote.h"

/* False for a file, folder or pattern that the checked-out commit cannot have filled: one outside the repository, or
 * wholly untracked. */
bool rs_git_may_come_from_commit(const char *path);

/* Stores the working tree of the repository at `root` as `git stash` would, and gives the id of the tree, or NULL if it
 * equals HEAD's. The caller frees it. */
rs_status rs_git_snapshot(char **tree, const char *root, const char *scratch, rs_error *err);

/* Makes `folder` a worktree of the repository at `root` whose HEAD is `commit` and whose files are those of `tree`.
 * Files that are already right keep their times. Submodules and files in Git LFS are filled in as far as `root` has
 * them, at this commit's versions, which are fetched if need be. */
rs_status rs_git_check_out(const char *folder, const char *root, const char *commit, const char *tree,
                           const rs_remote *remote, rs_error *err);
