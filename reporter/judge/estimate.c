#include "reporter/judge/estimate.h"

#include <math.h>

#include "base/array.h"

/* Logarithms of figures, or of ratios. */
typedef struct {
    double *values;
    rs_moments moments;
} sample;

static sample new_sample(rs_pool *pool, size_t capacity) {
    return (sample){.values = rs_pool_array(pool, capacity, sizeof(double))};
}

/* Passes over NAN. */
static void add_value(sample *s, double value) {
    if (!s->values || isnan(value)) return;
    s->values[s->moments.n] = value;
    rs_moments_add(&s->moments, value);
}

static const double *sorted(sample *s) {
    if (s->moments.n) rs_sort(s->values, s->moments.n);
    return s->moments.n ? s->values : NULL;
}

static double log_figure(const rs_point *point, rs_step_figure figure) {
    return log(figure == RS_MEAN_STEP ? point->mean : point->value);
}

static sample logs_of_runs(rs_pool *pool, const rs_series *series, rs_step_figure figure) {
    sample logs = new_sample(pool, series->count);
    for (size_t i = 0; i < series->count; i++) add_value(&logs, log_figure(&series->points[i], figure));
    return logs;
}

/* A sitting stands by its median, so that a process that stalled is not taken for a slow day. */
static sample logs_of_sittings(rs_pool *pool, const rs_series *series, rs_step_figure figure) {
    sample medians = new_sample(pool, series->count), sitting = new_sample(pool, series->count);
    for (size_t i = 0; i < series->count; i++) {
        add_value(&sitting, log_figure(&series->points[i], figure));
        if (i + 1 < series->count && series->points[i + 1].sitting == series->points[i].sitting) continue;
        add_value(&medians, rs_median(sitting.values, sitting.moments.n));
        sitting.moments = (rs_moments){0};
    }
    return medians;
}

double rs_typical_figure(rs_pool *pool, const rs_series *series, rs_step_figure figure) {
    sample logs = logs_of_runs(pool, series, figure);
    return exp(rs_median(logs.values, logs.moments.n));
}

static rs_log_speed estimate_one_sample(sample *s) {
    return (rs_log_speed){.mean = rs_estimate_mean(&s->moments), .sorted = sorted(s), .count = s->moments.n};
}

/* The two sides of a case that is being estimated. */
typedef struct {
    rs_pool *pool;
    const rs_series *head, *other;
    rs_step_figure figure;
    double sign; /* turns log(other / head) into the log of a speed */
} sides;

static bool estimate_paired(rs_log_speed *speed, rs_test *test, const sides *s) {
    sample ratios = new_sample(s->pool, s->head->count);
    double head_logs = 0;
    for (size_t h = 0, o = 0; h < s->head->count && o < s->other->count;) {
        const rs_point *a = &s->head->points[h], *b = &s->other->points[o];
        if (a->pair == RS_APART || b->pair == RS_APART) return false;
        h += a->pair <= b->pair;
        o += b->pair <= a->pair;
        double head_log = log_figure(a, s->figure), ratio = log_figure(b, s->figure) - head_log;
        if (a->pair != b->pair || isnan(ratio)) continue;
        head_logs += head_log;
        add_value(&ratios, s->sign * ratio);
    }
    if (ratios.moments.n < 2) return false;
    *speed = estimate_one_sample(&ratios);
    test->method = RS_PAIRED;
    test->n = (int)ratios.moments.n;
    test->head = exp(head_logs / test->n);
    return true;
}

static rs_estimate as_speed(const sides *s, rs_estimate head, rs_estimate other) {
    rs_estimate difference = rs_estimate_difference(other, head);
    difference.mean *= s->sign;
    return difference;
}

/* One side's sittings tell how much days differ, also for a side that has only one. */
static rs_estimate estimate_by_day(const sides *s, const rs_moments *ours, const rs_moments *theirs) {
    double n = (double)ours->n, m = (double)theirs->n, df = n + m - 2;
    double variance = df > 0 ? (ours->squares + theirs->squares) / df : NAN;
    return (rs_estimate){s->sign * (theirs->mean - ours->mean), sqrt(variance * (1 / n + 1 / m)), df};
}

