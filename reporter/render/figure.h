/* Measured values, as people read them. */
#pragma once

#include "base/text.h"

/* The decimals that show four significant digits. */
int rs_figure_decimals(double value);

/* Four significant digits and the unit, on one line. A time takes the unit that suits `like`, which is in `unit` too,
 * or NAN to suit the value itself. */
void rs_add_figure(rs_text *out, double value, const char *unit, double like);

/* A relative speed in words, with `other` as what it is relative to, or NULL: "7.3% slower than base". Where a share
 * would hide the size, it is a factor: "20 times as slow as base". */
void rs_add_gap(rs_text *out, double speed, const char *other);
/* Whether that gives a factor. */
bool rs_gap_is_factor(double speed);
/* "1.8", "20" or "1500". */
void rs_add_factor(rs_text *out, double factor);
