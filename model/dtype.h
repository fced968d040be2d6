/* Element types, the precisions that a step runs in, and conversion on the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { RN_F32, RN_BF16, RN_F16, RN_I32, RN_U8 } rn_dtype;

/* fp32 and tf32 both store float32; tf32 lets convolutions round their operands to 10 bits of mantissa. */
typedef enum { RN_PRECISION_FP32, RN_PRECISION_TF32, RN_PRECISION_BF16, RN_PRECISION_FP16 } rn_precision;

static inline size_t rn_dtype_bytes(rn_dtype dtype) {
    return dtype == RN_U8 ? 1 : dtype == RN_BF16 || dtype == RN_F16 ? 2 : 4;
}

static inline bool rn_dtype_is_float(rn_dtype dtype) { return dtype != RN_I32 && dtype != RN_U8; }

/* The type of activations, and of the filters that convolutions read. */
static inline rn_dtype rn_precision_dtype(rn_precision precision) {
    return precision == RN_PRECISION_BF16 ? RN_BF16 : precision == RN_PRECISION_FP16 ? RN_F16 : RN_F32;
}

const char *rn_precision_name(rn_precision precision);

/* Between float and a floating-point `dtype`, rounding to nearest even. The buffers must not overlap. */
void rn_from_float(void *out, rn_dtype dtype, const float *in, size_t count);
void rn_to_float(float *out, const void *in, rn_dtype dtype, size_t count);
