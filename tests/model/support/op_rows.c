#include "tests/model/support/op_rows.h"

enum { BIAS_RELU = WITH_BIAS | WITH_RELU, ALL_FUSED = BIAS_RELU | WITH_ADDEND, MASKED = WITH_RELU | WITH_MASK };
enum { POOLED = MERGED | BIAS_RELU | WITH_POOL, PROJECTED = MERGED | BIAS_RELU | WITH_PROJECTION };
enum { SUMS = MERGED | WITH_NORM, SUMS_CLEARED = SUMS | CLEARED | WITH_ADDEND };
enum { THREE = MERGED | BOTTLENECK | BIAS_RELU };

/* clang-format off */
/* A convolution, with `fused` after it, and both of its gradients. */
#define CONVS(n, h, w, c, filters, size, stride, fused, dgrad) \
    {RN_CONV, {n, h, w, c}, fused, filters, size, stride, (size) / 2}, \
    {RN_CONV_DGRAD, {n, h, w, c}, ((fused) & CPU_ONLY) | (dgrad), filters, size, stride, (size) / 2}, \
    {RN_CONV_WGRAD, {n, h, w, c}, (fused) & CPU_ONLY, filters, size, stride, (size) / 2}

const op_row op_rows[] = {
    {RN_ADD, .x = {3, 5, 7, 24}},
    {RN_ADD, .x = {2, 29, 31, 256}},
    {RN_RELU, .x = {3, 5, 7, 24}},
    {RN_RELU, .x = {2, 29, 31, 256}},
    {RN_RELU_GRAD, .x = {3, 5, 7, 24}},
    {RN_RELU_GRAD, .x = {2, 29, 31, 256}},

    {RN_CONVERT, .x = {1, 1, 1, 1000}, FROM_F32},
    {RN_CONVERT, .x = {64, 7, 7, 3}, FROM_F32},
    {RN_CONVERT, .x = {1, 1, 1, 300032}, TO_F32},
    {RN_CONVERT, .x = {1, 1, 1, 5248}, TO_BF16},
    {RN_SGD, .x = {1, 1, 1, 128}, WITH_CAST},
    {RN_SGD, .x = {1, 1, 1, 300032}, WITH_CAST},
    {RN_SGD, .x = {1, 1, 1, 5248}},
    {RN_SGD, .x = {1, 1, 1, 5248}, FROM_F32 | WITH_CAST},
    {RN_SGD, .x = {1, 1, 1, 5248}, FROM_BF16 | WITH_CAST},

    {RN_LOSS, .x = {1, 1, 1, 1000}},
    {RN_LOSS, .x = {5, 1, 1, 1000}, FAR_FROM_0},
    {RN_LOSS, .x = {256, 1, 1, 1000}},
    {RN_LOSS, .x = {3, 1, 1, 8}},
    {RN_LOSS, .x = {19, 1, 1, 37}, FAR_FROM_0},
    {RN_LOSS, .x = {2, 1, 1, 21848}},
    {RN_LOSS, .x = {2, 1, 1, 1}},
    {RN_NORMALISE, .x = {2, 33, 37, 3}},
    {RN_NORMALISE, .x = {1, 32, 32, 3}},
    {RN_ARGMAX, .x = {5, 1, 1, 1000}},
    {RN_ARGMAX, .x = {19, 1, 1, 3}},
    {RN_BIAS_GRAD, .x = {1, 1, 1, 1000}},
    {RN_BIAS_GRAD, .x = {37, 1, 1, 1000}},

    {RN_MAX_POOL, .x = {2, 9, 7, 8}},
    {RN_MAX_POOL, .x = {1, 1, 2, 16}, WITH_MASK},
    {RN_MAX_POOL, .x = {3, 16, 17, 64}, WITH_MASK},
    {RN_MAX_POOL_GRAD, .x = {1, 1, 2, 16}},
    {RN_MAX_POOL_GRAD, .x = {2, 9, 6, 8}},
    {RN_MAX_POOL_GRAD, .x = {3, 16, 17, 64}},
    {RN_AVG_POOL, .x = {3, 7, 7, 2048}},
    {RN_AVG_POOL, .x = {2, 1, 1, 24}},
    {RN_AVG_POOL, .x = {1, 13, 10, 72}},
    {RN_AVG_POOL_GRAD, .x = {3, 7, 7, 2048}},
    {RN_AVG_POOL_GRAD, .x = {1, 13, 10, 72}},
    {RN_SPACE_TO_DEPTH, .x = {2, 32, 32, 3}, .pad = 4},
    {RN_SPACE_TO_DEPTH, .x = {3, 33, 37, 3}, .pad = 4},
    {RN_SPACE_TO_DEPTH, .x = {64, 7, 7, 3}, .pad = 1},
    {RN_SPACE_TO_DEPTH_GRAD, .x = {64, 7, 7, 3}, .pad = 1},

    {RN_BN, .x = {2, 1, 1, 2048}, MASKED | WITH_ADDEND},
    {RN_BN, .x = {3, 5, 7, 8}},
    {RN_BN, .x = {3, 5, 7, 72}, WITH_RELU},
    {RN_BN, .x = {1, 7, 7, 512}, WITH_ADDEND},
    {RN_BN, .x = {1, 23, 25, 16}, MASKED | WITH_ADDEND},
    {RN_BN, .x = {5, 13, 15, 1024}, MASKED | WITH_ADDEND},
    {RN_BN, .x = {2, 27, 29, 256}, FAR_FROM_0},
    {RN_BN, .x = {3, 111, 113, 64}, MASKED},
    {RN_BN_GRAD, .x = {2, 1, 1, 2048}, MASKED | WITH_ADDEND},
    {RN_BN_GRAD, .x = {3, 5, 7, 8}},
    {RN_BN_GRAD, .x = {3, 5, 7, 72}, MASKED},
    {RN_BN_GRAD, .x = {1, 7, 7, 512}, WITH_ADDEND},
    {RN_BN_GRAD, .x = {1, 23, 25, 16}, MASKED | WITH_ADDEND},
    {RN_BN_GRAD, .x = {5, 13, 15, 1024}, MASKED | WITH_ADDEND},
    {RN_BN_GRAD, .x = {2, 27, 29, 256}, FAR_FROM_0},
    {RN_BN_GRAD, .x = {3, 111, 113, 64}, MASKED},
    {RN_BN_FROZEN, .x = {3, 5, 7, 24}},
    {RN_BN_FROZEN, .x = {1, 7, 7, 2048}},
    {RN_FOLD, .x = {64, 7, 7, 3}},
    {RN_FOLD, .x = {24, 3, 3, 512}},

    CONVS(3, 7, 5, 8, 24, 3, 1, ALL_FUSED, WITH_ADDEND),
    CONVS(2, 9, 6, 40, 8, 3, 2, WITH_BIAS, 0),
    CONVS(2, 15, 13, 64, 64, 3, 1, 0, 0),
    CONVS(3, 29, 27, 64, 256, 1, 1, ALL_FUSED, 0),
    CONVS(3, 19, 23, 256, 64, 1, 1, BIAS_RELU, WITH_ADDEND),
    CONVS(3, 15, 18, 128, 128, 3, 2, BIAS_RELU, 0),
    CONVS(2, 17, 14, 128, 192, 1, 2, WITH_BIAS, WITH_ADDEND),
    CONVS(2, 14, 15, 64, 128, 1, 2, 0, 0),
    CONVS(1, 7, 7, 512, 128, 3, 1, BIAS_RELU, WITH_ADDEND),
    CONVS(3, 5, 7, 2048, 64, 1, 1, 0, 0),
    CONVS(1, 7, 7, 64, 2048, 1, 1, ALL_FUSED, 0),
    CONVS(2, 1, 1, 128, 128, 3, 1, 0, 0),
    CONVS(2, 2, 2, 128, 64, 3, 2, 0, WITH_ADDEND),
    {RN_CONV, {2, 9, 11, 64}, WITH_ADDEND, 64, 1, 1, 0},
    {RN_CONV, {2, 9, 11, 64}, WITH_RELU, 64, 3, 1, 1},

    /* The packed stem, and the classifier. */
    {RN_CONV, {2, 20, 22, 16}, 0, 64, 4, 1, 0},
    {RN_CONV, {1, 36, 35, 16}, BIAS_RELU, 64, 4, 1, 0},
    {RN_CONV_WGRAD, {3, 36, 35, 16}, 0, 64, 4, 1, 0},
    CONVS(1, 1, 1, 2048, 1000, 1, 1, WITH_BIAS, 0),
    CONVS(5, 1, 1, 2048, 1000, 1, 1, WITH_BIAS, 0),
    {RN_CONV, {19, 1, 1, 2304}, 0, 21, 1, 1, 0},
    CONVS(3, 1, 1, 512, 37, 1, 1, WITH_BIAS, 0),
    CONVS(1, 1, 1, 2048, 1, 1, 1, WITH_BIAS, 0),

    /* The stem on plain images, and a block's last convolution with its projection. */
    {RN_CONV, {2, 33, 37, 3}, MERGED, 64, 7, 2, 3},
    {RN_CONV, {1, 130, 96, 3}, MERGED, 64, 7, 2, 3},
    {RN_CONV, {2, 32, 32, 3}, POOLED, 64, 7, 2, 3},
    {RN_CONV, {3, 33, 37, 3}, POOLED, 64, 7, 2, 3},
    {RN_CONV, {1, 131, 102, 3}, POOLED, 64, 7, 2, 3},
    {RN_CONV, {1, 34, 230, 3}, POOLED, 64, 7, 2, 3},
    {RN_CONV, {3, 37, 121, 3}, POOLED | WITH_NEXT, 64, 7, 2, 3},
    {RN_CONV, {1, 33, 227, 3}, MERGED, 64, 7, 2, 3},
    {RN_CONV, {2, 13, 15, 64}, PROJECTED, 256, 1, 1, 0},
    {RN_CONV, {3, 9, 7, 128}, PROJECTED, 512, 1, 2, 0},
    {RN_CONV, {1, 3, 4, 512}, PROJECTED, 2048, 1, 2, 0},
    {RN_CONV, {2, 9, 11, 256}, MERGED | ALL_FUSED | IN_PLACE, 128, 1, 1, 0},
    {RN_CONV, {2, 9, 11, 64}, MERGED | ALL_FUSED | IN_PLACE, 64, 3, 1, 1},

    /* Batch norm with the max pool, with a projection's, and in place. */
    {RN_BN, .x = {3, 16, 17, 24}, MERGED | MASKED | WITH_POOL},
    {RN_BN, .x = {3, 111, 113, 64}, LARGE | MERGED | MASKED | WITH_POOL},
    {RN_BN, .x = {3, 5, 7, 72}, MERGED | STATISTICS_ONLY},
    {RN_BN, .x = {3, 5, 7, 72}, MERGED | MASKED | WITH_PROJECTION | FAR_FROM_0},
    {RN_BN_GRAD, .x = {2, 27, 29, 32}, MERGED | MASKED | WITH_ADDEND | IN_PLACE},

    /* A block's last two convolutions with the next block's first. */
    {RN_CONV, {2, 13, 15, 64}, THREE | WITH_ADDEND, 256, 1, 1, 0},
    {RN_CONV, {3, 9, 7, 64}, THREE | WITH_PROJECTION, 256, 1, 1, 0},
    {RN_CONV, {5, 1, 1, 64}, THREE | WITH_ADDEND, 64, 1, 2, 0},
    {RN_CONV, {1, 3, 71, 64}, THREE | WITH_ADDEND | IN_PLACE, 192, 1, 2, 0},
    {RN_CONV, {3, 11, 9, 128}, THREE | WITH_ADDEND | IN_PLACE, 512, 1, 1, 0},
    {RN_CONV, {2, 9, 8, 128}, THREE | WITH_ADDEND, 128, 1, 2, 0},

    /* Kernels that take a batch norm's sums. */
    {RN_CONV, {2, 33, 37, 3}, SUMS | WITH_MASK | NORM_POOLS, 64, 7, 2, 3},
    {RN_CONV_DGRAD, {3, 9, 7, 64}, SUMS | WITH_MASK | WITH_ADDEND | NORM_POOLS, 64, 1, 1, 0},
    {RN_CONV, {3, 7, 5, 8}, SUMS, 24, 3, 1, 1},
    {RN_CONV, {3, 19, 23, 64}, SUMS | WITH_MASK | FAR_FROM_0, 200, 1, 1, 0},
    {RN_CONV, {3, 15, 18, 64}, SUMS, 64, 3, 2, 1},
    {RN_CONV_DGRAD, {3, 7, 5, 24}, SUMS | WITH_MASK, 8, 3, 1, 1},
    {RN_CONV_DGRAD, {3, 15, 18, 128}, SUMS | WITH_MASK | FAR_FROM_0, 64, 3, 2, 1},
    {RN_CONV_DGRAD, {3, 19, 23, 200}, SUMS | WITH_MASK | WITH_ADDEND, 64, 1, 1, 0},
    {RN_CONV_DGRAD, {3, 19, 23, 256}, SUMS_CLEARED, 64, 1, 1, 0},
    {RN_CONV_DGRAD, {2, 13, 11, 64}, SUMS_CLEARED, 64, 3, 1, 1},
    {RN_CONV_DGRAD, {2, 13, 10, 64}, SUMS_CLEARED, 128, 3, 2, 1},
    {RN_CONV_DGRAD, {2, 9, 11, 136}, MERGED | CLEARED | WITH_ADDEND, 64, 1, 1, 0},

    /* A block's first data gradient with its projection's. */
    {RN_CONV_DGRAD, {2, 9, 12, 72}, MERGED | WITH_PROJECTION, 40, 1, 2, 0},
    {RN_CONV_DGRAD, {3, 14, 13, 128}, SUMS | CLEARED | WITH_PROJECTION, 64, 1, 2, 0},
    {RN_CONV_DGRAD, {3, 67, 69, 256}, LARGE | SUMS | CLEARED | WITH_PROJECTION, 64, 1, 2, 0},

    /* Rows above whose channels fill their tiles also have kernels that do the whole batch norm. More of those: with
     * split-K, with relayed sums, and with blocks that cannot all run at once. */
    {RN_CONV, {1, 7, 7, 512}, SUMS | WITH_MASK | NORM_ADDS, 256, 1, 1, 0},
    {RN_CONV, {1, 13, 15, 256}, SUMS | WITH_MASK | FAR_FROM_0, 128, 3, 1, 1},
    {RN_CONV, {1, 83, 85, 8}, SUMS | WITH_MASK | NORM_ADDS | FAR_FROM_0, 128, 1, 1, 0},
    {RN_CONV_DGRAD, {1, 7, 9, 128}, SUMS | WITH_MASK | WITH_ADDEND | NORM_ADDS, 512, 1, 1, 0},
    {RN_CONV_DGRAD, {1, 13, 14, 128}, SUMS | WITH_MASK, 256, 3, 2, 1},
    {RN_CONV_DGRAD, {1, 83, 85, 128}, SUMS_CLEARED, 8, 1, 1, 0},
    {RN_CONV, {2, 59, 61, 8}, LARGE | CROWDED | SUMS | WITH_MASK | NORM_ADDS, 256, 1, 1, 0},
    {RN_CONV, {2, 14, 15, 256}, LARGE | CROWDED | SUMS | WITH_MASK, 512, 1, 1, 0},
    {RN_CONV_DGRAD, {2, 59, 61, 256}, LARGE | CROWDED | SUMS_CLEARED, 8, 1, 1, 0},

    /* A layer's whole backward pass, and the batch norm's sums for it. */
    {RN_BN_GRAD, .x = {3, 5, 7, 72}, MERGED | STATISTICS_ONLY},
    {RN_BN_GRAD, .x = {3, 16, 17, 24}, MERGED | MASKED | WITH_POOL | STATISTICS_ONLY},
    {RN_BN_GRAD, .x = {3, 111, 113, 64}, LARGE | MERGED | MASKED | WITH_POOL | STATISTICS_ONLY},
    {RN_CONV_WGRAD, {2, 33, 37, 3}, MERGED | WHOLE_LAYER | WITH_POOL, 64, 7, 2, 3},
    {RN_CONV_WGRAD, {1, 35, 230, 3}, MERGED | WHOLE_LAYER | WITH_POOL, 64, 7, 2, 3},
    {RN_CONV_WGRAD, {7, 131, 127, 3}, LARGE | MERGED | WHOLE_LAYER | WITH_POOL, 64, 7, 2, 3},
    {RN_CONV_DGRAD, {1, 5, 7, 64}, MERGED | WHOLE_LAYER, 256, 1, 1, 0},
    {RN_CONV_DGRAD, {3, 19, 23, 64}, SUMS | WITH_MASK | WHOLE_LAYER, 256, 1, 1, 0},
    {RN_CONV_DGRAD, {7, 71, 73, 64}, LARGE | SUMS | WITH_MASK | WHOLE_LAYER, 256, 1, 1, 0},

    /* Enough tiles for persistent blocks, but so few channels that racecheck gets through them. */
    {RN_CONV, {1, 133, 131, 8}, ALL_FUSED, 8, 3, 1, 1},
    {RN_CONV_DGRAD, {1, 129, 133, 8}, SUMS_CLEARED, 8, 1, 1, 0},

    {RN_CONV, {3, 67, 69, 64}, LARGE | SUMS, 256, 1, 1, 0},
    {RN_CONV, {9, 131, 129, 3}, LARGE | SUMS | WITH_MASK, 64, 7, 2, 3},
    {RN_CONV_DGRAD, {3, 67, 69, 256}, LARGE | SUMS_CLEARED, 64, 1, 1, 0},
    {RN_CONV_DGRAD, {3, 135, 137, 64}, LARGE | SUMS | WITH_MASK, 64, 3, 1, 1},
    {RN_CONV, {3, 135, 137, 64}, LARGE | ALL_FUSED, 64, 1, 1, 0},
    {RN_CONV, {3, 135, 137, 64}, LARGE, 64, 3, 1, 1},
    {RN_CONV_DGRAD, {3, 135, 137, 64}, LARGE | WITH_ADDEND, 64, 1, 1, 0},
    {RN_CONV_DGRAD, {3, 135, 137, 64}, LARGE, 64, 3, 1, 1},
    {RN_CONV_WGRAD, {3, 115, 113, 16}, LARGE, 64, 4, 1, 0},
    {RN_CONV, {3, 67, 69, 64}, LARGE | PROJECTED, 256, 1, 1, 0},
    {RN_CONV, {7, 61, 63, 64}, LARGE | THREE | WITH_PROJECTION, 256, 1, 1, 0},
    {RN_CONV, {9, 55, 57, 64}, LARGE | THREE | WITH_ADDEND | IN_PLACE, 256, 1, 1, 0},
    {RN_CONV, {21, 29, 31, 128}, LARGE | THREE | WITH_ADDEND | IN_PLACE, 192, 1, 2, 0},
    {RN_CONV, {9, 223, 225, 3}, LARGE | POOLED, 64, 7, 2, 3},
    {RN_CONV, {7, 221, 226, 3}, LARGE | POOLED | WITH_NEXT, 64, 7, 2, 3},

    CONVS(2, 11, 9, 3, 5, 7, 2, CPU_ONLY | ALL_FUSED, 0),
    CONVS(1, 2, 10, 5, 1, 3, 3, CPU_ONLY, WITH_ADDEND),
};
/* clang-format on */

const int op_row_count = sizeof op_rows / sizeof *op_rows;
