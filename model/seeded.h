/* Seeded weights, images and labels that another language can reproduce, any element by itself.
 *
 * A stream is SplitMix64 started from the state FNV-1a(name) + seed. Element i takes 16 bits of output i / 4, from bit
 * 16 * (i % 4) up; as a number k they stand for the quantile (k + 0.5) / 65536 of the distribution. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The quantile, as a float32, times `deviation`. */
void rn_seeded_normal(float *out, size_t count, const char *name, uint64_t seed, float deviation);
/* Between -bound and bound. */
void rn_seeded_uniform(float *out, size_t count, const char *name, uint64_t seed, float bound);
/* k modulo `bound`. */
void rn_seeded_integers(int32_t *out, size_t count, const char *name, uint64_t seed, int bound);
/* k modulo 256. */
void rn_seeded_bytes(uint8_t *out, size_t count, const char *name, uint64_t seed);
