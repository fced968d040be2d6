/* Measuring a baseline: one sitting, with one sample a process. */
#pragma once

#include "reporter/measure/flags.h"

typedef struct {
    const rs_build_flags *build;
    const rs_runner_flags *runner;
    const char *cases; /* a glob, or NULL */
    rs_measure measure;
    json_t *thresholds; /* for their measures; or NULL */
    int runs;
    const char *commit;     /* to build in a worktree; NULL: the current folder */
    const rs_result *joins; /* the baseline that it will be added to, whose hardware it must have; or NULL */
} rs_sitting_plan;

/* Makes the zeroed `baseline` one of a single sitting. `*n_done` counts the runs that it holds, also after a failure or
 * Ctrl-C. A case that fails in every run is kept with its error, unless all do. */
rs_status rs_record_sitting(rs_result *baseline, int *n_done, const rs_sitting_plan *plan, rs_error *err);
