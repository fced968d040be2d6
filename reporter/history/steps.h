/* Finds where a noisy series moves from one level to another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct {
    size_t at;            /* the first point of the new level */
    double before, after; /* the medians of both levels */
    bool tentative;       /* one of the levels has a single point, which may be a fluke */
} rs_step;

typedef struct {
    rs_step *items; /* in order; the caller frees them */
    size_t count;
    double first, last; /* the levels at both ends */
} rs_steps;

/* `values` are above 0, and there is at least one. Steps by a factor under 1 + `min_step` are left out, and so is a
 * lone spike. The time taken is in line with `count`. */
rs_status rs_steps_find(rs_steps *out, const double *values, size_t count, double min_step, rs_error *err);
