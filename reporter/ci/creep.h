/* Slow creep in CI. An anchor gates the branch's own jobs. A pull request is only told how far its base has drifted,
 * since the losses that came before it are not its doing. */
#pragma once

#include "reporter/measure/compare_flags.h"

/* The anchor of a job for a push, or NULL. Unless a flag gives it, it is the pushed commit's own, so that moving it
 * accepts the loss at once. A record's revision is measured live where there is a --run for it. */
const char *rs_creep_anchor_of_push(const rs_compare_flags *flags, const rs_args *args, const json_t *head_config);

/* Adds the notes on drift to a pull request's comparison. `anchor` is the config's, which did not take part, or NULL.
 */
rs_status rs_creep_tell(rs_comparison *comparison, const rs_history_place *history, const char *base,
                        const char *anchor, rs_error *err);
