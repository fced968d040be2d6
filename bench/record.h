/* What a result says about a case besides its times. */
#pragma once

#include "base/result.h"
#include "bench/session.h"

/* `settings`, which define the work, and `method`. */
rs_status rn_record_settings(rs_case *result, const rn_session *session, const rn_model_config *config, rs_error *err);

/* Memory, kernels and throughput, once `result` has its samples. */
rs_status rn_record_plan(rs_case *result, const rn_plan *plan, const rn_model_config *config, rs_error *err);

/* Reads the session's GPU again: call it as soon as the timed steps have ended. */
rs_status rn_record_health(rs_case *result, const rn_session *session, const rs_gpu_status *before, rs_error *err);
