#include "reporter/render/figure.h"

#include <math.h>

#include "base/unit.h"
#include "reporter/render/escape.h"

enum { MAX_UNIT_BYTES = 20 };

int rs_figure_decimals(double value) {
    double size = fabs(value) * 1.00005; /* what rounds up to 10.00 has one decimal less */
    return size >= 1000 || size == 0 ? 0 : 3 - (int)floor(log10(size));
}

void rs_add_figure(rs_text *out, double value, const char *unit, double like) {
    double to_ms = rs_unit_factor(unit, "ms");
    if (!isnan(to_ms)) {
        double ms = fabs(isnan(like) ? value : like) * to_ms;
        unit = ms < 1e-3 ? "ns" : ms < 0.1 ? "us" : ms < 1e4 ? "ms" : "s";
        value *= to_ms * rs_unit_factor("ms", unit);
    }
    if (fabs(value) >= 1e7 || fabs(value) < 1e-4)
        rs_text_addf(out, "%.4g ", value);
    else
        rs_text_addf(out, "%.*f ", rs_figure_decimals(value), value);
    rs_escape_line(out, unit, MAX_UNIT_BYTES);
}

bool rs_gap_is_factor(double speed) { return fmax(speed, 1 / speed) >= 1.5; }

void rs_add_factor(rs_text *out, double factor) {
    rs_text_addf(out, factor < 9.95 ? "%.1f" : factor < 1e7 ? "%.0f" : "%.3g", factor);
}

void rs_add_gap(rs_text *out, double speed, const char *other) {
    if (rs_gap_is_factor(speed)) {
        rs_add_factor(out, fmax(speed, 1 / speed));
        rs_text_addf(out, " times as %s", speed < 1 ? "slow" : "fast");
    } else {
        rs_text_addf(out, "%.1f%% %s", 100 * fabs(1 - speed), speed < 1 ? "slower" : "faster");
    }
    if (other) rs_text_addf(out, " %s %s", rs_gap_is_factor(speed) ? "as" : "than", other);
}
