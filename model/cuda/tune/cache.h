/* The tuning cache: measurements, never winners, so that builds that share it choose alike wherever their code is
 * alike. It is a folder with one JSON file for each GPU model and problem, replaced atomically under a lock. */
#pragma once

#include <jansson.h>

#include "model/cuda/tune/choice.h"

/* What is known of one problem. Starts zeroed. */
typedef struct {
    char *folder, *path;
    json_t *root;
    int lock; /* a descriptor plus 1, or 0 */
} rn_cache;

/* Reads what there is. A damaged file counts as empty, and is replaced by the next save. */
rs_status rn_cache_open(rn_cache *cache, const rn_gpu *gpu, const char *problem, rs_error *err);

/* Waits until no other process is measuring, then reads again: what that process found stands. */
rs_status rn_cache_lock(rn_cache *cache, rs_error *err);
rs_status rn_cache_save(const rn_cache *cache, rs_error *err);
void rn_cache_close(rn_cache *cache);

/* NAN if never measured; INFINITY if the candidate cannot run. */
double rn_cache_time_us(const rn_cache *cache, const rn_candidate *candidate);
void rn_cache_set_time(rn_cache *cache, const rn_candidate *candidate, double time_us);

/* The share of a step's time that `rival` saves in place of `first`; NAN if never measured. */
double rn_cache_gain(const rn_cache *cache, const rn_choice *first, const rn_choice *rival);
void rn_cache_set_gain(rn_cache *cache, const rn_choice *first, const rn_choice *rival, double gain);

/* A library's offers are kept too, as asking for them takes longer than all else in a warm start. The first appends
 * to `offers`, or returns false; the second stores those from `first` on. */
bool rn_cache_offers(rn_offers *offers, const rn_cache *cache, int family);
void rn_cache_set_offers(rn_cache *cache, int family, const rn_offers *offers, int first);
