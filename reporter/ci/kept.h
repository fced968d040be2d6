/* The last comparison of a pull request, kept so that the job which its label starts need not measure again. Failing to
 * keep or find one costs only time, so neither is an error. */
#pragma once

#include "base/path.h"
#include "reporter/judge/comparison.h"

typedef struct {
    const char *folder;                  /* NULL: "comparisons" in the work folder */
    const char *work_dir, *repo, *suite; /* each may be NULL */
    long pull;
    const char *sha;
    const json_t *config; /* or NULL */
} rs_kept_key;

/* Empty if the comparison is not to be kept. */
rs_path rs_kept_path(const rs_kept_key *key);

/* Replaces what was kept of the pull request; by nothing if `comparison` is NULL. Those of others go after two weeks.
 */
void rs_kept_save(const rs_path *path, const rs_comparison *comparison);
