#include "model/cuda/tune/tune.h"

#include <stdlib.h>

#include "base/json.h"
#include "model/cuda/tune/search.h"

#define FIRST_ROUND_SHARE 0.4 /* of the time, roughly */

static rs_status run_rounds(rn_shortlists *lists, rn_tuner *tuner, rs_error *err) {
    for (int i = 0; i < lists->count && !tuner->lacks_times; i++) {
        RS_TRY(rn_shortlist_fill(&lists->items[i], tuner, err));
        if (json_object_size(tuner->cache.pending)) rn_tuner_report(tuner, FIRST_ROUND_SHARE * (i + 1) / lists->count);
    }
    return tuner->lacks_times ? RS_OK : rn_search(lists, tuner, FIRST_ROUND_SHARE, err);
}

static rs_status take_best(rn_candidate *choices, const rn_shortlists *lists, const rn_site *site, rs_error *err) {
    int *picks = calloc(lists->count + 1, sizeof *picks);
    if (!picks) return rs_fail_memory(err);
    rn_shortlists_best(picks, lists);
    rn_shortlists_pick(choices, lists, picks, site);
    free(picks);
    return RS_OK;
}

rs_status rn_tune(rn_candidate *choices, const rn_site *site, const rn_timer *timer, const rn_tuning_options *options,
                  rs_error *err) {
    rn_tuner tuner = {.site = site, .timer = timer, .options = options};
    rn_shortlists lists;
    rs_status status;
    RS_CHECK(rn_shortlists_create(&lists, site, err));
    if (site->gpu->presets) RS_CHECK(rs_json_parse(&tuner.presets, site->gpu->presets, err));
    RS_CHECK(rn_cache_open(&tuner.cache, site->gpu, options->deterministic, err));
    RS_CHECK(run_rounds(&lists, &tuner, err));
    RS_CHECK(rn_tuner_begin_measuring(&tuner, err));
    if (tuner.measuring) {
        RS_CHECK(run_rounds(&lists, &tuner, err));
        RS_CHECK(rn_tuner_end_measuring(&tuner, err));
    }
    status = take_best(choices, &lists, site, err);
done:
    json_decref(tuner.presets);
    rn_cache_close(&tuner.cache);
    rn_shortlists_free(&lists);
    return status;
}
