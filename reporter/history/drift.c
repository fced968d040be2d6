#include "reporter/history/drift.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "reporter/history/trends.h"
#include "reporter/judge/hardware.h"
#include "reporter/render/figure.h"

enum {
    SHALLOW_DEPTH = 500,
    /* Each end of a long series stands by the median of a few records, since any one may come from a slow day. */
    RECORDS_FOR_ONE_MORE = 25,
    MOST_RECORDS_AN_END = 5,
};

/* The records from `first` on that were measured on the same hardware as the newest. */
typedef struct {
    const rs_trends *trends;
    size_t first, last;
} span;

static bool holds(const span *s, size_t record) {
    json_t *const *environments = s->trends->environments;
    return record >= s->first && rs_same_hardware(environments[record], environments[s->last]);
}

static size_t commits_since(const char *anchor, const char *base) {
    char *count = NULL;
    if (anchor)
        rs_git(&count, NULL, RS_GIT_ARGS("rev-list", "--count", "--first-parent", base, "--not", anchor, "--"),
               &(rs_error){0});
    size_t commits = count ? strtoull(count, NULL, 10) : SIZE_MAX;
    free(count);
    return commits;
}

static span find_span(const rs_trends *trends, size_t most_depth) {
    span s = {trends, .last = trends->records.count - 1};
    while (s.first < s.last && (trends->records.items[s.first].depth > most_depth || !holds(&s, s.first))) s.first++;
    return s;
}

/* The relative speed of the case's newest records against its oldest; NAN if the span does not show it. */
static double drift_of(const span *s, const rs_trend *trend) {
    const rs_case *points = trend->points;
    double *values = calloc(points->n_samples, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; values && i < points->n_samples; i++)
        if (holds(s, trend->records[i])) values[count++] = points->samples[i];
    size_t end = (size_t)fmin(MOST_RECORDS_AN_END, 1 + (double)count / RECORDS_FOR_ONE_MORE);
    bool shown = count > 1 && points->better != RS_BETTER_UNKNOWN && trend->records[points->n_samples - 1] == s->last;
    double speed = shown ? rs_trend_speed(trend, rs_median(values, end), rs_median(values + count - end, end)) : NAN;
    free(values);
    return speed;
}

static void word_drift(rs_text *out, const span *s) {
    const rs_trends *trends = s->trends;
    const rs_record *first = &trends->records.items[s->first], *last = &trends->records.items[s->last];
    const char *worst = NULL;
    double logs = 0, least = INFINITY;
    size_t count = 0, commits = first->depth - last->depth;
    for (const rs_trend *trend = trends->trends; trend < trends->trends + trends->n_trends; trend++) {
        double speed = drift_of(s, trend);
        if (isnan(speed)) continue;
        logs += log(speed);
        count++;
        if (speed < least) worst = trend->points->name;
        least = fmin(least, speed);
    }
    if (!count || !commits) return;
    double speed = exp(logs / (double)count);
    rs_text_addf(out, "Drift: in the %zu commit%s since %.10s, the base's branch has become ", commits,
                 commits == 1 ? "" : "s", first->commit);
    rs_add_gap(out, speed, NULL);
    if (speed < 0.9 && !rs_gap_is_factor(speed)) rs_text_addf(out, ", which is %.0f%% more time", 100 / speed - 100);
    if (count > 1) rs_text_addf(out, " (geometric mean of %zu cases)", count);
    if (count > 1 && least < 1) {
        rs_text_addf(out, ". The worst, %.200s, is ", worst);
        rs_add_gap(out, least, NULL);
    }
    rs_text_add(out, ". This comes from the history, and is not this change's doing.");
}

static bool has_records(const rs_history_place *place, const char *suite) {
    json_t *commits;
    bool has = rs_records_by_commit(&commits, place, suite, &(rs_error){0}) == RS_OK && commits;
    json_decref(commits);
    return has;
}

rs_status rs_history_note_drift(rs_comparison *comparison, const rs_history_place *place, const char *base,
                                const char *anchor, rs_error *err) {
    rs_error ignored;
    if (!has_records(place, comparison->suite)) return RS_OK;
    if (rs_checkout_is_shallow(NULL)) rs_remote_fetch(&place->access, base, NULL, SHALLOW_DEPTH, &ignored);
    rs_history_place fetched = {.branch = place->branch};
    rs_trend_query query = {.suite = comparison->suite, .cases = comparison->rules.cases, .revision = base};
    rs_trends trends;
    rs_text words = {0};
    if (rs_trends_load(&trends, &fetched, &query, &ignored) == RS_OK) {
        span s = find_span(&trends, commits_since(anchor, base));
        word_drift(&words, &s);
    }
    rs_trends_free(&trends);
    rs_status status = words.size ? rs_comparison_add_note(comparison, err, "%s", words.data) : RS_OK;
    rs_text_free(&words);
    return status;
}
