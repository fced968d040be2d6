/* Results by commit, kept on a data branch of the user's repository. docs/history.md describes its layout. Nothing here
 * touches the checkout or the index. */
#pragma once

#include "reporter/history/place.h"
#include "reporter/judge/comparison.h"

/* The commit that the checkout is at, which the caller frees. Fails if tracked files have changed, since results would
 * then be filed under code that did not give them. */
rs_status rs_history_clean_head(char **commit, rs_error *err);

/* Adds `baseline`, which has one sitting, as a record of `commit`, a full id. Safe beside other writers. `suite` may be
 * NULL, here and below. */
rs_status rs_history_append(const rs_history_place *place, const char *suite, const char *commit,
                            const rs_result *baseline, rs_error *err);
/* The same for the head's runs in a comparison. */
rs_status rs_history_append_head(const rs_history_place *place, const char *commit, const rs_comparison *comparison,
                                 rs_error *err);

/* The ids of the commits in "A..B" that have no record, along first parents and oldest first, as a new array. */
rs_status rs_history_unrecorded(json_t **commits, const rs_history_place *place, const char *suite, const char *range,
                                rs_error *err);

/* A side that is written "history:REV" stands for a record. */
#define RS_HISTORY_SIDE "history:"

/* Each case as it was last recorded for the commit at which HEAD left `revision`. No other commit stands in for it: the
 * error says where it was sought, and names the nearest ancestor that has one. The caller frees `*commit` and `*out`.
 */
rs_status rs_history_baseline(rs_result *out, char **commit, const rs_history_place *place, const char *suite,
                              const char *revision, rs_error *err);
