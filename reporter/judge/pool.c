#include "reporter/judge/pool.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

struct rs_pool {
    block *blocks;
    bool failed;
};

rs_pool *rs_pool_create(void) { return calloc(1, sizeof(rs_pool)); }

void rs_pool_destroy(rs_pool *pool) {
    if (!pool) return;
    for (block *b = pool->blocks, *next; b; b = next) {
        next = b->next;
        free(b);
    }
    free(pool);
}

bool rs_pool_failed(const rs_pool *pool) { return pool->failed; }

void *rs_pool_array(rs_pool *pool, size_t count, size_t size) {
    block *b = count <= SIZE_MAX / 2 / size ? calloc(1, sizeof *b + count * size) : NULL;
    if (!b) {
        pool->failed = true;
        return NULL;
    }
    b->next = pool->blocks;
    pool->blocks = b;
    return b->data;
}

void *rs_pool_grow(rs_pool *pool, void *items, size_t count, size_t size) {
    /* The room is always a power of two, so the count tells when it is used up. */
    if (count & (count - 1)) return items;
    void *larger = rs_pool_array(pool, count ? 2 * count : 1, size);
    if (larger && count) memcpy(larger, items, count * size);
    return larger;
}

const char *rs_pool_format(rs_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = size ? rs_pool_array(pool, size, 1) : NULL;
    if (!text) return "";
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
