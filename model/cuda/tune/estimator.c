#include "model/cuda/tune/estimator.h"

#include <stdlib.h>

#include "model/cuda/tune/prior.h"

/* Standard deviations, as a share of the step. A trial's noise is mostly the interplay of neighbours, and of streams
 * that compete: from 0.3% in inference to 1.5% in the backward pass. So it is learnt as the trials come. */
#define FIRST_NOISE 0.01
#define LEAST_NOISE 0.002
#define DRIFT 0.0003 /* of the GPU's own speed, from one trial to the next */
/* A trial that is more deviations than this from what was expected counts for less. */
#define OUTLIER 3.0
/* The weight of the latest trial in a running average. */
#define RECENCY 0.04

/* It is sure once its proposals are expected to lose less than this share of the step. */
#define SURE_WITHIN 0.001

static double square(double x) { return x * x; }

static double *covariance_of(const rn_estimator *e, int i, int j) { return &e->covariance[(size_t)i * e->size + j]; }

static void start_from_prior(rn_estimator *e, const rn_choice *choices, const rn_site *site) {
    for (int i = 1; i < e->size; i++) {
        e->mean[i] = rn_prior_mean_us(choices[i], site);
        for (int j = 1; j <= i; j++)
            *covariance_of(e, i, j) = *covariance_of(e, j, i) = rn_prior_covariance(choices[i], choices[j], site);
    }
}

rs_status rn_estimator_init(rn_estimator *e, const rn_shortlists *lists, const bool *open, const rn_site *site,
                            rs_error *err) {
    *e = (rn_estimator){.lists = lists, .first = calloc(lists->count, sizeof *e->first), .size = 1};
    rn_choice *choices = calloc(1 + (size_t)lists->count * RN_SHORTLISTED, sizeof *choices);
    rs_status status;
    RS_CHECK(e->first && choices ? RS_OK : rs_fail_memory(err));
    for (int i = 0; i < lists->count; i++) {
        if (!open[i]) continue;
        e->first[i] = e->size;
        for (int place = 0; place < lists->items[i].count; place++)
            choices[e->size++] = (rn_choice){&lists->items[i], place};
    }
    e->mean = calloc((size_t)e->size * (e->size + 2), sizeof *e->mean);
    RS_CHECK(e->mean ? RS_OK : rs_fail_memory(err));
    e->gain = e->mean + e->size;
    e->covariance = e->gain + e->size;
    start_from_prior(e, choices, site);
done:
    free(choices);
    return status;
}

void rn_estimator_free(rn_estimator *e) {
    free(e->first);
    free(e->mean);
    *e = (rn_estimator){0};
}

void rn_estimator_best(const rn_estimator *e, int *picks) {
    for (int i = 0; i < e->lists->count; i++) {
        const rn_shortlist *list = &e->lists->items[i];
        picks[i] = e->first[i] ? rn_place_of_least(&e->mean[e->first[i]], list->count) : rn_shortlist_best(list);
    }
}

/* Draws each rival's distance from the present best, and returns the unknown that comes out lowest. */
static int draw_winner(const rn_estimator *e, int first, int count, int best, rs_random *random) {
    int winner = best;
    double lowest = 0;
    for (int at = first; at < first + count; at++) {
        double variance = *covariance_of(e, at, at) + *covariance_of(e, best, best) - 2 * *covariance_of(e, at, best);
        double distance = e->mean[at] - e->mean[best] + sqrt(fmax(variance, 0)) * rs_random_normal(random);
        if (distance >= lowest) continue;
        lowest = distance;
        winner = at;
    }
    return winner;
}

void rn_estimator_propose(rn_estimator *e, int *picks, rs_random *random) {
    double loss_us = 0;
    rn_estimator_best(e, picks);
    for (int i = 0; i < e->lists->count; i++) {
        int first = e->first[i], best = first + picks[i];
        if (!first) continue;
        int winner = draw_winner(e, first, e->lists->items[i].count, best, random);
        loss_us += e->mean[winner] - e->mean[best];
        picks[i] = winner - first;
    }
    e->doubt_us += RECENCY * (loss_us - e->doubt_us);
}

/* The sum of `values` over the unknowns that a trial holds. */
static double sum_picked(const rn_estimator *e, const double *values, const int *picks) {
    double sum = values[0];
    for (int i = 0; i < e->lists->count; i++)
        if (e->first[i]) sum += values[e->first[i] + picks[i]];
    return sum;
}

static void begin(rn_estimator *e, double step_us) {
    e->step_us = step_us;
    e->noise = square(FIRST_NOISE * step_us);
    e->doubt_us = FIRST_NOISE * step_us;
    *covariance_of(e, 0, 0) = square(10 * step_us); /* nothing is known of the rest */
}

/* A trial tells of the noise as far as its variance is the noise's. */
static void learn_noise(rn_estimator *e, double surprise, double variance) {
    double excess = fmin(square(surprise) / variance, square(OUTLIER)) - 1;
    e->noise = fmax(e->noise * (1 + RECENCY * e->noise / variance * excess), square(LEAST_NOISE * e->step_us));
}

void rn_estimator_observe(rn_estimator *e, const int *picks, double step_us) {
    if (!e->step_us) begin(e, step_us);
    e->step_us = fmin(e->step_us, step_us);
    *covariance_of(e, 0, 0) += square(DRIFT * e->step_us);
    for (int i = 0; i < e->size; i++) e->gain[i] = sum_picked(e, covariance_of(e, i, 0), picks);
    double surprise = step_us - sum_picked(e, e->mean, picks), variance = sum_picked(e, e->gain, picks) + e->noise;
    learn_noise(e, surprise, variance);
    variance = fmax(variance, square(surprise / OUTLIER));
    for (int i = 0; i < e->size; i++) {
        double weight = e->gain[i] / variance, *row = covariance_of(e, i, 0);
        e->mean[i] += weight * surprise;
        for (int j = 0; j < e->size; j++) row[j] -= weight * e->gain[j];
    }
}

bool rn_estimator_is_sure(const rn_estimator *e) { return e->doubt_us < SURE_WITHIN * e->step_us; }

double rn_estimator_cost_us(const rn_estimator *e, int list, int place) {
    return e->mean[e->first[list] + place] / e->lists->items[list].uses;
}
