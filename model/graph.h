/* A step as data: tensors at offsets in one arena, and nodes in an order that is always safe to run them in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/dtype.h"

#define RN_BN_EPSILON 1e-5f
#define RN_BN_MOMENTUM 0.1f

enum { RN_MAX_TENSORS = 2048, RN_MAX_NODES = 1024, RN_NAME_BYTES = 64, RN_ALIGNMENT = 256 };
enum { RN_PACKED_CHANNELS = 16 }; /* of what RN_SPACE_TO_DEPTH writes */

/* An index into the graph's tensors; 0 is "none". */
typedef int rn_id;

/* Dense, with c fastest. Activations are NHWC; filters are (out, rows, columns, in); a vector has only c. */
typedef struct {
    int n, h, w, c;
} rn_shape;

typedef enum {
    RN_SCRATCH,   /* lives from its first writer to its last reader; then its memory is reused */
    RN_RESULT,    /* lives from its first writer to the end of the step: filters' gradients */
    RN_KEPT,      /* inputs, outputs, momenta, derived filters */
    RN_PARAMETER, /* float32, under torchvision's name */
    RN_BUFFER,    /* running statistics: float32, under torchvision's name */
} rn_storage;

typedef struct {
    char name[RN_NAME_BYTES];
    rn_dtype dtype;
    rn_shape shape;
    rn_storage storage;
    rn_id gradient; /* after the backward pass. A parameter's is this rank's own, times the loss scale, until a
                       bucket's all-reduce sums it in place */
    rn_id cast;     /* of a parameter: its copy in the step's 16-bit type */
    rn_id parent;   /* a view lies inside its parent, from element `start` on */
    size_t start;
    size_t offset; /* in the arena, in bytes */
} rn_tensor;

/* Operands are listed as "inputs -> outputs"; ? marks an optional one. Sums are taken in float32 or better. */
typedef enum {
    /* x w b? z? px? pw? pb? -> y.  y = relu?(x * w + b + z + px * pw + pb), where * is a cross-correlation. The last
     * two terms are a merged 1x1 projection. With `pool`, y then goes through RN_MAX_POOL. The classifier is a 1x1. */
    RN_CONV,
    /* dy w dx? mask? -> dx.  Given as an input too, dx is added to, in place. It ends as 0 where the mask, which is of
     * RN_BN's kind, is clear. */
    RN_CONV_DGRAD,
    RN_CONV_WGRAD, /* x dy -> dw */
    RN_BIAS_GRAD,  /* dy -> db, float32 */
    /* x w b z? mean var -> y stats mask? mean var.  y = relu?(w * normalised x + b + z) by the batch's statistics.
     * stats holds c means, then c inverse deviations. The running mean and unbiased variance move as PyTorch's do.
     * With relu, bit i % 8 of mask[i / 8] says that element i was positive. Two layers can be merged in:
     * - A projection's batch norm. That node then has no y, and this one reads px pw pb stats in place of z.
     * - With `pool`, RN_MAX_POOL, which adds the outputs picked and taps. In each window the first maximum of
     *   sign(w) * x wins; picked is that x, taps is the pool's own mask, and y and mask are those of picked. */
    RN_BN,
    /* dy x w stats mask? -> dx dw db dz?.  dy counts as 0 where the mask is clear; dz is dy after that. With `pool` it
     * reads picked and taps too, and has no dz. */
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
    RN_ALL_REDUCE, /* x z? -> x z?.  Sums each over the ranks in place, as one group; their types may differ. */
    RN_BROADCAST,  /* x -> x, from rank 0 */
    RN_OP_COUNT,
} rn_op;

enum { RN_ROLE_COUNT = 21 };

typedef union {
    struct {
        rn_id x, w, b, z, y, dx, dw, db, dz, dy, mean, var, stats, mask, labels, velocity, px, pw, pb, picked, taps;
    };
    rn_id all[RN_ROLE_COUNT];
} rn_operands;

/* Nodes of one lane run in order; lanes may overlap where a back end can do that. */
typedef enum {
    RN_LANE_MAIN,
    RN_LANE_BRANCH, /* projections */
    RN_LANE_WGRAD_A,
    RN_LANE_WGRAD_B,
    RN_LANE_UPDATE,
    RN_LANE_NETWORK,
    RN_LANE_COUNT,
} rn_lane;

