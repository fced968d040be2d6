/* Optimal partitioning of the log values: the levels that leave the least squared error, with a price on each level. */
#include "reporter/history/steps.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"

enum {
    LOOKBACK = 48,  /* a step must stand out within this many points */
    FEW_POINTS = 6, /* fewer say little about the noise */
    SPIKE_SIGMAS = 3,
    PRICE = 6, /* of a level, in variances times the log of the count; BIC's 2 marks too much on real machines */
};

/* The best partition of the first points, up to some end. */
typedef struct {
    double sum;   /* of the values before the end */
    double cost;  /* less the sum of squares, which is the same for all */
    size_t start; /* of its last level */
} prefix;

/* From the differences of neighbours, which steps hardly affect. */
static double estimate_noise(double *scratch, const double *values, size_t count, double min_step) {
    for (size_t i = 1; i < count; i++) scratch[i - 1] = fabs(log(values[i] / values[i - 1]));
    double sigma = count > 1 ? rs_median(scratch, count - 1) / (0.6745 * M_SQRT2) : 0;
    return fmax(count < FEW_POINTS ? fmin(sigma, min_step / 2) : sigma, 1e-5);
}

static double without_spike(const double *values, size_t count, size_t i, double sigma) {
    if (i == 0 || i + 1 == count) return values[i];
    double a = values[i - 1], b = values[i + 1], middle = fmin(fmax(values[i], fmin(a, b)), fmax(a, b));
    return fabs(log(values[i] / middle)) > SPIKE_SIGMAS * sigma ? middle : values[i];
}

static void try_start(prefix *best, size_t start, size_t end, double price) {
    double sum = best[end].sum - best[start].sum, cost = best[start].cost + price - sum * sum / (double)(end - start);
    if (cost >= best[end].cost) return;
    best[end].cost = cost;
    best[end].start = start;
}

/* A last level starts either lately, or where that of a recent prefix did. */
static void partition(prefix *best, const double *values, size_t count, double sigma) {
    double price = PRICE * sigma * sigma * log((double)count + 10);
    best[0] = (prefix){0};
    for (size_t end = 1; end <= count; end++) {
        double value = log(without_spike(values, count, end - 1, sigma) / values[0]);
        best[end] = (prefix){.sum = best[end - 1].sum + value, .cost = INFINITY};
        for (size_t recent = end > LOOKBACK ? end - LOOKBACK : 0; recent < end; recent++) {
            try_start(best, best[recent].start, end, price);
            try_start(best, recent, end, price);
        }
    }
}

/* Walks the levels from the last to the first. */
static void collect(rs_steps *out, const prefix *best, const double *values, size_t count, double min_step) {
    for (size_t end = count, later_size = 0; end; end = best[end].start) {
        size_t size = end - best[end].start;
        double level = rs_median(values + best[end].start, size), later = out->first;
        if (!later_size) out->last = level;
        if (later_size && fabs(log(later / level)) >= log1p(min_step))
            out->items[out->count++] = (rs_step){end, level, later, .tentative = size == 1 || later_size == 1};
        out->first = level;
        later_size = size;
    }
    for (size_t i = 0; i < out->count / 2; i++) {
        rs_step swapped = out->items[i];
        out->items[i] = out->items[out->count - 1 - i];
        out->items[out->count - 1 - i] = swapped;
    }
}

rs_status rs_steps_find(rs_steps *out, const double *values, size_t count, double min_step, rs_error *err) {
    *out = (rs_steps){.items = calloc(count, sizeof *out->items)};
    prefix *best = calloc(count + 1, sizeof *best);
    double *scratch = calloc(count, sizeof *scratch);
    bool allocated = out->items && best && scratch;
    if (allocated) {
        partition(best, values, count, estimate_noise(scratch, values, count, min_step));
        collect(out, best, values, count, min_step);
    }
    free(best);
    free(scratch);
    return allocated ? RS_OK : rs_fail_memory(err);
}
