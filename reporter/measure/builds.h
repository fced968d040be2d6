/* Building a side so that it runs its own code, and reusing a build while its toolchain stays the same. */
#pragma once

#include "reporter/git/worktree.h"
#include "reporter/measure/rig.h"

/* Builds in the current folder. */
rs_status rs_build_checkout(rs_rig *rig, const rs_runner *runner, const rs_build_flags *flags, rs_error *err);

/* Builds the runner's commit, or without one the working tree, in a worktree, and points the runner at that. Close the
 * worktree whatever the outcome. */
rs_status rs_build_revision(rs_worktree *worktree, rs_rig *rig, rs_runner *runner, const rs_build_flags *flags,
                            rs_error *err);
