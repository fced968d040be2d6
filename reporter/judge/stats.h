/* The little statistics that the gate needs. */
#pragma once

#include <stddef.h>

/* The chance that Student's t with `df` degrees of freedom exceeds `t`. An infinite `df` gives the normal curve. */
double rs_t_tail(double t, double df);

/* The inverse: the t that is exceeded with the chance `tail`, which lies in (0, 0.5]. */
double rs_t_quantile(double tail, double df);

/* A running mean and variance. Start from zero. */
typedef struct {
    size_t n;
    double mean, squares;
} rs_moments;

void rs_moments_add(rs_moments *moments, double value);
/* NAN for fewer than two values. */
double rs_moments_variance(const rs_moments *moments);

/* A mean with its standard error, which is NAN where the values give none. */
typedef struct {
    double mean, error, df;
} rs_estimate;

rs_estimate rs_estimate_mean(const rs_moments *values);
/* The mean of `a` less that of `b`, by Welch's method. */
rs_estimate rs_estimate_difference(const rs_moments *a, const rs_moments *b);
