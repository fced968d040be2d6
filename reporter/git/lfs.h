/* Git LFS: a side gets the content of the files whose content the user's checkout has, and pointers for the rest. */
#pragma once

#include "reporter/git/remote.h"

#define RS_LFS_POINTER_START "version https://git-lfs.github.com/spec/"

/* Options for a git command that must leave pointers as they are. */
#define RS_GIT_WITHOUT_LFS "-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false"

/* `tree` says how git runs in a worktree that was checked out so. What `checkout` lacks is fetched. */
rs_status rs_lfs_fill(const rs_git_context *tree, const char *checkout, const rs_remote *remote, rs_error *err);
