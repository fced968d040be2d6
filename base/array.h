/* Arrays that grow one item at a time, and the order and median of an array of numbers. */
#pragma once

#include <stddef.h>

/* Makes room for one more item in an array of `count` that only this function has allocated (or NULL, with 0).
 * The capacity follows from the count, so none is stored. NULL if memory ran out, and `items` is then untouched. */
void *rs_array_grow(void *items, size_t count, size_t item_size);

/* Smallest first. */
void rs_sort(double *values, size_t count);

/* Leaves `values` as they are. NAN if there are none, or if memory ran out. */
double rs_median(const double *values, size_t count);
