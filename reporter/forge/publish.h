/* From a verdict to the forge: the status that gates the merge, then the label, the comment and the job's summary. */
#pragma once

#include "reporter/forge/destination.h"
#include "reporter/judge/comparison.h"

/* The verdict allowed the merge, but the forge may not know. */
enum { RS_EXIT_UNPUBLISHED = 4 };

/* Records in the comparison which change it measured. */
rs_status rs_publish_stamp(rs_comparison *comparison, const rs_destination *to, rs_error *err);

/* Says that the commit is being measured, or that the job gave up. Neither waits for a forge that is down. */
void rs_publish_pending(const rs_destination *to, const char *suite);
void rs_publish_cancelled(const rs_destination *to, const char *suite);

/* Whether the pull request has the label that accepts a loss; with `only_new`, whether no run has seen it yet. */
bool rs_publish_has_accept_label(const rs_destination *to, const rs_forge_flags *flags, const char *suite,
                                 bool only_new);

/* Each step is tried though an earlier one failed. Such failures go to stderr and into `*exit_code`, which is otherwise
 * the verdict's, or 0 for an accepted loss. A destination that is not connected gets only the summary. */
rs_status rs_publish(int *exit_code, const rs_comparison *comparison, const rs_destination *to,
                     const rs_forge_flags *flags, bool strict, rs_error *err);
