/* Changes that cannot simply be measured, but that a maintainer may let through with the label. */
#pragma once

#include "reporter/ci/config.h"
#include "reporter/measure/compare.h"

/* Where a comparison is invalid because of its base or the base's config, or because the head runs the benchmark
 * another way, tries the head alone. If that is sound, the comparison becomes one that `label` can accept as not
 * compared. `flags` is what `config` fills, and `edited` says that the head has changed a baseline. */
rs_status rs_waive_comparing(rs_comparison *comparison, rs_ci_config *config, const rs_compare_flags *flags,
                             const char *head, bool edited, const char *label, rs_error *err);

/* Blocks a comparison that relies on old names for cases beyond those in `trusted`, until `label` accepts them. */
rs_status rs_waive_renaming(rs_comparison *comparison, const json_t *trusted, const char *label, rs_error *err);
