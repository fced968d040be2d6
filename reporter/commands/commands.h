/* The commands of relspeed, one to a file of this folder. */
#pragma once

#include "base/options.h"

extern const rs_command rs_init_command;
extern const rs_command rs_compare_command;
extern const rs_command rs_report_command;
extern const rs_command rs_post_command;
extern const rs_command rs_ci_command;
extern const rs_command rs_record_command;
extern const rs_command rs_history_command;
extern const rs_command rs_calibrate_command;
extern const rs_command rs_bisect_command;
