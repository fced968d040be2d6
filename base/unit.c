#include "base/unit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum { MAX_UNIT_BYTES = 64 };

/* A multiple of a base, such as 1e6 "byte". The base of a pure count is "". */
typedef struct {
    char base[MAX_UNIT_BYTES];
    double scale;
} quantity;

/* One quantity per another: "ms" is time per count, "GB/s" bytes per time. */
typedef struct {
    quantity top, bottom;
} ratio;

/* True if `word` is one of the space-separated `words`, in any letter case. */
static bool is_among(const char *word, const char *words) {
    size_t size = strlen(word);
    for (const char *c = words; *c; c += *c == ' ') {
        size_t length = strcspn(c, " ");
        if (length == size && strncasecmp(c, word, size) == 0) return true;
        c += length;
    }
    return false;
}

static bool find_named(quantity *out, const char *word) {
    static const struct {
        const char *words;
        quantity meaning;
    } table[] = {
        {"ps psec picosecond picoseconds", {"second", 1e-12}},
        {"ns nsec nsecs nanos nanosecond nanoseconds", {"second", 1e-9}},
        {"us µs μs usec usecs µsec micros microsecond microseconds", {"second", 1e-6}},
        {"ms msec msecs millis millisecond milliseconds", {"second", 1e-3}},
        {"s sec secs second seconds", {"second", 1}},
        {"min mins minute minutes", {"second", 60}},
        {"h hr hour hours", {"second", 3600}},
        {"op ops operation operations it iter iters iteration iterations step steps run runs call calls", {"", 1}},
        {"img imgs image images", {"image", 1}},
        {"req reqs request requests", {"request", 1}},
        {"tok token tokens", {"token", 1}},
        {"item items", {"item", 1}},
        {"sample samples", {"sample", 1}},
        {"frame frames", {"frame", 1}},
        {"cycle cycles", {"cycle", 1}},
        {"flop flops", {"flop", 1}},
        {"byte bytes", {"byte", 1}},
        {"bit bits", {"byte", 0.125}},
    };
    for (size_t i = 0; i < RS_COUNT(table); i++) {
        if (!is_among(word, table[i].words)) continue;
        *out = table[i].meaning;
        return true;
    }
    /* Only the letter case tells a byte from a bit. */
    if (strcmp(word, "B") != 0) return false;
    *out = (quantity){"byte", 1};
    return true;
}

static quantity parse_quantity(const char *word) {
    static const struct {
        const char *prefix;
        double scale;
    } prefixes[] = {
        {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"kilo", 1e3}, {"Kilo", 1e3},
        {"mega", 1e6},  {"Mega", 1e6},  {"giga", 1e9},  {"Giga", 1e9},  {"k", 1e3},    {"K", 1e3},
        {"M", 1e6},     {"G", 1e9},     {"g", 1e9},     {"T", 1e12},    {"t", 1e12},   {"P", 1e15},
    };
    quantity found = {.scale = 1};
    if (find_named(&found, word)) return found;
    for (size_t i = 0; i < RS_COUNT(prefixes); i++) {
        const char *rest = rs_after(word, prefixes[i].prefix);
        if (!rest || !find_named(&found, rest) || strcmp(found.base, "second") == 0) continue;
        found.scale *= prefixes[i].scale;
        return found;
    }
    found = (quantity){.scale = 1};
    snprintf(found.base, sizeof found.base, "%s", word);
    return found;
}

static bool parse_unit(ratio *out, const char *unit) {
    char copy[MAX_UNIT_BYTES];
    if (snprintf(copy, sizeof copy, "%s", unit) >= (int)sizeof copy) return false;
    char *top = rs_trim(copy), *bottom = NULL;
    static const char *const dividers[] = {"/", " per ", "_per_", "-per-"};
    for (size_t i = 0; i < RS_COUNT(dividers) && !bottom; i++) {
        char *divider = strcasestr(top, dividers[i]);
        if (!divider) continue;
        *divider = '\0';
        bottom = rs_trim(divider + strlen(dividers[i]));
    }
    *out = (ratio){parse_quantity(rs_trim(top)), parse_quantity(bottom ? bottom : "")};
    if (bottom) return true;
    /* Words that hold their own "per second". */
    if (is_among(top, "fps")) out->top = parse_quantity("frame");
    if (is_among(top, "rps")) out->top = parse_quantity("request");
    if (is_among(top, "hz")) out->top = parse_quantity("op");
    if (is_among(top, "fps rps hz qps tps iops kbps mbps gbps flops mflops gflops tflops pflops"))
        out->bottom = parse_quantity("s");
    return true;
}

const char *rs_better_name(rs_better better) {
    return better == RS_BETTER_LOWER ? "lower" : better == RS_BETTER_HIGHER ? "higher" : NULL;
}

rs_better rs_better_from_name(const char *name) {
    if (strcasecmp(name, "lower") == 0) return RS_BETTER_LOWER;
    return strcasecmp(name, "higher") == 0 ? RS_BETTER_HIGHER : RS_BETTER_UNKNOWN;
}

rs_better rs_unit_better(const char *unit) {
    ratio parsed;
    if (!parse_unit(&parsed, unit)) return RS_BETTER_UNKNOWN;
    bool time_on_top = is_among(parsed.top.base, "second cycle");
    if (time_on_top == is_among(parsed.bottom.base, "second cycle")) return RS_BETTER_UNKNOWN;
    return time_on_top ? RS_BETTER_LOWER : RS_BETTER_HIGHER;
}

double rs_unit_factor(const char *from, const char *to) {
    if (strcmp(from, to) == 0) return 1;
    ratio a, b;
    if (!parse_unit(&a, from) || !parse_unit(&b, to)) return NAN;
    if (strcmp(a.top.base, b.top.base) != 0 || strcmp(a.bottom.base, b.bottom.base) != 0) return NAN;
    return a.top.scale / b.top.scale * (b.bottom.scale / a.bottom.scale);
}
