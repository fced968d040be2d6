/* A baseline is a result in which each sample stands for one process, and knows the sitting that it came from. */
#include <math.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/result.h"

rs_status rs_baseline_begin_sitting(rs_result *baseline, rs_error *err) {
    if (baseline->n_cases && !json_array_size(baseline->sittings))
        return rs_fail(err, RS_INVALID, "this is a single result, not a baseline; record one under a new name");
    baseline->per_process = true;
    return rs_json_push(&baseline->sittings, json_pack("{ss}", "date", rs_now_utc().text), err);
}

static rs_status add_sample(rs_case *kept, double value, size_t sitting, rs_error *err) {
    size_t *sittings = rs_array_grow(kept->sitting, kept->n_samples, sizeof *sittings);
    if (!sittings) return rs_fail_memory(err);
    kept->sitting = sittings;
    sittings[kept->n_samples] = sitting;
    return rs_case_add_sample(kept, value, err);
}

static rs_status add_case(rs_result *baseline, const rs_case *c, rs_error *err) {
    rs_case *kept = rs_result_find(baseline, c->name);
    if (!kept) {
        RS_TRY(rs_result_add_case(&kept, baseline, c->name, c->unit, err));
        kept->better = c->better;
    }
    if (c->error) return rs_string_set(&kept->error, c->error, err);
    if (kept->error && !kept->n_samples) return RS_OK; /* a failed case need not have had a unit */
    double factor = rs_unit_factor(c->unit, kept->unit);
    if (isnan(factor))
        return rs_fail(err, RS_INVALID,
                       "case \"%.200s\" is in %s, but the baseline has it in %s; record a new baseline", c->name,
                       c->unit, kept->unit);
    if (kept->settings && c->settings && !json_equal(kept->settings, c->settings))
        return rs_fail(err, RS_INVALID,
                       "case \"%.200s\" has other settings than in the baseline; record a new baseline", c->name);
    RS_TRY(add_sample(kept, rs_case_value(c) * factor, json_array_size(baseline->sittings) - 1, err));
    return rs_case_copy_details(kept, c, err);
}

rs_status rs_baseline_add_run(rs_result *baseline, const rs_result *run, rs_error *err) {
    if (!baseline->label) RS_TRY(rs_string_set(&baseline->label, run->label, err));
    if (run->environment) {
        json_t *sitting = json_array_get(baseline->sittings, json_array_size(baseline->sittings) - 1);
        RS_TRY(rs_json_put(&sitting, "environment", json_incref(run->environment), err));
        json_decref(baseline->environment);
        baseline->environment = json_incref(run->environment);
    }
    for (size_t i = 0; i < json_array_size(run->notes); i++)
        RS_TRY(rs_result_note(baseline, err, "%s", json_string_value(json_array_get(run->notes, i))));
    for (size_t i = 0; i < run->n_cases; i++) RS_TRY(add_case(baseline, &run->cases[i], err));
    return RS_OK;
}
