#include "model/cuda/tune/tuner.h"

#include <time.h>

#include "base/json.h"

#define LOOK_EVERY_S 0.3

/* A neighbour that works in bursts, or a cap that binds only under load, passes the first look and spoils what follows.
 * After so many such attempts in a row, what is optional is tried only once in so long. */
enum { ATTEMPTS = 3, PAUSE_S = 300 };
#define INTERRUPTIONS "interruptions"
#define IN_A_ROW "in a row"

static double count_interruptions(rn_tuner *tuner) {
    double count = rs_json_get_number(rn_cache_get(&tuner->cache, INTERRUPTIONS, IN_A_ROW), "count");
    return count > 0 ? count : 0;
}

static bool is_pausing(rn_tuner *tuner) {
    const json_t *row = rn_cache_get(&tuner->cache, INTERRUPTIONS, IN_A_ROW);
    double since_s = (double)time(NULL) - rs_json_get_number(row, "latest");
    return count_interruptions(tuner) >= ATTEMPTS && since_s >= 0 && since_s < PAUSE_S;
}

rs_status rn_tuner_begin_measuring(rn_tuner *tuner, rs_error *err) {
    bool may_improve = (tuner->options->deterministic || !is_pausing(tuner)) && rn_cache_is_writable(&tuner->cache);
    if (!tuner->lacks_times && !(may_improve && (tuner->lacks_search || tuner->has_provisional))) return RS_OK;
    /* Another process that is tuning would look like a neighbour, so its turn comes first. */
    RS_TRY(rn_cache_lock(&tuner->cache, err));
    RS_TRY(tuner->timer->watch(&tuner->began, tuner->timer->context, err));
    tuner->last = tuner->began;
    tuner->looked_s = rn_tuner_now_s(tuner);
    tuner->refreshing = may_improve && tuner->began == RN_UNDISTURBED;
    /* Whole steps that share the GPU tell nothing at all. */
    tuner->searching = may_improve && tuner->began != RN_SHARED;
    tuner->measuring = true;
    tuner->lacks_times = tuner->lacks_search = tuner->has_provisional = false;
    return RS_OK;
}

rs_status rn_tuner_end_measuring(rn_tuner *tuner, rs_error *err) {
    if (json_object_size(tuner->cache.pending)) RS_TRY(rn_tuner_look(tuner, err));
    double before = count_interruptions(tuner);
    if (!tuner->interrupted && !(before && tuner->refreshing)) return RS_OK;
    json_int_t count = tuner->interrupted ? (json_int_t)before + 1 : 0;
    json_t *row = json_pack("{sI sI}", "count", count, "latest", (json_int_t)time(NULL));
    RS_TRY(rn_cache_put(&tuner->cache, INTERRUPTIONS, IN_A_ROW, row, err));
    return rn_cache_commit(&tuner->cache, false, err);
}

const json_t *rn_tuner_recall(rn_tuner *tuner, const char *problem, const char *key) {
    const json_t *row = rn_cache_get(&tuner->cache, problem, key);
    if (!rn_cache_is_provisional(row)) return row;
    if (tuner->refreshing) return NULL;
    tuner->has_provisional = true;
    return row;
}

rs_status rn_tuner_look(rn_tuner *tuner, rs_error *err) {
    rn_disturbance before = tuner->last;
    RS_TRY(tuner->timer->watch(&tuner->last, tuner->timer->context, err));
    tuner->interrupted |= tuner->last > tuner->began;
    tuner->refreshing &= tuner->last == RN_UNDISTURBED;
    tuner->searching &= tuner->last != RN_SHARED;
    tuner->has_provisional |= before != RN_UNDISTURBED || tuner->last != RN_UNDISTURBED;
    RS_TRY(rn_cache_commit(&tuner->cache, tuner->has_provisional && !tuner->options->deterministic, err));
    tuner->looked_s = rn_tuner_now_s(tuner);
    return RS_OK;
}

rs_status rn_tuner_look_if_due(rn_tuner *tuner, rs_error *err) {
    return rn_tuner_now_s(tuner) - tuner->looked_s < LOOK_EVERY_S ? RS_OK : rn_tuner_look(tuner, err);
}

void rn_tuner_report(const rn_tuner *tuner, double done) {
    if (tuner->options->progress) tuner->options->progress(tuner->options->progress_context, done);
}