static bool estimate_apart(rs_log_speed *speed, rs_test *test, const sides *s) {
    sample ours = logs_of_sittings(s->pool, s->head, s->figure),
           theirs = logs_of_sittings(s->pool, s->other, s->figure);
    if (!ours.moments.n || !theirs.moments.n) return false;
    *speed = (rs_log_speed){.by_day = estimate_by_day(s, &ours.moments, &theirs.moments)};
    test->method = RS_SITTINGS;
    if (ours.moments.n < 2 || theirs.moments.n < 2) {
        ours = logs_of_runs(s->pool, s->head, s->figure);
        theirs = logs_of_runs(s->pool, s->other, s->figure);
        test->method = ours.moments.n < 2 || theirs.moments.n < 2 ? RS_SINGLE_RUN : RS_UNPAIRED;
    }
    size_t n = ours.moments.n, m = theirs.moments.n;
    if (!n || !m) return false;
    rs_estimate head = rs_estimate_mean(&ours.moments), other = rs_estimate_mean(&theirs.moments);
    if (test->method == RS_UNPAIRED)
        speed->trimmed = as_speed(s, rs_estimate_trimmed(sorted(&ours), n), rs_estimate_trimmed(sorted(&theirs), m));
    /* There is no interval to show a stall among the runs of the side that has several. */
    if (test->method == RS_SINGLE_RUN && test->gated) {
        head.mean = rs_median(ours.values, n);
        other.mean = rs_median(theirs.values, m);
    }
    speed->mean = as_speed(s, head, other);
    test->n = (int)n;
    test->head = exp(head.mean);
    return true;
}

/* The standard error of the logarithm of a process's mean step, as far as its own steps tell. */
static double error_of_mean_step(const rs_case *c) {
    rs_moments steps = {0};
    for (size_t i = 0; !c->means && i < c->n_samples; i++)
        rs_moments_add(&steps, c->better == RS_BETTER_HIGHER ? 1 / c->samples[i] : c->samples[i]);
    return steps.n > 1 ? rs_estimate_mean(&steps).error / steps.mean : 0;
}

bool rs_estimate_speed(rs_log_speed *speed, rs_test *test, rs_pool *pool, const rs_evidence *evidence,
                       rs_test_kind kind, rs_step_figure figure) {
    const rs_judged_case *judged = evidence->judged;
    rs_role other = rs_test_side(kind);
    sides s = {pool, &evidence->series[RS_HEAD], &evidence->series[other], figure, judged->higher_is_better ? -1 : 1};
    /* A reference that only informs runs in a few pairs. All the head's runs then stand against it, so that the ratio
     * is that of the two times in the table. */
    bool few_runs = kind == RS_VS_REFERENCE && !test->gated && s.other->count != s.head->count;
    if (!few_runs && estimate_paired(speed, test, &s)) return true;
    if (!estimate_apart(speed, test, &s)) return false;
    /* One slow step can carry the mean of a single run far, and must not pass for a loss. */
    if (figure == RS_MEAN_STEP && test->method == RS_SINGLE_RUN) {
        speed->mean.error =
            hypot(error_of_mean_step(judged->example[RS_HEAD]), error_of_mean_step(judged->example[other]));
        speed->mean.df = INFINITY;
    }
    return true;
}

void rs_estimate_against(rs_log_speed *speed, rs_test *test, rs_pool *pool, const rs_series *head, double value) {
    sample logs = logs_of_sittings(pool, head, RS_MEDIAN_STEP);
    test->method = RS_SITTINGS;
    if (logs.moments.n < 2) {
        logs = logs_of_runs(pool, head, RS_MEDIAN_STEP);
        test->method = logs.moments.n < 2 ? RS_SINGLE_RUN : RS_UNPAIRED;
    }
    sample ratios = new_sample(pool, logs.moments.n);
    for (size_t i = 0; i < logs.moments.n; i++) add_value(&ratios, log(value) - logs.values[i]);
    *speed = estimate_one_sample(&ratios);
    test->n = (int)logs.moments.n;
}
