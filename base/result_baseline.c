/* A baseline is a result in which each sample stands for one process, and knows the sitting that it came from. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/result.h"

rs_command_hash rs_baseline_command_hash(const char *command) {
    rs_command_hash hash;
    snprintf(hash.text, sizeof hash.text, "%016" PRIx64, rs_hash_text(command));
    return hash;
}

rs_status rs_baseline_begin_sitting(rs_result *baseline, rs_error *err) {
    baseline->per_process = true;
    char id[32]; /* tells apart sittings that began in the same second */
    snprintf(id, sizeof id, "%x-%" PRIx64, (unsigned)getpid(), (uint64_t)(rs_now_s() * 1e6));
    return rs_json_push(&baseline->sittings, json_pack("{ss ss}", "date", rs_now_utc().text, "id", id), err);
}

static rs_status add_sample(rs_case *kept, double median, double mean, size_t sitting, rs_error *err) {
    size_t *sittings = rs_array_grow(kept->sitting, kept->n_samples, sizeof *sittings);
    if (!sittings) return rs_fail_memory(err);
    kept->sitting = sittings;
    sittings[kept->n_samples] = sitting;
    return rs_case_add_summary(kept, median, mean, err);
}

/* Finds or adds the baseline's case that the samples of `c` go to, and the factor that brings them to its unit. */
static rs_status join_case(rs_case **kept, double *factor, rs_result *baseline, const rs_case *c, rs_error *err) {
    if (!(*kept = rs_result_find(baseline, c->name))) RS_TRY(rs_result_add_case(kept, baseline, c->name, c->unit, err));
    if (!(*kept)->n_samples) { /* a failed case need not have had a unit */
        RS_TRY(rs_string_set(&(*kept)->unit, c->unit, err));
        (*kept)->better = c->better;
    }
    *factor = rs_unit_factor(c->unit, (*kept)->unit);
    if (!c->n_samples) return RS_OK;
    if (isnan(*factor))
        return rs_fail(err, RS_INVALID,
                       "case \"%.200s\" is in %s, but the baseline has it in %s; record a new baseline", c->name,
                       c->unit, (*kept)->unit);
    if ((*kept)->n_samples && !rs_cases_share_measure(*kept, c))
        return rs_fail(err, RS_INVALID,
                       "case \"%.200s\" has another --measure than in the baseline; record a new baseline", c->name);
    if ((*kept)->settings && c->settings && !json_equal((*kept)->settings, c->settings))
        return rs_fail(err, RS_INVALID,
                       "case \"%.200s\" has other settings than in the baseline; record a new baseline", c->name);
    return rs_case_copy_details(*kept, c, err);
}

rs_status rs_baseline_add_case(rs_result *baseline, const rs_case *c, rs_error *err) {
    rs_case *kept;
    double factor;
    RS_TRY(join_case(&kept, &factor, baseline, c, err));
    if (c->error) return rs_string_set(&kept->error, c->error, err);
    return add_sample(kept, rs_case_value(c) * factor, rs_case_mean(c, c->better) * factor,
                      json_array_size(baseline->sittings) - 1, err);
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
    for (size_t i = 0; i < run->n_cases; i++) RS_TRY(rs_baseline_add_case(baseline, &run->cases[i], err));
    return RS_OK;
}

typedef struct {
    const rs_result *from;
    rs_sample_filter *keeps;
    const void *context;
    size_t *places; /* of each of its sittings in the other baseline, from 1; 0 for one that is dropped */
} transfer;

static bool keeps_sample(const transfer *t, const rs_case *c, size_t i) {
    return !t->keeps || t->keeps(c, json_array_get(t->from->sittings, c->sitting[i]), t->context);
}

static rs_status transfer_sittings(rs_result *to, const transfer *t, rs_error *err) {
    for (const rs_case *c = t->from->cases; c < t->from->cases + t->from->n_cases; c++)
        for (size_t i = 0; i < c->n_samples; i++) t->places[c->sitting[i]] |= keeps_sample(t, c, i);
    for (size_t k = 0; k < json_array_size(t->from->sittings); k++) {
        if (!t->places[k]) continue;
        RS_TRY(rs_json_push(&to->sittings, json_incref(json_array_get(t->from->sittings, k)), err));
        t->places[k] = json_array_size(to->sittings);
    }
    return RS_OK;
}

/* A case that could not run stands only until some sitting has measured it. */
static rs_status transfer_case(rs_result *to, const transfer *t, const rs_case *c, rs_error *err) {
    rs_case *kept = NULL;
    double factor;
    for (size_t i = 0; i < c->n_samples; i++) {
        if (!keeps_sample(t, c, i)) continue;
        if (!kept) RS_TRY(join_case(&kept, &factor, to, c, err));
        double mean = c->means ? c->means[i] : NAN;
        RS_TRY(add_sample(kept, c->samples[i] * factor, mean * factor, t->places[c->sitting[i]] - 1, err));
    }
    if (!c->n_samples && !rs_result_find(to, c->name)) RS_TRY(join_case(&kept, &factor, to, c, err));
    return kept ? rs_string_set(&kept->error, c->error, err) : RS_OK;
}

rs_status rs_baseline_add_sittings(rs_result *to, const rs_result *from, rs_sample_filter *keeps, const void *context,
                                   rs_error *err) {
    transfer t = {from, keeps, context, calloc(json_array_size(from->sittings) + 1, sizeof(size_t))};
    if (!t.places) return rs_fail_memory(err);
    rs_status status;
    to->per_process = true;
    RS_CHECK(transfer_sittings(to, &t, err));
    for (size_t i = 0; i < from->n_cases; i++) RS_CHECK(transfer_case(to, &t, &from->cases[i], err));
    if (!to->n_cases) goto done;
    if (from->label) RS_CHECK(rs_string_set(&to->label, from->label, err));
    json_decref(to->environment);
    to->environment = json_incref(from->environment);
    const char *key;
    json_t *value;
    json_object_foreach(from->extra, key, value) RS_CHECK(rs_json_put(&to->extra, key, json_incref(value), err));
    for (size_t i = 0; i < json_array_size(from->notes); i++)
        RS_CHECK(rs_result_note(to, err, "%s", json_string_value(json_array_get(from->notes, i))));
done:
    free(t.places);
    return status;
}
