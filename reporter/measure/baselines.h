/* Where baselines live: one file for each machine and suite, such as baselines/nvidia-h100-80gb-hbm3-quick.json. */
#pragma once

#include <stdbool.h>

#include "base/path.h"

/* The file in `folder` for a model of GPU or CPU; `suite` may be NULL. */
rs_status rs_baseline_path(rs_path *path, const char *folder, const char *machine, const char *suite, rs_error *err);

/* Whether a side's text names saved results or a folder of baselines, even a missing one, and is no command. */
bool rs_names_baseline(const char *text);
bool rs_names_folder(const char *text);

/* The file that such a text names, whether it exists or not: itself, or in a folder the one for this machine. */
rs_status rs_baseline_locate(rs_path *path, const char *text, const char *suite, rs_error *err);
/* The same, for reading: the error says where it sought. A folder or a pattern of saved runs stands for itself. */
rs_status rs_baseline_find(rs_path *path, const char *text, const char *suite, rs_error *err);
