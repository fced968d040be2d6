/* Notices a runner that writes its result file more than once, as two programs do that share $RELSPEED_OUTPUT.
 * The cases of the first would otherwise vanish from both sides, and never be judged. */
#pragma once

#include "base/result.h"

typedef struct rs_rewrites rs_rewrites;

/* Copies the file `name` in `folder` whenever a writer has finished with it. NULL if the system cannot watch files;
 * the other functions accept that. */
rs_rewrites *rs_rewrites_watch(const char *folder, const char *name);
void rs_rewrites_destroy(rs_rewrites *rewrites);

/* Call it before a run, once the file is removed. */
void rs_rewrites_forget(rs_rewrites *rewrites);

/* Call it after a traced run. The versions that tracing saved (see rs_process_spec) replace the watcher's own. */
void rs_rewrites_take_saved(rs_rewrites *rewrites);

/* Whether a writer was too quick for the watcher in the last run. Only a traced run can then show every version. */
bool rs_rewrites_missed(rs_rewrites *rewrites);

/* Fails if the file held a case that `last`, the result which it ended with, lacks. */
rs_status rs_rewrites_check(rs_rewrites *rewrites, const rs_result *last, const json_t *tables, rs_error *err);
