/* What a result says about a case besides its times. */
#pragma once

#include "base/result.h"
#include "bench/session.h"

/* `settings`, which define the work, and `method`. */
rs_status rn_record_settings(rs_case *result, const rn_session *session, const rn_model_config *config, rs_error *err);

/* Memory, kernels and throughput, once `result` has its latencies. */
rs_status rn_record_plan(rs_case *result, const rn_plan *plan, const rn_model_config *config, rs_error *err);
