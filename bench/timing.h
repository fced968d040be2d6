/* Times one case. */
#pragma once

#include "base/result.h"
#include "bench/cases.h"

enum { RN_AUTOMATIC = -1, RN_MAX_STEPS = 1000000 };

typedef struct {
    int warmup, steps; /* either may be RN_AUTOMATIC */
    double duration_s; /* unless 0, steps are timed for this long, and the result's `health` gets a timeline */
    size_t max_samples;
    bool cold; /* the device has been idle, so an automatic warm-up lasts longer */
} rn_schedule;

/* Prepares the case, and runs the checked first step, the warm-up and the timed steps. `result` gets its samples
 * only if all went well. The plan stays in the session. */
rs_status rn_time_case(rs_case *result, rn_session *session, const rn_case *c, rn_schedule schedule, rs_error *err);

/* For a timed case of several ranks: times the same plan again with collectives that do nothing, and records by how
 * much it is shorter. The session's plan is of no use afterwards. */
rs_status rn_time_exposed_communication(rs_case *result, rn_session *session, const rn_case *c, rn_schedule schedule,
                                        rs_error *err);

/* Prepares a case and warms it up as rn_time_case does, but times nothing. */
rs_status rn_warm_case(rn_session *session, const rn_case *c, rn_schedule schedule, rs_error *err);
