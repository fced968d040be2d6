/* Memory that is released all at once. A failed allocation is remembered, so that its user can carry on and ask once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct rs_pool rs_pool;

/* NULL for want of memory. */
rs_pool *rs_pool_create(void);
void rs_pool_destroy(rs_pool *pool);
bool rs_pool_failed(const rs_pool *pool);

/* Zeroed room for `count` items, or NULL. */
void *rs_pool_array(rs_pool *pool, size_t count, size_t size);

/* Returns `items`, which holds `count` and came only from this function, with room for one more; or NULL. */
void *rs_pool_grow(rs_pool *pool, void *items, size_t count, size_t size);

/* Never NULL: empty for want of memory. */
const char *rs_pool_format(rs_pool *pool, const char *format, ...) __attribute__((format(printf, 2, 3)));
