/* The GPU's clocks, temperature and power while a case is timed, as a result's `health`. */
#pragma once

#include "bench/session.h"

/* A new reading, or NULL where there is no GPU to ask. */
json_t *rn_health_read(const rn_session *session);

/* Takes a later `reading`, which may be NULL, into `*health`. Its figures replace the earlier ones, unless only those
 * were taken under throttling; and another process, once seen, is not forgotten. */
rs_status rn_health_merge(json_t **health, json_t *reading, rs_error *err);
