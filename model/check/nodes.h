/* The check of each node by itself, on the inputs that it really received. */
#pragma once

#include "model/check/check.h"
#include "model/upload.h"

/* Runs the setup and one step of `plan` a node at a time. `state` must be what was last uploaded to it. Adds a finding
 * for each output. */
rs_status rn_check_nodes(rn_check_part *part, rn_plan *plan, const rn_state *state, rs_error *err);
