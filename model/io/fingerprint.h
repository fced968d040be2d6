/* A hash that tells whether two sets of tensors have the same bits. Checkpoints store it, so it must never change. */
#pragma once

#include <string.h>

#include "base/random.h"

/* Goes on from `hash`, which starts at 0. Each round is a bijection, so a difference in one word can never cancel. */
static inline uint64_t rn_fingerprint(uint64_t hash, const void *data, size_t size) {
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, size - at < sizeof word ? size - at : sizeof word);
        hash = rs_random_bits(&(rs_random){hash ^ word});
    }
    return hash;
}
