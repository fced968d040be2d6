/* Measuring a baseline: one sitting, with one sample a process. */
#pragma once

#include "reporter/measure/flags.h"

typedef struct {
    const rs_build_flags *build;
    const rs_runner_flags *runner;
    const char *cases; /* a glob, or NULL */
    int runs;
} rs_sitting_plan;

/* Adds a sitting to `baseline`, which is zeroed or loaded, and refuses to mix hardware. `*n_done` counts the runs that
 * it holds, also after a failure or Ctrl-C. */
rs_status rs_record_sitting(rs_result *baseline, int *n_done, const rs_sitting_plan *plan, rs_error *err);
