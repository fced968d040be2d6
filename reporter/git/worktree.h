/* Worktrees that are kept between runs with what was built in them. They share the repository's objects, but are not
 * registered in it: its checkout, index, branches and list of worktrees stay as they are. */
#pragma once

#include <stdbool.h>

#include "base/json.h"
#include "reporter/git/remote.h"

typedef struct {
    const char *commit;   /* a full id; NULL: the working tree, with untracked files that are not ignored */
    const char *recipe;   /* a worktree is reused only for the same text */
    const char *work_dir; /* holds the worktrees */
    const char *scratch;  /* a folder for temporary files */
} rs_worktree_spec;

typedef struct {
    char *checkout, *prefix; /* the top of the user's checkout, and the way from there to the current folder */
    char *tree;
    char *folder; /* corresponds to the current folder in the checkout */
    char *commit;
    char *changes; /* the id of the tree with the uncommitted changes to `commit`; NULL if there are none */
    bool built;    /* rs_worktree_mark_built was called for this very content */
    char *slot;    /* holds `tree`, and whatever else belongs to its build */
    int lock;
} rs_worktree;

/* Chooses the folder, which nobody else gets until it is closed. Uncommitted changes always go to the same one. */
rs_status rs_worktree_open(rs_worktree *worktree, const rs_worktree_spec *spec, rs_error *err);
/* Checks the files out into an empty slot. Unless `fresh`, a commit that is built already stays as it is, and
 * uncommitted changes go on top of the last ones, so that their builds are incremental. */
rs_status rs_worktree_fill(rs_worktree *worktree, bool fresh, const rs_remote *remote, rs_error *err);
/* The id of what it holds: `changes`, or else `commit`. */
const char *rs_worktree_content(const rs_worktree *worktree);
rs_status rs_worktree_mark_built(const rs_worktree *worktree, rs_error *err);
/* Git distrusts a file that is as new as its index, so even `git describe --dirty` reads those of a fresh tree. This
 * makes the files of an array of names older, after which only a program that wants their content opens them. */
void rs_worktree_age_files(const rs_worktree *worktree, const json_t *names);
/* Call it after a failed open too. Harmless on a zeroed or closed worktree. */
void rs_worktree_close(rs_worktree *worktree);
