#include "reporter/ci/revisions.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "reporter/forge/destination.h"

rs_status rs_commit_read(rs_git_commit *commit, const char *revision, rs_error *err) {
    char *id, *text;
    RS_TRY(rs_git_resolve(&id, NULL, revision, err));
    *commit = (rs_git_commit){0};
    snprintf(commit->id, sizeof commit->id, "%s", id);
    free(id);
    RS_TRY(rs_git(&text, NULL, RS_GIT_ARGS("cat-file", "commit", commit->id), err));
    for (char *cursor = text, *line; (line = rs_next_line(&cursor)) && *line;) {
        const char *parent = rs_after(line, "parent ");
        if (parent && commit->n_parents++ < 2)
            snprintf(commit->parents[commit->n_parents - 1], sizeof *commit->parents, "%s", parent);
    }
    free(text);
    return RS_OK;
}

bool rs_commit_merges(const rs_git_commit *checkout, const char *sha) {
    return checkout->n_parents == 2 &&
           (rs_same_commit(checkout->parents[0], sha) || rs_same_commit(checkout->parents[1], sha));
}

/* In a shallow clone a nearer common ancestor may hide behind a cut, which git shows as a commit without parents. */
static bool is_sure(const char *base, const char *head, const char *tip) {
    if (!rs_checkout_is_shallow(NULL)) return true;
    char *cuts = NULL;
    rs_git(&cuts, NULL, RS_GIT_ARGS("rev-list", "--max-parents=0", head, tip, "--not", base), &(rs_error){0});
    bool sure = cuts && !*cuts;
    free(cuts);
    return sure;
}

/* Sets `*base` only if the history at hand settles it. */
static void try_merge_base(char **base, char **newest, const char *head, const char *target) {
    char *tip = NULL, *found = NULL;
    rs_error ignored;
    if (rs_git_resolve(&tip, NULL, target, &ignored) == RS_OK &&
        rs_git(&found, NULL, RS_GIT_ARGS("merge-base", head, tip), &ignored) == RS_OK && is_sure(found, head, tip)) {
        *base = found;
        *newest = tip;
        return;
    }
    free(found);
    free(tip);
}

/* Without a `target`, origin's default branch is meant. */
static rs_status find_merge_base(char **base, char **tip, const char *head, const char *target, const rs_remote *remote,
                                 rs_error *err) {
    static const int depths[] = {50, 1000, 0};
    rs_status status;
    char *branch = NULL, *tracking = NULL;
    RS_CHECK(rs_string_format(&branch, err, "%s%s", target ? "refs/heads/" : "HEAD", target ? target : ""));
    RS_CHECK(rs_string_format(&tracking, err, "refs/remotes/origin/%s", target ? target : "HEAD"));
    for (size_t i = 0; i < RS_COUNT(depths) && status == RS_OK && !*base; i++) {
        status = rs_remote_fetch(remote, branch, rs_checkout_is_shallow(NULL) ? head : NULL, depths[i], err);
        if (status == RS_OK) try_merge_base(base, tip, head, "FETCH_HEAD");
    }
    if (status == RS_INVALID) {
        try_merge_base(base, tip, head, tracking);
        if (!*base && target) try_merge_base(base, tip, head, target);
        if (*base) rs_note("relspeed: the checkout's own %s is used, as %s", branch, err->message);
        if (*base) status = RS_OK;
    } else if (status == RS_OK && !*base) {
        status = rs_fail(err, RS_INVALID, "they share no history");
    }
    if (status != RS_OK) rs_error_prefix(err, "no merge base of %.12s and origin's %s (see --target)", head, branch);
done:
    free(branch);
    free(tracking);
    return status;
}

/* `before` is all zeros for a new branch, and may be gone after a forced push. */
static rs_status find_previous(char **base, const char *head, const char *before, const rs_remote *remote,
                               rs_error *err) {
    if (before && before[strspn(before, "0")] && rs_remote_resolve(base, remote, before, err) == RS_OK) return RS_OK;
    rs_git_commit commit;
    RS_TRY(rs_commit_read(&commit, head, err));
    if (!commit.n_parents) return rs_fail(err, RS_INVALID, "%.12s is the first commit, so it has no base", head);
    return rs_remote_resolve(base, remote, commit.parents[0], err);
}

rs_status rs_find_revisions(rs_git_range *range, char **tip, const rs_git_commit *checkout, const rs_change *change,
                            const rs_remote *remote, rs_error *err) {
    *range = (rs_git_range){0};
    bool is_trial = rs_commit_merges(checkout, change->sha) || rs_same_commit(checkout->id, change->merge);
    RS_TRY(rs_remote_resolve(&range->to, remote, is_trial ? checkout->id : change->sha, err));
    /* Forges put the target first, and Jenkins the change. */
    if (is_trial && checkout->n_parents == 2)
        return rs_remote_resolve(&range->from, remote,
                                 checkout->parents[rs_same_commit(checkout->parents[0], change->sha)], err);
    if (change->base) return rs_remote_resolve(&range->from, remote, change->base, err);

    RS_TRY(find_merge_base(&range->from, tip, range->to, change->target, remote, err));
    if (strcmp(range->from, range->to) != 0) return RS_OK;
    RS_TRY(rs_string_set(&range->from, NULL, err));
    RS_TRY(rs_string_set(tip, NULL, err));
    return find_previous(&range->from, range->to, change->before, remote, err);
}
