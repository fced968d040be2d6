/* Worktrees that are kept between runs with what was built in them. They share the repository's objects, but are not
 * registered in it: its checkout, index, branches and list of worktrees stay as they are. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Environment changes for whatever runs in a worktree: inside a hook, these would point git at the user's checkout. */
#define RS_GIT_OWN_REPOSITORY "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"

typedef struct {
    const char *commit;   /* a full id; NULL: the working tree, with untracked files that are not ignored */
    const char *recipe;   /* a worktree is reused only for the same text */
    const char *work_dir; /* holds the worktrees */
    const char *scratch;  /* a folder for temporary files */
    bool fresh;           /* reuse nothing */
} rs_worktree_spec;

typedef struct {
    char *folder; /* corresponds to the current folder in the checkout */
    char *commit;
    char *changes; /* the id of the tree with the uncommitted changes to `commit`; NULL if there are none */
    bool built;    /* rs_worktree_mark_built was called for this very content */
    char *slot;
    int lock;
} rs_worktree;

/* A commit is checked out into an empty folder, unless it is built already. Uncommitted changes always go to the same
 * folder, so that their builds are incremental. Nobody else gets the worktree until it is closed. */
rs_status rs_worktree_open(rs_worktree *worktree, const rs_worktree_spec *spec, rs_error *err);
rs_status rs_worktree_mark_built(const rs_worktree *worktree, rs_error *err);
/* Call it after a failed open too. Harmless on a zeroed or closed worktree. */
void rs_worktree_close(rs_worktree *worktree);
