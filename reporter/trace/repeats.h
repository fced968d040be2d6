/* Finds where a sequence repeats itself. */
#pragma once

#include <stdint.h>

#include "reporter/judge/pool.h"

enum { RS_MIN_REPEATS = 3 };

/* A stretch that cannot be made longer, in which each item equals the one `period` before it. The period is the
 * shortest that fits, and it fits at least RS_MIN_REPEATS times. */
typedef struct {
    size_t first, end, period;
    uint64_t content; /* the same for all repeats whose periods hold the same items, wherever they begin */
} rs_repeat;

/* Returns all of them, ordered by content and then by position. The items should be hashes. It takes about
 * count * log(count) steps. */
rs_repeat *rs_find_repeats(size_t *n_repeats, rs_pool *pool, const uint64_t *items, size_t count);
