/* A node whose operands are in host memory: what the reference and the CPU kernels run. */
#pragma once

#include <stdint.h>

#include "model/graph/node.h"

/* All zeros where a node lacks the operand. */
typedef struct {
    union {
        void *data;
        float *values;
        uint8_t *bytes;
        int32_t *labels;
    };
    /* Of an output of the reference, and optional. */
    union {
        float *slack;  /* how far rounding may move each value before it is stored */
        uint8_t *ties; /* of a mask: the bits that rounding may flip */
    };
    rn_dtype dtype; /* of the tensor */
    rn_shape shape;
    size_t count;
} rn_array;

typedef union {
    struct {
        rn_array RN_ROLES;
    };
    rn_array all[RN_ROLE_COUNT];
} rn_arrays;

typedef struct {
    const rn_graph *graph;
    const rn_node *node;
    rn_arrays in, out;
} rn_host_node;

/* Describes the operands of `node`. They lie in `arena`, or nowhere yet if that is NULL. */
void rn_host_node_init(rn_host_node *host, const rn_graph *graph, const rn_node *node, void *arena);

/* The index of a pixel's first channel. */
static inline size_t rn_pixel_index(rn_shape shape, int image, int row, int column) {
    return (((size_t)image * shape.h + row) * shape.w + column) * shape.c;
}

static inline size_t rn_pixel_count(rn_shape shape) { return (size_t)shape.n * shape.h * shape.w; }

static inline bool rn_pixel_inside(rn_shape shape, int row, int column) {
    return row >= 0 && row < shape.h && column >= 0 && column < shape.w;
}

typedef struct {
    int image, row, column;
} rn_pixel;

/* Pixels are numbered as they lie in memory. */
static inline rn_pixel rn_pixel_at(rn_shape shape, size_t number) {
    return (rn_pixel){(int)(number / shape.w / shape.h), (int)(number / shape.w % shape.h), (int)(number % shape.w)};
}

/* A ReLU's mask; one that is absent lets all pass. */
static inline bool rn_mask_passes(const rn_array *mask, size_t i) {
    return !mask->bytes || mask->bytes[i / 8] >> i % 8 & 1;
}

/* Keeps a NaN, as PyTorch's does. */
static inline float rn_relu(float value) { return value < 0 ? 0 : value; }
