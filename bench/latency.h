/* What a result says about the times of a case's steps. */
#pragma once

#include "base/result.h"

/* Gives `result` its samples, and the metrics p50_ms, p90_ms, p99_ms, min_ms, max_ms, mean_ms and steps. The metrics
 * are of all `count` steps; of more than `max_samples`, the samples are that many at even distances. Sorts `ms`. */
rs_status rn_latency_record(rs_case *result, double *ms, size_t count, size_t max_samples, rs_error *err);
