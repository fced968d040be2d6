/* Element types, the precisions that a step runs in, and conversion on the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { RN_F32, RN_BF16, RN_F16, RN_I32, RN_U8 } rn_dtype;
enum { RN_DTYPE_COUNT = RN_U8 + 1 };

typedef struct {
    size_t bytes;
    float epsilon; /* the distance from 1 to the next value; 0 for an integer type */
    float least;   /* the smallest value that a GPU keeps apart from 0 */
} rn_dtype_traits;

extern const rn_dtype_traits rn_dtypes[RN_DTYPE_COUNT];

/* fp32 and tf32 both store float32; tf32 lets convolutions round their operands to 10 bits of mantissa. */
typedef enum { RN_PRECISION_FP32, RN_PRECISION_TF32, RN_PRECISION_BF16, RN_PRECISION_FP16 } rn_precision;
enum { RN_PRECISION_COUNT = RN_PRECISION_FP16 + 1 };

typedef struct {
    const char *name;
    rn_dtype dtype;   /* of activations, and of the filters that convolutions read */
    float loss_scale; /* gradients are computed at this multiple, which keeps fp16's out of the subnormal range */
} rn_precision_traits;

extern const rn_precision_traits rn_precisions[RN_PRECISION_COUNT];

static inline size_t rn_dtype_bytes(rn_dtype dtype) { return rn_dtypes[dtype].bytes; }
static inline bool rn_dtype_is_float(rn_dtype dtype) { return rn_dtypes[dtype].epsilon > 0; }
static inline const char *rn_precision_name(rn_precision precision) { return rn_precisions[precision].name; }
static inline rn_dtype rn_precision_dtype(rn_precision precision) { return rn_precisions[precision].dtype; }

/* Between float and a floating-point `dtype`, rounding to nearest even. The buffers must not overlap. */
void rn_from_float(void *out, rn_dtype dtype, const float *in, size_t count);
void rn_to_float(float *out, const void *in, rn_dtype dtype, size_t count);