typedef struct {
    rn_op op;
    char layer[RN_NAME_BYTES]; /* torchvision's module, such as "layer3.0.conv2", or "bucket2" */
    rn_operands in, out;
    int stride, pad, projection_stride;
    bool relu, pool;
    bool feeds; /* a back end may do some or all of the work of rn_node_fed's node while it runs this one */
    float scale, lr, momentum;
    rn_lane lane;
    int after[RN_LANE_COUNT]; /* for each other lane, 1 + the index of the node to wait for, or 0 */
} rn_node;

typedef struct {
    int count;
    rn_node nodes[RN_MAX_NODES];
} rn_nodes;

typedef struct {
    rn_precision precision;
    int n_tensors; /* counting the unused entry 0 */
    rn_tensor tensors[RN_MAX_TENSORS];
    rn_nodes setup; /* derives folded and cast filters: run whenever parameters were written from outside */
    rn_nodes step;
    rn_id images, labels, logits, loss; /* labels (int32) and loss exist in training only */
    size_t arena_bytes;
} rn_graph;

static inline size_t rn_shape_count(rn_shape shape) { return (size_t)shape.n * shape.h * shape.w * shape.c; }
static inline rn_shape rn_vector(size_t count) { return (rn_shape){1, 1, 1, (int)count}; }
static inline size_t rn_tensor_bytes(const rn_tensor *tensor) {
    return rn_shape_count(tensor->shape) * rn_dtype_bytes(tensor->dtype);
}

/* An empty graph, or NULL without memory. Add tensors and nodes, then call rn_graph_finish. */
rn_graph *rn_graph_create(rn_precision precision);
void rn_graph_destroy(rn_graph *graph);

/* Pointers into a graph stay valid as it grows. Passing its capacity is a bug. */
rn_id rn_graph_add_tensor(rn_graph *graph, rn_storage storage, rn_dtype dtype, rn_shape shape, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
rn_node *rn_nodes_insert(rn_nodes *list, int position, const char *layer, rn_node node);
rn_node *rn_nodes_append(rn_nodes *list, const char *layer, rn_node node);
void rn_nodes_remove(rn_nodes *list, int position);

/* Gives each tensor its offset and each node its waits. */
void rn_graph_finish(rn_graph *graph);

/* The tensor of that name, or 0. */
rn_id rn_graph_find(const rn_graph *graph, const char *name);

/* Whether any tensor of `a` shares a byte with any of `b`, in a finished graph. */
bool rn_operands_overlap(const rn_graph *graph, const rn_operands *a, const rn_operands *b);

const char *rn_op_name(rn_op op);
const char *rn_role_name(int role);

/* The input, filter and output, before any pool, of a convolution or of either of its gradients. */
typedef struct {
    rn_shape x, w, y;
} rn_conv_shapes;
rn_conv_shapes rn_node_conv_shapes(const rn_graph *graph, const rn_node *node);

/* Whether the node is a forward 1x1 convolution, of any stride. */
bool rn_node_is_pointwise(const rn_graph *graph, const rn_node *node);

/* The next node in a convolution's lane, if that is the batch norm of its result; a batch norm's gradient whose dy it
 * writes; or a plain 1x1 convolution of a block's result. Else NULL. */
const rn_node *rn_node_fed(const rn_graph *graph, const rn_node *node);

/* The values of x that a batch norm's sums are of. */
static inline rn_id rn_node_summed(const rn_node *norm) { return norm->in.picked ? norm->in.picked : norm->in.x; }

/* Whether a node shares its work with another layer, as only the kernels of rn_model_config's merge_layers can. */
static inline bool rn_node_is_merged(const rn_node *node) {
    return node->pool || node->in.px || (node->op == RN_CONV_DGRAD && node->in.mask) ||
           (node->op == RN_BN && !node->out.y);
}
static inline bool rn_op_is_conv(rn_op op) { return op == RN_CONV || op == RN_CONV_DGRAD || op == RN_CONV_WGRAD; }
static inline bool rn_op_is_collective(rn_op op) { return op == RN_ALL_REDUCE || op == RN_BROADCAST; }

/* The matrix arithmetic of a node, and its traffic if each operand moves once. */
double rn_node_flops(const rn_graph *graph, const rn_node *node);
double rn_node_bytes(const rn_graph *graph, const rn_node *node);
