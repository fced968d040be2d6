#include "model/seeded.h"

#include <pthread.h>

#include "base/random.h"

enum { LEVELS = 1 << 16, PER_DRAW = 4 };

/* A look-up makes the 25 million initial weights some twenty times faster than a logarithm and a cosine would. */
static float normal_quantiles[LEVELS];

static void find_normal_quantiles(void) {
    double x = 0;
    for (int k = LEVELS / 2; k < LEVELS; k++) {
        double tail = (LEVELS - k - 0.5) / LEVELS, step;
        do { /* Newton's method, from the quantile before */
            step = (erfc(x * M_SQRT1_2) / 2 - tail) * sqrt(2 * M_PI) * exp(x * x / 2);
            x += step;
        } while (fabs(step) > 1e-7);
        normal_quantiles[k] = (float)x;
        normal_quantiles[LEVELS - 1 - k] = (float)-x;
    }
}

static rs_random open_stream(const char *name, uint64_t seed) { return (rs_random){rs_hash_text(name) + seed}; }

static unsigned level_at(rs_random stream, size_t i) {
    rs_random_skip(&stream, i / PER_DRAW);
    return rs_random_bits(&stream) >> 16 * (i % PER_DRAW) & (LEVELS - 1);
}

void rn_seeded_normal(float *out, size_t count, const char *name, uint64_t seed, float deviation) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_normal_quantiles);
    rs_random stream = open_stream(name, seed);
    for (size_t i = 0; i < count; i += PER_DRAW) {
        uint64_t bits = rs_random_bits(&stream);
        for (size_t j = 0; j < PER_DRAW && i + j < count; j++, bits >>= 16)
            out[i + j] = normal_quantiles[bits & (LEVELS - 1)] * deviation;
    }
}

void rn_seeded_uniform(float *out, size_t count, const char *name, uint64_t seed, float bound) {
    rs_random stream = open_stream(name, seed);
    for (size_t i = 0; i < count; i++) out[i] = (((float)level_at(stream, i) + 0.5f) * 2 / LEVELS - 1) * bound;
}

void rn_seeded_integers(int32_t *out, size_t count, const char *name, uint64_t seed, int bound) {
    rs_random stream = open_stream(name, seed);
    for (size_t i = 0; i < count; i++) out[i] = (int32_t)(level_at(stream, i) % bound);
}

void rn_seeded_bytes(uint8_t *out, size_t count, const char *name, uint64_t seed) {
    rs_random stream = open_stream(name, seed);
    for (size_t i = 0; i < count; i++) out[i] = (uint8_t)level_at(stream, i);
}
