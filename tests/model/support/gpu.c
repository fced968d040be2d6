#include "tests/model/support/gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

bool gpu_open(rn_device_info *info, const char *program) {
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s.cache", program);
    setenv("RN50_CACHE", cache, 0);
    rs_error err;
    if (rn_cuda_backend.describe(info, NULL, 0, &err) == RS_OK) return true;
    printf("skipped: %s\n", err.message);
    return false;
}
