#include "base/array.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *rs_array_grow(void *items, size_t count, size_t item_size) {
    bool full = (count & (count - 1)) == 0;
    return full ? reallocarray(items, count ? 2 * count : 1, item_size) : items;
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void rs_sort(double *values, size_t count) { qsort(values, count, sizeof *values, by_value); }

double rs_median(const double *values, size_t count) {
    double *sorted = count ? malloc(count * sizeof *sorted) : NULL;
    if (!sorted) return NAN;
    memcpy(sorted, values, count * sizeof *sorted);
    rs_sort(sorted, count);
    double median = count % 2 ? sorted[count / 2] : sorted[count / 2 - 1] / 2 + sorted[count / 2] / 2;
    free(sorted);
    return median;
}
