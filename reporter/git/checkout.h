/* Moving content out of a repository without changing its checkout. */
#pragma once

#include "base/error.h"

/* Stores the working tree of the repository at `root` as `git stash` would, and gives the id of the tree, or NULL if it
 * equals HEAD's. The caller frees it. */
rs_status rs_git_snapshot(char **tree, const char *root, const char *scratch, rs_error *err);

/* Makes `folder` a worktree of the repository at `root` whose HEAD is `commit` and whose files are those of `tree`.
 * Files that are already right keep their times. Submodules that `root` has checked out are filled in the same way. */
rs_status rs_git_check_out(const char *folder, const char *root, const char *commit, const char *tree, rs_error *err);
