#include "reporter/judge/stats.h"

#include <math.h>

#include "base/error.h"

/* The regularised incomplete beta function by its continued fraction (DLMF 8.17.22), evaluated by Lentz's method.
 * It converges quickly for x below (a + 1) / (a + b + 2). `y` is 1 - x, which the caller can give more exactly. */
static double incomplete_beta(double x, double y, double a, double b) {
    const double tiny = 1e-300;
    double fraction = 1, c = 1, d = 0;
    for (int i = 1; i < 1000; i++) {
        int m = i / 2;
        double term = x * (i % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + i - 1) * (a + i));
        d = 1 + term * d;
        c = 1 + term / c;
        d = 1 / (fabs(d) < tiny ? tiny : d);
        if (fabs(c) < tiny) c = tiny;
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-15) break;
    }
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log(y)) / (a * fraction);
}

double rs_t_tail(double t, double df) {
    if (isinf(df)) return 0.5 * erfc(t / M_SQRT2);
    double x = df / (df + t * t), y = t * t / (df + t * t), a = df / 2;
    double both = x < (a + 1) / (a + 2.5) ? incomplete_beta(x, y, a, 0.5) : 1 - incomplete_beta(y, x, 0.5, a);
    return t >= 0 ? both / 2 : 1 - both / 2;
}

static double t_density(double t, double df) {
    if (isinf(df)) return exp(-t * t / 2) / sqrt(2 * M_PI);
    return exp(lgamma((df + 1) / 2) - lgamma(df / 2) - (df + 1) / 2 * log1p(t * t / df)) / sqrt(df * M_PI);
}

/* Newton's method on the logarithm of the tail, which is nearly straight in log t for small `df` and concave for all.
 */
static double solve_quantile(double tail, double df) {
    if (tail >= 0.5) return 0;
    double t = sqrt(-2 * log(tail));
    for (int i = 0; i < 100; i++) {
        double beyond = rs_t_tail(t, df);
        double step = log(beyond / tail) * beyond / (t * t_density(t, df));
        t *= exp(step);
        if (fabs(step) < 1e-10) break;
    }
    return t;
}

double rs_t_quantile(double tail, double df) {
    /* Every case of a suite, and every trial of a simulation, asks for the same few quantiles. */
    static _Thread_local struct { double tail, df, t; } known[64];
    static _Thread_local size_t next;
    for (size_t i = 0; i < RS_COUNT(known); i++)
        if (known[i].tail == tail && known[i].df == df) return known[i].t;
    next = (next + 1) % RS_COUNT(known);
    known[next].tail = tail;
    known[next].df = df;
    return known[next].t = solve_quantile(tail, df);
}

void rs_moments_add(rs_moments *moments, double value) {
    double change = value - moments->mean;
    moments->mean += change / (double)++moments->n;
    moments->squares += change * (value - moments->mean);
}

double rs_moments_variance(const rs_moments *moments) {
    return moments->n > 1 ? moments->squares / (double)(moments->n - 1) : NAN;
}

rs_estimate rs_estimate_mean(const rs_moments *values) {
    double n = (double)values->n;
    return (rs_estimate){.mean = values->mean, .error = sqrt(rs_moments_variance(values) / n), .df = n - 1};
}

rs_estimate rs_estimate_difference(rs_estimate x, rs_estimate y) {
    double u = x.error * x.error, v = y.error * y.error;
    double df = u + v > 0 ? (u + v) * (u + v) / (u * u / x.df + v * v / y.df) : x.df + y.df;
    return (rs_estimate){.mean = x.mean - y.mean, .error = sqrt(u + v), .df = df};
}

rs_estimate rs_estimate_trimmed(const double *sorted, size_t count) {
    size_t cut = count / 5;
    rs_moments kept = {0}, winsorised = {0};
    for (size_t i = 0; i < count; i++) {
        if (i >= cut && i < count - cut) rs_moments_add(&kept, sorted[i]);
        rs_moments_add(&winsorised, fmin(fmax(sorted[i], sorted[cut]), sorted[count - cut - 1]));
    }
    double n = (double)kept.n;
    return (rs_estimate){.mean = kept.mean, .error = sqrt(winsorised.squares / (n * (n - 1))), .df = n - 1};
}

int rs_sign_test_rank(size_t count, double risk) {
    double n = (double)count;
    double log_term = -n * M_LN2;  /* the chance that exactly `rank + 1` values lie beyond the median */
    double chance = exp(log_term); /* that no more than that many do */
    int rank = -1;
    while (chance <= risk) {
        rank++;
        log_term += log((n - rank) / (rank + 1));
        chance += exp(log_term);
    }
    return rank;
}
