/* Finds a repository that holds a submodule's commit, however a change has added, bumped, moved or removed it. */
#pragma once

#include "base/path.h"
#include "reporter/git/remote.h"

typedef struct {
    const char *tree;     /* a worktree of the superproject, with the .gitmodules of the commit that is measured */
    const char *checkout; /* the repository that it was made from */
    const char *path, *commit;
    const rs_remote *remote;
} rs_submodule;

/* Sets `source` to the user's own copy, into which the commit is fetched if need be. Where the user's commit has no
 * such submodule, it is a new repository in the submodule's own folder of the tree. It stays empty for a submodule that
 * the user has chosen not to check out. */
rs_status rs_submodule_find_source(rs_path *source, const rs_submodule *submodule, rs_error *err);
