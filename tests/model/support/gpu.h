/* The start of every GPU test of the model. */
#pragma once

#include "model/backend.h"

/* Says why not, if there is no GPU to use. Unless RN50_CACHE is set, tuning goes to a folder beside `program`. */
bool gpu_open(rn_device_info *info, const char *program);
