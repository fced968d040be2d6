#include "base/unit.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum { MAX_UNIT_BYTES = 64, MAX_TERMS = 6 };

/* A multiple of a base, such as 1e6 "byte". The base of a pure count is "". */
typedef struct {
    char base[MAX_UNIT_BYTES];
    double scale;
} quantity;

/* A product of quantities: "ms" is seconds, and "tok/s/gpu" is tokens per second per gpu. Counts leave no term. */
typedef struct {
    struct {
        char base[MAX_UNIT_BYTES];
        int power; /* 1 or -1 */
    } terms[MAX_TERMS];
    size_t n_terms;
    double scale;
} product;

static bool find_named(quantity *out, const char *word) {
    static const struct {
        const char *words;
        quantity meaning;
    } table[] = {
        {"ps psec picosecond picoseconds", {"second", 1e-12}},
        {"ns nsec nsecs nanos nanosecond nanoseconds", {"second", 1e-9}},
        {"us µs μs Âµs usec usecs µsec micros microsecond microseconds", {"second", 1e-6}},
        {"ms msec msecs millis millisecond milliseconds", {"second", 1e-3}},
        {"s sec secs second seconds", {"second", 1}},
        {"min mins minute minutes", {"second", 60}},
        {"h hr hrs hour hours", {"second", 3600}},
        {"day days", {"second", 86400}},
        {"week weeks", {"second", 7 * 86400}},
        {"yr year years", {"second", 365.25 * 86400}},
        {"op ops operation operations it iter iters iteration iterations step steps run runs call calls", {"", 1}},
        {"img imgs image images", {"image", 1}},
        {"req reqs request requests", {"request", 1}},
        {"tok toks token tokens", {"token", 1}},
        {"gpu gpus", {"gpu", 1}},
        {"user users", {"user", 1}},
        {"item items", {"item", 1}},
        {"sample samples", {"sample", 1}},
        {"frame frames", {"frame", 1}},
        {"cycle cycles", {"cycle", 1}},
        {"flop flops", {"flop", 1}},
        {"byte bytes", {"byte", 1}},
        {"bit bits", {"byte", 0.125}},
    };
    for (size_t i = 0; i < RS_COUNT(table); i++) {
        if (!rs_is_among(word, table[i].words)) continue;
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
        {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"kilo", 1e3}, {"Kilo", 1e3}, {"mega", 1e6},
        {"Mega", 1e6},  {"giga", 1e9},  {"Giga", 1e9},  {"k", 1e3},     {"K", 1e3},    {"M", 1e6},    {"G", 1e9},
        {"g", 1e9},     {"T", 1e12},    {"t", 1e12},    {"P", 1e15},    {"E", 1e18},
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

static bool add_term(product *out, quantity q, int power) {
    out->scale *= pow(q.scale, power);
    if (!*q.base) return true;
    if (out->n_terms == MAX_TERMS) return false;
    memcpy(out->terms[out->n_terms].base, q.base, sizeof q.base);
    out->terms[out->n_terms++].power = power;
    return true;
}

/* 1 for a time, -1 for a rate, and 0 where there is no time, or time both above and below the line. */
static int power_of_time(const product *p) {
    int power = 0;
    for (size_t i = 0; i < p->n_terms; i++)
        if (rs_is_among(p->terms[i].base, "second cycle")) power += p->terms[i].power;
    return power;
}

/* What a word such as "fps" or "TOPS" counts in each second; false for any other word. */
static bool find_rate(quantity *out, const char *word) {
    static const struct {
        const char *word, *counted;
    } rates[] = {{"fps", "frame"},  {"rps", "request"}, {"qps", "query"},  {"tps", "tps"},
                 {"iops", "io"},    {"bps", "bps"},     {"pps", "packet"}, {"ips", "ips"},
                 {"flops", "flop"}, {"ops", "op"},      {"hz", "op"}};
    if (strcmp(word, "ops") == 0 || strcmp(word, "Ops") == 0) return false; /* a plain count */
    static const char prefixes[] = "KMGTPE";
    const char *prefix = *word ? strchr(prefixes, toupper((unsigned char)*word)) : NULL;
    for (size_t i = 0; i < RS_COUNT(rates); i++) {
        bool bare = strcasecmp(word, rates[i].word) == 0;
        if (!bare && !(prefix && strcasecmp(word + 1, rates[i].word) == 0)) continue;
        *out = parse_quantity(rates[i].counted);
        if (!bare) out->scale *= pow(1e3, (double)(prefix - prefixes + 1));
        if (strcmp(rates[i].word, "bps") == 0 && word[!bare] == 'B') *out = (quantity){"byte", out->scale};
        return true;
    }
    return false;
}

/* All that follows the first "/" or "per" divides. Words are joined by a space, "-", "_" or "*", as in "GPU-hours". */
static bool parse_unit(product *out, const char *unit) {
    char copy[MAX_UNIT_BYTES];
    if (snprintf(copy, sizeof copy, "%s", unit) >= (int)sizeof copy) return false;
    *out = (product){.scale = 1};
    const char *slash = strchr(unit, '/');
    bool divides = false, per_second = false;
    char *cursor = copy;
    for (const char *word; (word = strtok_r(NULL, "/ -_*()", &cursor));) {
        bool is_per = strcasecmp(word, "per") == 0;
        divides |= is_per || (slash && word - copy > slash - unit);
        if (is_per) continue;
        quantity q;
        bool is_rate = !divides && find_rate(&q, word);
        per_second |= is_rate;
        if (!add_term(out, is_rate ? q : parse_quantity(word), divides ? -1 : 1)) return false;
    }
    /* People also write "TFLOPS/s". */
    return !per_second || power_of_time(out) < 0 || add_term(out, parse_quantity("s"), -1);
}

static bool has_terms_of(const product *a, const product *b) {
    for (size_t j = 0; j < b->n_terms; j++) {
        bool found = false;
        for (size_t i = 0; i < a->n_terms; i++)
            found |= a->terms[i].power == b->terms[j].power && strcmp(a->terms[i].base, b->terms[j].base) == 0;
        if (!found) return false;
    }
    return true;
}

const char *rs_better_name(rs_better better) {
    return better == RS_BETTER_LOWER ? "lower" : better == RS_BETTER_HIGHER ? "higher" : NULL;
}

rs_better rs_better_from_name(const char *name) {
    if (strcasecmp(name, "lower") == 0) return RS_BETTER_LOWER;
    return strcasecmp(name, "higher") == 0 ? RS_BETTER_HIGHER : RS_BETTER_UNKNOWN;
}

/* Molecular dynamics counts simulated time as its work, in "ns/day" or "hours/ns". Where the two times are nearer each
 * other, as in "ms/s" or "years/day", nothing tells which is the clock's. */
static int power_of_clock_time(const product *p) {
    bool time_over_time =
        p->n_terms == 2 && strcmp(p->terms[0].base, "second") == 0 && strcmp(p->terms[1].base, "second") == 0;
    int power = power_of_time(p);
    return power || !time_over_time ? power : (p->scale > 1e10) - (p->scale < 1e-10);
}

rs_better rs_unit_better(const char *unit) {
    product parsed;
    int power = parse_unit(&parsed, unit) ? power_of_clock_time(&parsed) : 0;
    return power > 0 ? RS_BETTER_LOWER : power < 0 ? RS_BETTER_HIGHER : RS_BETTER_UNKNOWN;
}

double rs_unit_factor(const char *from, const char *to) {
    if (strcmp(from, to) == 0) return 1;
    product a, b;
    if (!parse_unit(&a, from) || !parse_unit(&b, to)) return NAN;
    return a.n_terms == b.n_terms && has_terms_of(&a, &b) && has_terms_of(&b, &a) ? a.scale / b.scale : NAN;
}
