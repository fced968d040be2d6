/* Which two commits a change is judged by. What a shallow clone lacks is fetched. */
#pragma once

#include "reporter/forge/job.h"
#include "reporter/git/remote.h"

typedef struct {
    char id[RS_COMMIT_ID_SIZE];
    char parents[2][RS_COMMIT_ID_SIZE];
    int n_parents; /* also those that a shallow clone has cut off */
} rs_git_commit;

rs_status rs_commit_read(rs_git_commit *commit, const char *revision, rs_error *err);

/* Whether `checkout` merges the commit `sha` with one other. */
bool rs_commit_merges(const rs_git_commit *checkout, const char *sha);

/* Where the checkout is a trial merge of the change, that is measured against its other parent. Else the change's
 * head is, against its merge base with the target; or, once it is on the target, against what was there before.
 * `*tip` is set to the target's newest commit where a merge base was sought. Free it and `*range` either way. */
rs_status rs_find_revisions(rs_git_range *range, char **tip, const rs_git_commit *checkout, const rs_change *change,
                            const rs_remote *remote, rs_error *err);
