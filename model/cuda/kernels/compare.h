/* Compares two ranges of device memory where they lie: a step's state is too large to fetch a thousand times. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The back end's `compare`. */
rs_status rn_cuda_compare(bool *same, const void *a, const void *b, size_t bytes, rs_error *err);
