/* The ops that a node can do, and the operands that each takes. */
#pragma once

#include <stdbool.h>

#define RN_BN_EPSILON 1e-5f
#define RN_BN_MOMENTUM 0.1f

enum { RN_PACKED_CHANNELS = 16 }; /* of what RN_SPACE_TO_DEPTH writes */

/* An index into the graph's tensors; 0 is "none". */
typedef int rn_id;

/* Operands are listed as "inputs -> outputs"; ? marks an optional one. Sums are taken in float32 or better.
 * What is marked "merged" exists only after a target's lowering has asked for it. */
typedef enum {
    /* x w b? z? -> y.  y = relu?(x * w + b + z), where * is a cross-correlation. A linear layer is a 1x1. Merged:
     * - px pw pb, a 1x1 projection of another input, which adds px * pw + pb before the ReLU.
     * - `pool`, which passes y through RN_MAX_POOL. */
    RN_CONV,
    /* dy w dx? -> dx.  Given as an input too, dx is added to, in place. Merged:
     * - A mask of RN_BN's kind, which makes dx end as 0 wherever it is clear.
     * - dz pw in place of the input dx: the data gradient of a 1x1 projection of the same x, whose dy is dz.
     * - px pw stats dw db x -> dw: the layer's whole backward pass. dy first goes through the gradient of a batch norm
     *   of px with the weight pw, whose own node has written only its dw and db. The output dw is RN_CONV_WGRAD's.
     *   px is x * w, which a kernel may work out again. */
    RN_CONV_DGRAD,
    /* x dy -> dw.  Merged: px pw stats dw db mask taps, with `pool`. dy first goes through the gradient of a batch norm
     * as above, but of one with a ReLU and a max pool. */
    RN_CONV_WGRAD,
    RN_BIAS_GRAD, /* dy -> db, float32 */
    /* x w b z? mean var -> y stats mask? mean var.  y = relu?(w * normalised x + b + z) by the batch's statistics.
     * stats holds c means, then c inverse deviations. The running mean and unbiased variance move as PyTorch's do.
     * With relu, bit i % 8 of mask[i / 8] says that element i was positive. Merged:
     * - A projection's batch norm. That node then has no y, and this one reads px pw pb stats in place of z.
     * - `pool`, an RN_MAX_POOL, which adds the outputs picked and taps. In each window the first maximum of
     *   sign(w) * x wins; picked is that x, taps is the pool's own mask, and y and mask are those of picked. */
    RN_BN,
    /* dy x w stats mask? -> dx dw db dz?.  dy counts as 0 where the mask is clear; dz is dy after that. Merged:
     * - No dx, which a convolution's gradient then works out.
     * - `pool`, with which it reads picked and taps too, and has no dz. Only the reference then writes dx. */
    RN_BN_GRAD,
    RN_BN_FROZEN, /* x w b mean var -> y, by the running statistics */
    /* x w b mean var -> w b.  Folds a frozen batch norm (w b mean var) into the filter x. */
    RN_FOLD,
    RN_ADD,       /* x z -> y */
    RN_RELU,      /* x -> y */
    RN_RELU_GRAD, /* dy y -> dx */
    /* x -> y mask?.  3x3, stride 2, padding 1. mask has a byte an output: 3 * row + column of its first maximum. */
    RN_MAX_POOL,
    RN_MAX_POOL_GRAD, /* dy mask -> dx */
    RN_AVG_POOL,      /* x -> y, over each whole image */
    RN_AVG_POOL_GRAD, /* dy -> dx */
    /* x -> y.  y[n][i][j][8a + 4b + c] = x[n][2i + a - pad][2j + b - pad][c], or 0 outside x, which has 3 channels. */
    RN_SPACE_TO_DEPTH,
    RN_SPACE_TO_DEPTH_GRAD, /* dy -> dx, the inverse */
    /* x labels -> y dx.  y is the mean cross-entropy, float32; dx is its gradient times `scale`. */
    RN_LOSS,
    /* w dw velocity -> w velocity y?.  velocity = momentum * velocity + scale * dw; w -= lr * velocity; y = w, cast. */
    RN_SGD,
    RN_CONVERT,    /* x -> y, of another type */
    RN_NORMALISE,  /* x -> y.  x is 8-bit pixels; y = (x / 255 - mean) / deviation, by the node's `colours` */
    RN_ARGMAX,     /* x -> y.  y, int32, is the place of each image's first maximum. A NaN counts as the largest */
    RN_ALL_REDUCE, /* x z? -> x z?.  Sums each over the ranks in place, in one call; their types may differ. */
    RN_BROADCAST,  /* x -> x, from rank 0 */
    RN_OP_COUNT,
} rn_op;

/* An operand's role is its name in the lists above. */
#define RN_ROLES x, w, b, z, y, dx, dw, db, dz, dy, mean, var, stats, mask, labels, velocity, px, pw, pb, picked, taps
enum { RN_ROLE_COUNT = 21 };

typedef union {
    struct {
        rn_id RN_ROLES;
    };
    rn_id all[RN_ROLE_COUNT];
} rn_operands;

enum { RN_OPTIONAL = 1, RN_REQUIRED };

typedef struct {
    const char *name;
    rn_operands in, out; /* RN_OPTIONAL, RN_REQUIRED, or 0 for a role that the op does not have */
} rn_op_traits;

extern const rn_op_traits rn_ops[RN_OP_COUNT];

static inline const char *rn_op_name(rn_op op) { return rn_ops[op].name; }
const char *rn_role_name(int role);

static inline bool rn_op_is_conv(rn_op op) { return op == RN_CONV || op == RN_CONV_DGRAD || op == RN_CONV_WGRAD; }
static inline bool rn_op_is_collective(rn_op op) { return op == RN_ALL_REDUCE || op == RN_BROADCAST; }
