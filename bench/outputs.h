/* Evidence that a step did its work: numbers that another build or framework must reproduce, and that nothing has
 * overflowed. */
#pragma once

#include "base/result.h"
#include "bench/cases.h"

/* Gives `result` its output check, from a plan that has run exactly one step from the case's state. */
rs_status rn_outputs_record(rs_case *result, const rn_session *session, const rn_case *c, rs_error *err);

/* Fails unless the logits are finite, and in training the loss and some weights of every depth. */
rs_status rn_outputs_require_finite(rn_plan *plan, const rn_net *net, rs_error *err);
