/* Seeded random numbers (SplitMix64) that are the same on every machine, and a hash for keys. Not for secrets. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint64_t state; /* any value is a good seed */
} rs_random;

/* Moves past `draws` calls of rs_random_bits at once. */
static inline void rs_random_skip(rs_random *random, uint64_t draws) { random->state += draws * 0x9e3779b97f4a7c15u; }

static inline uint64_t rs_random_bits(rs_random *random) {
    rs_random_skip(random, 1);
    uint64_t z = random->state;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return z ^ (z >> 31);
}

/* In [0, 1). */
static inline double rs_random_uniform(rs_random *random) { return (double)(rs_random_bits(random) >> 11) * 0x1p-53; }

/* In [0, bound). */
static inline size_t rs_random_below(rs_random *random, size_t bound) { return rs_random_bits(random) % bound; }

/* Mean 0, standard deviation 1. */
static inline double rs_random_normal(rs_random *random) {
    double radius = sqrt(-2 * log(1 - rs_random_uniform(random)));
    return radius * cos(2 * M_PI * rs_random_uniform(random));
}

/* FNV-1a of a string. */
static inline uint64_t rs_hash_text(const char *text) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3u;
    return hash;
}

/* Mixes more bytes into a hash, which may start as 0. */
static inline uint64_t rs_hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        rs_random mixer = {hash * 0x100000001b3u ^ word};
        hash = rs_random_bits(&mixer);
    }
    return hash;
}
