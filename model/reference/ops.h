/* What the reference's files share. */
#pragma once

#include <math.h>

#include "model/reference/reference.h"

/* Rounding in a float32 sum, as a share of the sum of its terms' sizes: 128 roundings all going one way, or five
 * deviations of a chain of 10,000 that go either way. */
#define RN_SUM_ROUNDING 0x1p-17

/* Stores a value that is a sum of terms whose sizes add up to `terms`. */
static inline void rn_put(const rn_array *out, size_t i, double value, double terms) {
    out->values[i] = (float)value;
    if (out->slack) out->slack[i] = (float)(RN_SUM_ROUNDING * terms);
}

/* An optional operand counts as zeros. */
static inline double rn_get(const rn_array *in, size_t i) { return in->values ? in->values[i] : 0; }

typedef void rn_reference_op(const rn_host_node *host);

rn_reference_op rn_reference_conv, rn_reference_bias_grad;
rn_reference_op rn_reference_bn, rn_reference_bn_grad, rn_reference_bn_frozen, rn_reference_fold;
rn_reference_op rn_reference_max_pool, rn_reference_max_pool_grad, rn_reference_avg_pool, rn_reference_avg_pool_grad;
rn_reference_op rn_reference_space_to_depth, rn_reference_space_to_depth_grad;
rn_reference_op rn_reference_add, rn_reference_relu, rn_reference_relu_grad, rn_reference_convert;
rn_reference_op rn_reference_loss, rn_reference_sgd, rn_reference_collective;
