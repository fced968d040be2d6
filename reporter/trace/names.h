/* Kernels' names, from the mangled symbol to what a person can read in one line. */
#pragma once

#include "reporter/judge/pool.h"

/* The name with its template arguments, but without namespaces, parameters and lambdas:
 * "elementwise_kernel<128, 2, gpu_kernel_impl_nocast<direct_copy_kernel_cuda>>". Two builds agree on this, even where
 * their symbols differ. A name that is not mangled stays as it is. */
const char *rs_kernel_name(rs_pool *pool, const char *symbol);

/* What such names have in common that differ only in sizes and types: "elementwise_kernel<direct_copy_kernel_cuda>",
 * or "scale<...>" for "scale<float, 4>". */
const char *rs_kernel_family(rs_pool *pool, const char *name);

/* The name if it is short, else its family. Where that would look the same as the label of `other`, which may be NULL,
 * the place in which the two differ is kept. No space follows a comma, so that prose takes the label for one word. */
const char *rs_kernel_label(rs_pool *pool, const char *name, const char *other);
