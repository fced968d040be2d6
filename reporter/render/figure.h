/* Measured values, as people read them. */
#pragma once

#include "base/text.h"

/* The decimals that show four significant digits. */
int rs_figure_decimals(double value);

/* Four significant digits and the unit, on one line. A time takes the unit that suits `like`, which is in `unit` too,
 * or NAN to suit the value itself. */
void rs_add_figure(rs_text *out, double value, const char *unit, double like);
