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
/* `x` less `y`, by Welch's method. */
rs_estimate rs_estimate_difference(rs_estimate x, rs_estimate y);

/* The mean of sorted values without the lowest and the highest fifth, with Yuen's standard error. */
rs_estimate rs_estimate_trimmed(const double *sorted, size_t count);

/* The sign test: how many of `count` sorted values to pass over at one end, so that the median lies beyond the next
 * with no more than the chance `risk`. Negative where even the outermost value is not that sure. */
int rs_sign_test_rank(size_t count, double risk);
