/* The tuning cache: measurements, never winners, so that builds that share it choose alike wherever their code is
 * alike. It is a folder for each GPU model, with one JSON file of rows for each problem, replaced atomically. */
#pragma once

#include <jansson.h>

#include "model/cuda/kernel.h"

/* Starts zeroed. */
typedef struct {
    char *folder;
    json_t *files;   /* those read so far, by problem */
    json_t *pending; /* by problem, the rows that were put since the last commit */
    int lock;        /* a descriptor plus 1, or 0 */
} rn_cache;

/* Deterministic runs have a folder of their own, which no other run changes. Close the cache whether or not this
 * succeeds. */
rs_status rn_cache_open(rn_cache *cache, const rn_gpu *gpu, bool deterministic, rs_error *err);
void rn_cache_close(rn_cache *cache);

/* Waits until no other process is measuring, and forgets what was read: what that process found stands. */
rs_status rn_cache_lock(rn_cache *cache, rs_error *err);
/* False for a folder that exists and cannot be changed. */
bool rn_cache_is_writable(const rn_cache *cache);

/* The row, an object that the cache owns; or NULL. A damaged file counts as empty, and the next commit replaces it. */
const json_t *rn_cache_get(rn_cache *cache, const char *problem, const char *key);
/* Whether the row was measured while the GPU was disturbed. */
bool rn_cache_is_provisional(const json_t *row);

/* These two need the lock. The first takes `row` over, and reports it if NULL. The second saves the rows put so far. */
rs_status rn_cache_put(rn_cache *cache, const char *problem, const char *key, json_t *row, rs_error *err);
rs_status rn_cache_commit(rn_cache *cache, bool provisional, rs_error *err);
