/* Estimates what each choice costs in the step, from the times of whole steps.
 *
 * A step's time is taken to be the sum of its choices' costs, a rest, and noise. The costs have a normal distribution
 * together, which starts as prior.h says, and each timed step narrows it (Bayesian linear regression, updated as a
 * Kalman filter is). Every trial so tells something about every problem at once, where timing one change at a time
 * would take a hundred trials to tell as much. */
#pragma once

#include "base/random.h"
#include "model/cuda/tune/shortlist.h"

/* Starts zeroed. */
typedef struct {
    const rn_shortlists *lists;
    int *first; /* by shortlist: the unknown of its first choice, or 0 if it is settled. Unknown 0 is the rest */
    int size;
    double *mean, *covariance, *gain; /* of the unknowns, each for all uses of its problem together */
    double step_us;                   /* the shortest trial so far; 0 before the first */
    double noise;                     /* the variance of a trial around the sum of its costs */
    double doubt_us;                  /* what recent proposals were expected to lose against the best choices */
} rn_estimator;

/* `open` says which shortlists to estimate. The others stay at their best. Free it whatever the outcome. */
rs_status rn_estimator_init(rn_estimator *estimator, const rn_shortlists *lists, const bool *open, const rn_site *site,
                            rs_error *err);
void rn_estimator_free(rn_estimator *estimator);

/* The choices for the next trial, by shortlist. Each comes up about as often as it might yet be the best (Thompson
 * sampling), so trials move from the whole shortlist to its close contenders. */
void rn_estimator_propose(rn_estimator *estimator, int *picks, rs_random *random);
void rn_estimator_observe(rn_estimator *estimator, const int *picks, double step_us);

/* Whether more trials would hardly change which choices are best; and those, by shortlist. */
bool rn_estimator_is_sure(const rn_estimator *estimator);
void rn_estimator_best(const rn_estimator *estimator, int *picks);

/* For one use. Only differences within a shortlist have a meaning. */
double rn_estimator_cost_us(const rn_estimator *estimator, int list, int place);
