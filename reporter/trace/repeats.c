/* A stretch of three periods holds two whole blocks [k * period, (k + 1) * period) side by side. So for each period it
 * is enough to compare neighbouring blocks, which hashes do in constant time, and to widen those that match. */
#include "reporter/trace/repeats.h"

#include <stdlib.h>

static const uint64_t radix = 0x9e3779b97f4a7c15;

typedef struct {
    rs_pool *pool;
    const uint64_t *items;
    size_t count;
    uint64_t *prefix; /* the polynomial hash of the first i items */
    size_t *reach;    /* how far the repeats found so far go on from each item */
    rs_repeat *repeats;
    size_t n_repeats;
} search;

/* `shift` is the radix to the power of the period. */
static bool blocks_match(const search *s, size_t at, size_t period, uint64_t shift) {
    const uint64_t *prefix = s->prefix + at;
    return s->items[at] == s->items[at + period] &&
           prefix[period] - prefix[0] * shift == prefix[2 * period] - prefix[period] * shift;
}

static rs_repeat widen(const search *s, size_t at, size_t period) {
    rs_repeat repeat = {.first = at, .end = at + period, .period = period};
    while (repeat.first > 0 && s->items[repeat.first - 1] == s->items[repeat.first - 1 + period]) repeat.first--;
    while (repeat.end < s->count && s->items[repeat.end] == s->items[repeat.end - period]) repeat.end++;
    for (size_t i = 0; i < period; i++) repeat.content += s->items[at + i];
    return repeat;
}

static void keep(search *s, rs_repeat repeat) {
    for (size_t i = repeat.first; i < repeat.end; i++)
        if (s->reach[i] < repeat.end) s->reach[i] = repeat.end;
    if (repeat.end - repeat.first < RS_MIN_REPEATS * repeat.period) return;
    rs_repeat *repeats = rs_pool_grow(s->pool, s->repeats, s->n_repeats, sizeof *repeats);
    if (!repeats) return;
    s->repeats = repeats;
    repeats[s->n_repeats++] = repeat;
}

static int by_content(const void *left, const void *right) {
    const rs_repeat *a = left, *b = right;
    if (a->content != b->content) return a->content < b->content ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

rs_repeat *rs_find_repeats(size_t *n_repeats, rs_pool *pool, const uint64_t *items, size_t count) {
    search s = {.pool = pool, .items = items, .count = count};
    s.prefix = rs_pool_array(pool, count + 1, sizeof *s.prefix);
    s.reach = rs_pool_array(pool, count + 1, sizeof *s.reach);
    *n_repeats = 0;
    if (!s.prefix || !s.reach) return NULL;
    for (size_t i = 0; i < count; i++) s.prefix[i + 1] = s.prefix[i] * radix + items[i];
    uint64_t shift = 1;
    for (size_t period = 1; period <= count / RS_MIN_REPEATS; period++) {
        shift *= radix;
        /* Two blocks within a known repeat have its period, or a shorter one than this. */
        for (size_t at = 0; at + 2 * period <= count; at += period)
            if (s.reach[at] < at + 2 * period && blocks_match(&s, at, period, shift)) keep(&s, widen(&s, at, period));
    }
    if (s.n_repeats) qsort(s.repeats, s.n_repeats, sizeof *s.repeats, by_content);
    *n_repeats = s.n_repeats;
    return s.repeats;
}
