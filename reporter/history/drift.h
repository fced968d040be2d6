/* How far a branch has drifted. Losses that each stay within the minimum add up, and only the history shows it. */
#pragma once

#include "reporter/history/place.h"
#include "reporter/judge/comparison.h"

/* Adds a note on the drift up to the commit `base`, since the commit `anchor` or, if that is NULL, since the first
 * record. A shallow clone is deepened for it. It only informs, so without a history to read there is just no note. */
rs_status rs_history_note_drift(rs_comparison *comparison, const rs_history_place *place, const char *base,
                                const char *anchor, rs_error *err);
