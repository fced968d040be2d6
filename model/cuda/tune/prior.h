/* What is expected of the choices' costs in the step before any step has been timed. Costs here are for all uses of a
 * problem together. */
#pragma once

#include "model/cuda/tune/shortlist.h"

/* A choice of a shortlist. */
typedef struct {
    const rn_shortlist *list;
    int place;
} rn_choice;

double rn_prior_mean_us(rn_choice choice, const rn_site *site);

/* Choices that are alike tend to miss their mean alike, so a trial of one tells something of the others. */
double rn_prior_covariance(rn_choice a, rn_choice b, const rn_site *site);
