/* One tuning while it runs: what both rounds share, and the rules for when a measurement is taken and how far it is
 * trusted. Private to this folder.
 *
 * A tuning first goes through both rounds with the cache alone. Only if that falls short does it go through them again,
 * measuring. What is measured while the GPU is shared or throttled is provisional: it serves until a later tuning finds
 * the GPU undisturbed. With `deterministic` nothing is: other kernels would give other bits, so the first tuning is
 * final. */
#pragma once

#include "model/cuda/tune/cache.h"
#include "model/cuda/tune/tune.h"

typedef struct {
    const rn_site *site;
    const rn_timer *timer;
    const rn_tuning_options *options;
    rn_cache cache;
    json_t *presets; /* the GPU's, or NULL */

    bool measuring;
    bool lacks_times;     /* round 1 has no result without measuring */
    bool lacks_search;    /* round 2 has none for some problem */
    bool has_provisional; /* the choices rest on a provisional row */

    bool refreshing;      /* provisional rows are measured again */
    bool searching;       /* round 2 may measure */
    rn_disturbance began; /* at the first look */
    rn_disturbance last;  /* at the latest */
    bool interrupted;     /* the GPU has been worse off than it began */
    double looked_s;
} rn_tuner;

/* After the pass with the cache alone: looks at the GPU if anything could be gained, and sets `measuring` if so. */
rs_status rn_tuner_begin_measuring(rn_tuner *tuner, rs_error *err);
rs_status rn_tuner_end_measuring(rn_tuner *tuner, rs_error *err);

/* The cached row, or NULL if there is none to go by. */
const json_t *rn_tuner_recall(rn_tuner *tuner, const char *problem, const char *key);

/* Looks at the GPU, and saves the rows that were put since the last look: as provisional, unless both looks found it
 * undisturbed. The second does so only if a look is due. */
rs_status rn_tuner_look(rn_tuner *tuner, rs_error *err);
rs_status rn_tuner_look_if_due(rn_tuner *tuner, rs_error *err);

static inline double rn_tuner_now_s(const rn_tuner *tuner) { return tuner->timer->now_s(tuner->timer->context); }

/* `done` runs from 0 to 1 over both rounds. */
void rn_tuner_report(const rn_tuner *tuner, double done);
