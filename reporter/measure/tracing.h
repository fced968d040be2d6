/* Runs of a side under the tracer, as many as it takes to tell each case's steps. */
#pragma once

#include "reporter/measure/rig.h"

/* Traces the `wanted` cases of a side, or all if there are none, into `profile`. A case whose steps cannot be told has
 * the reason as its error. `out` gets what the runs reported, which tracing has slowed. The caller frees both, which
 * start zeroed, whatever the outcome. */
rs_status rs_rig_trace(rs_result *profile, rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_text_list wanted,
                       rs_error *err);

/* Whether the last run, which was probed or a profiling run, used CUDA. */
bool rs_rig_used_cuda(const rs_rig *rig);

/* A side's turn in a pair: rs_rig_run, with each case in the measure that the rules ask for. A runner's own time never
 * comes from a traced run. With `every_measure`, the GPU's time is noted among the metrics of the other cases too. */
rs_status rs_rig_measure(rs_outcome *out, rs_rig *rig, const rs_runner *runner, const rs_rules *rules,
                         rs_text_list wanted, bool every_measure, rs_error *err);
