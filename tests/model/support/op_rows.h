/* The table of op tests, and the graph and random operands that a row stands for. */
#pragma once

#include "base/random.h"
#include "model/graph/node.h"

enum {
    WITH_BIAS = 1 << 0,
    WITH_ADDEND = 1 << 1, /* z; of a gradient, dz or a dx to add to */
    WITH_RELU = 1 << 2,
    WITH_MASK = 1 << 3,
    WITH_CAST = 1 << 4, /* SGD writes y, in the 16-bit precisions */
    FROM_F32 = 1 << 5,  /* the type of convert's x or SGD's dw; by default, the precision's */
    FROM_BF16 = 1 << 6,
    TO_F32 = 1 << 7, /* the type of convert's y */
    TO_BF16 = 1 << 8,
    FAR_FROM_0 = 1 << 9, /* x has a mean of many deviations */
    WITH_POOL = 1 << 10,
    WITH_PROJECTION = 1 << 11, /* the row's stride is the projection's, which has that many times x's channels */
    LARGE = 1 << 12,           /* more tiles than a GPU runs at once; the reference takes only a sample of the sums */
    WITH_NORM = 1 << 13,       /* the op takes the sums of a second node, a batch norm, whose mask is the row's */
    CLEARED = 1 << 14,         /* a data gradient has a mask of its own */
    BOTTLENECK = 1 << 15,      /* the op is a 1x1 between a 3x3 and a 1x1 to `stride` times x's channels, in a group */
    IN_PLACE = 1 << 16,        /* the result goes over a convolution's residual, or a batch norm's x */
    STATISTICS_ONLY = 1 << 17, /* a batch norm has no y */
    NORM_POOLS = 1 << 18,      /* the second node has a max pool */
    NORM_ADDS = 1 << 19,       /* the second node has a z, or a dz */
    CROWDED = 1 << 20,         /* kernels are chosen for a GPU four times the size, so not all blocks run at once */
    WHOLE_LAYER = 1 << 21,     /* one node has all gradients of a convolution and its batch norm */
    WITH_NEXT = 1 << 22,       /* the op is in a group with a 1x1 convolution that keeps its channels */
    MERGED = 1 << 23,          /* only for the sm90 target */
    CPU_ONLY = 1 << 24,        /* a shape that the ResNets lack and the CUDA back end need not take */
};

typedef struct {
    rn_op op;
    rn_shape x; /* the input of the forward op */
    unsigned flags;
    int filters, size, stride, pad;
} op_row;

extern const op_row op_rows[];
extern const int op_row_count;

/* Such as "dgrad 3x15x13x64 f128 k3 s2 +z". */
void op_row_describe(char *out, size_t size, const op_row *row);

/* Unused bytes lie before and after every tensor, to show stray writes. The caller destroys the graph. */
rn_graph *op_row_graph(const op_row *row, rn_precision precision);

/* Fills a host copy of the arena: the nodes' inputs with random values, and all else with 0xff, a NaN in every type. */
void op_row_fill(void *arena, const rn_graph *graph, const op_row *row, rs_random *random);
