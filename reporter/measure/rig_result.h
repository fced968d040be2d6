/* The result of the rig's last run: what the runner printed or wrote, and the machine that it ran on. */
#pragma once

#include "reporter/measure/rig.h"

/* `output_path` was the run's $RELSPEED_OUTPUT. The caller frees `reading`, after a failure too. */
rs_status rs_rig_read_result(rs_reading *reading, rs_rig *rig, const char *output_path, rs_error *err);

/* Gives a result that names no environment the local one. */
rs_status rs_rig_fill_environment(rs_result *result, rs_rig *rig, rs_error *err);
