#include "model/graph/dtype.h"

#include <float.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

const rn_dtype_traits rn_dtypes[RN_DTYPE_COUNT] = {
    [RN_F32] = {.bytes = 4, .epsilon = FLT_EPSILON, .least = FLT_MIN},
    [RN_BF16] = {.bytes = 2, .epsilon = 0x1p-7f, .least = FLT_MIN},
    [RN_F16] = {.bytes = 2, .epsilon = 0x1p-10f, .least = 0x1p-24f},
    [RN_I32] = {.bytes = 4},
    [RN_U8] = {.bytes = 1},
};

const rn_precision_traits rn_precisions[RN_PRECISION_COUNT] = {
    [RN_PRECISION_FP32] = {"fp32", RN_F32, .loss_scale = 1},
    [RN_PRECISION_TF32] = {"tf32", RN_F32, .loss_scale = 1},
    [RN_PRECISION_BF16] = {"bf16", RN_BF16, .loss_scale = 1},
    [RN_PRECISION_FP16] = {"fp16", RN_F16, .loss_scale = 256},
};

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint16_t to_bf16(float value) {
    uint32_t bits = bits_of(value);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static uint16_t to_f16(float value) {
    uint32_t sign = bits_of(value) >> 16 & 0x8000, size = bits_of(value) & 0x7fffffff;
    if (size >= bits_of(0x1p16f)) return sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00);
    /* Floats near 0.5 are as far apart as subnormal halves, so this sum rounds to one. */
    if (size < bits_of(0x1p-14f)) return sign | (bits_of(float_of(size) + 0.5f) - bits_of(0.5f));
    return sign | (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
}

static float from_f16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7fff;
    uint32_t normal = (size << 13) + ((size >= 0x7c00 ? 224u : 112u) << 23);
    return float_of(sign | (size < 0x400 ? bits_of((float)size * 0x1p-24f) : normal));
}

void rn_from_float(void *out, rn_dtype dtype, const float *in, size_t count) {
    RS_ASSERT(rn_dtype_is_float(dtype));
    uint16_t *halves = out;
    if (dtype == RN_F32) memcpy(out, in, count * sizeof *in);
    if (dtype == RN_BF16)
        for (size_t i = 0; i < count; i++) halves[i] = to_bf16(in[i]);
    if (dtype == RN_F16)
        for (size_t i = 0; i < count; i++) halves[i] = to_f16(in[i]);
}

void rn_to_float(float *out, const void *in, rn_dtype dtype, size_t count) {
    RS_ASSERT(rn_dtype_is_float(dtype));
    const uint16_t *halves = in;
    if (dtype == RN_F32) memcpy(out, in, count * sizeof *out);
    if (dtype == RN_BF16)
        for (size_t i = 0; i < count; i++) out[i] = float_of((uint32_t)halves[i] << 16);
    if (dtype == RN_F16)
        for (size_t i = 0; i < count; i++) out[i] = from_f16(halves[i]);
}
