/* Baselines that are kept in the repository come from the base commit, so that a change cannot record its own. */
#pragma once

#include "base/scratch.h"
#include "reporter/measure/compare.h"

/* Starts zeroed. */
typedef struct {
    rs_scratch scratch; /* holds a checkout of the base, once one is needed */
    rs_path paths[RS_N_ROLES];
    char *names[RS_N_ROLES]; /* for reports: "baselines/h100.json at 0123abcd" */
    bool edited;             /* the head has other content in one of them */
} rs_base_files;

/* Points the base and the reference of `flags`, where they are such baselines, at the base's versions. A
 * file that git does not track was put there by the job, and stays. */
rs_status rs_base_files_use(rs_base_files *files, rs_compare_flags *flags, const char *base, rs_error *err);

/* Puts the names in place of the paths. */
rs_status rs_base_files_name(rs_comparison *comparison, const rs_base_files *files, rs_error *err);
void rs_base_files_free(rs_base_files *files);
