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

static inline void rn_put_tap(const rn_array *taps, size_t i, int tap) {
    if (taps->bytes) taps->bytes[i] = (uint8_t)tap;
    if (taps->ties) taps->ties[i] = 0;
}

/* An optional operand counts as zeros. */
static inline double rn_get(const rn_array *in, size_t i) { return in->values ? in->values[i] : 0; }

/* The first maximum of `sign` * x in the max pool's window for element `i` of a result of shape `y`. Returns its tap.
 */
int rn_reference_winner(float *value, const rn_array *x, rn_shape y, size_t i, float sign);

/* The sum of dy over the windows that element `i` of a pool's input, of shape `x`, won, where `mask` passes. */
double rn_reference_unpool(double *terms, const rn_array *dy, const rn_array *taps, const rn_array *mask, rn_shape x,
                           size_t i);

typedef void rn_reference_op(const rn_host_node *host);

rn_reference_op rn_reference_conv, rn_reference_bias_grad;
rn_reference_op rn_reference_bn, rn_reference_bn_grad, rn_reference_bn_frozen, rn_reference_fold;
rn_reference_op rn_reference_max_pool, rn_reference_max_pool_grad, rn_reference_avg_pool, rn_reference_avg_pool_grad;
rn_reference_op rn_reference_space_to_depth, rn_reference_space_to_depth_grad;
rn_reference_op rn_reference_add, rn_reference_relu, rn_reference_relu_grad, rn_reference_convert;
rn_reference_op rn_reference_normalise, rn_reference_argmax;
rn_reference_op rn_reference_loss, rn_reference_sgd, rn_reference_collective;
