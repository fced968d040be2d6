/* Units of measurement: which way is better, and how two units convert. */
#pragma once

#include <stdbool.h>

typedef enum { RS_BETTER_UNKNOWN, RS_BETTER_LOWER, RS_BETTER_HIGHER } rs_better;

/* "lower" or "higher"; NULL for RS_BETTER_UNKNOWN. */
const char *rs_better_name(rs_better better);
/* The reverse, in any letter case; RS_BETTER_UNKNOWN for any other word. */
rs_better rs_better_from_name(const char *name);

/* Times ("us", "ns/op") and cycles are better when lower, rates ("GB/s", "TOPS", "tok/s/gpu") when higher. Bytes,
 * percents and scores do not tell. */
rs_better rs_unit_better(const char *unit);

/* What a value in `from` is multiplied by to be in `to`; NAN if the two measure different things. Any unit converts to
 * itself. rs_unit_factor(unit, "ms") thus also tells whether `unit` is a time. */
double rs_unit_factor(const char *from, const char *to);
