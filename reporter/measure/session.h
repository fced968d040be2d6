/* One comparison while it is measured, and its stages. Private to this folder: rs_compare is the way in. */
#pragma once

#include "reporter/git/worktree.h"
#include "reporter/measure/compare_flags.h"
#include "reporter/measure/rig.h"

typedef enum {
    RS_SIDE_ABSENT,
    RS_SIDE_FILE,
    RS_SIDE_COMMAND,
    RS_SIDE_CHECKOUT, /* --build and --run, where we stand */
    RS_SIDE_REVISION, /* the same in a worktree; of the working tree if the side has no commit */
} rs_side_kind;

typedef struct {
    rs_comparison *comparison;
    const rs_compare_flags *flags;
    rs_rig rig;
    rs_side_kind kinds[RS_N_ROLES];
    rs_runner runners[RS_N_ROLES]; /* a side without a command does not run */
    rs_worktree worktrees[RS_N_ROLES];
    rs_changed_files changes[RS_N_ROLES]; /* from a revision to the head's */
} rs_session;

/* sides.c: decides what each side is, and reads those that are files. Every failure is bad usage. */
rs_status rs_session_choose_sides(rs_session *session, const rs_args *args, rs_error *err);
/* sides.c: checks out, builds and prepares each side that runs. */
rs_status rs_session_set_up_sides(rs_session *session, rs_error *err);
/* sides.c: after the warm-up, fails if two sides ran the same files though their sources differ. Sets the
 * comparison's `unused_change`. */
rs_status rs_session_check_own_code(rs_session *session, rs_error *err);

/* repeat.c: sets the comparison's `repeat`. */
rs_status rs_session_write_repeat(rs_session *session, const rs_args *args, rs_error *err);

/* pairs.c: warms up, and measures until the verdict is certain or a limit is reached. It goes on from the pairs that
 * the comparison has already. */
rs_status rs_session_measure(rs_session *session, rs_error *err);

/* profile.c: runs the failing cases again on each side, for their own `parts` or else traced. Trouble is only noted. */
rs_status rs_session_profile(rs_session *session, rs_error *err);
