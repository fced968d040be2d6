/* The measure of a case: the runner's own figure, the GPU's busy time, or the CPU's time.
 *
 * A case's samples are those of one measure. For any but the runner's, its settings name that measure, so that two
 * measures are never compared or recorded as one. Its metrics keep the other measures that are known. */
#pragma once

#include "base/result.h"
#include "reporter/judge/pool.h"
#include "reporter/judge/rules.h"

/* The case's figure in a measure; NAN if it has none. The runner's own is in its own unit, and the others in ms. */
double rs_case_figure(const rs_case *c, rs_measure measure);

/* Replaces a case's samples with those of its traced profile. `timed` says whether its own came from an untraced run.
 * If the profile has none, the case keeps the reason, and can no longer be judged by any measure. */
rs_status rs_case_take_trace(rs_case *c, const rs_case *traced, bool timed, rs_error *err);

/* Only notes the profile's figure among the case's metrics, if it has one. */
rs_status rs_case_note_trace(rs_case *c, const rs_case *traced, rs_error *err);

/* Why tracing gave the case no GPU time, or NULL. */
const char *rs_case_trace_problem(const rs_case *c);

/* Turns each case of one run to the measure that the rules ask for, where its metrics hold that. */
rs_status rs_result_apply_measures(rs_result *result, const rs_rules *rules, rs_error *err);

/* Why the case cannot be judged by this measure, or NULL. */
const char *rs_measure_problem(rs_pool *pool, const rs_case *c, rs_measure measure);

/* Fails with the first such problem among the cases that ran. */
rs_status rs_result_check_measures(const rs_result *result, const rs_rules *rules, rs_error *err);

/* Why the steps that were found for two traced cases cannot be the same, or NULL. */
const char *rs_unlike_steps(const rs_case *a, const rs_case *b);
