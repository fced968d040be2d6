/* Saving a sitting into a baseline's file, beside other writers and without losing what the file holds. */
#pragma once

#include "base/result.h"

typedef enum {
    RS_BASELINE_UPDATE,  /* the cases that were measured lose their earlier sittings, and the others stay */
    RS_BASELINE_APPEND,  /* everything stays */
    RS_BASELINE_REPLACE, /* all earlier sittings go */
} rs_baseline_mode;

/* Leaves `baseline` zeroed if there is no such file. So does RS_BASELINE_REPLACE if the file holds no baseline,
 * which the other modes refuse. */
rs_status rs_baseline_load(rs_result *baseline, const char *path, rs_baseline_mode mode, rs_error *err);

/* Refuses a run with this environment for a baseline of another GPU or CPU model. */
rs_status rs_baseline_check_hardware(const rs_result *baseline, const json_t *environment, rs_error *err);

/* Joins `sitting` with what the file holds by now, under a lock, and gives the outcome in `*saved`, which the caller
 * frees either way. Sittings that `before`, the file as it was before measuring, lacks are another writer's, and stay
 * in every mode. */
rs_status rs_baseline_save(rs_result *saved, const char *path, const rs_result *sitting, const rs_result *before,
                           rs_baseline_mode mode, rs_error *err);
