/* A step as data: tensors, nodes in an order that is always safe to run them in, and groups of nodes. It knows no
 * network and no device. */
#pragma once

#include "base/error.h"
#include "model/graph/dtype.h"
#include "model/graph/op.h"

enum { RN_NAME_BYTES = 64, RN_ALIGNMENT = 256 };

static inline size_t rn_aligned(size_t bytes) { return (bytes + RN_ALIGNMENT - 1) / RN_ALIGNMENT * RN_ALIGNMENT; }

/* Dense, with c fastest. Activations are NHWC; filters are (out, rows, columns, in); a vector has only c. */
typedef struct {
    int n, h, w, c;
} rn_shape;

typedef enum {
    RN_SCRATCH,   /* lives from its first writer to its last reader; then its memory is reused */
    RN_RESULT,    /* lives from its first writer to the end of the step: filters' gradients */
    RN_KEPT,      /* inputs, outputs, momenta, derived filters */
    RN_PINNED,    /* inputs and outputs in the host's memory, which a GPU reaches over its bus */
    RN_PARAMETER, /* float32, under its name in the network's state dict */
    RN_BUFFER,    /* running statistics, likewise */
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
    /* The compiler sets these. */
    size_t offset;   /* in the arena, in bytes */
    bool setup_only; /* state that the step never reads. It borrows scratch memory while its setup node runs */
} rn_tensor;

/* Nodes of one stream run in order; streams may overlap where a back end can do that. */
typedef enum {
    RN_STREAM_MAIN,
    RN_STREAM_BRANCH, /* a side path of the network, such as a projection */
    RN_STREAM_WGRAD_A,
    RN_STREAM_WGRAD_B,
    RN_STREAM_UPDATE,
    RN_STREAM_NETWORK,
    RN_STREAM_COUNT,
} rn_stream;

/* Of red, green and blue, on a scale of 0 to 1. */
typedef struct {
    float mean[3], deviation[3];
} rn_colours;

typedef struct {
    rn_op op;
    char layer[RN_NAME_BYTES]; /* the network's name for the module, or a bucket's */
    rn_operands in, out;
    int stride, pad, projection_stride;
    bool relu, pool;
    float scale, lr, momentum;
    const rn_colours *colours; /* static */
    rn_stream stream;
    int after[RN_STREAM_COUNT]; /* for each other stream, 1 + the index of the node to wait for, or 0 */
} rn_node;

/* Nodes of one stream that a back end may fuse: run with kernels made for them together, or with a single one. It may
 * also run them one by one, so every node keeps its own meaning and its own tensors. No pass puts a node between them.
 *
 * A group can be of any size, and hold any ops but collectives. The compiler makes it safe to run at once: its first
 * node waits for all that any of them needs, and no two of their tensors share memory. */
typedef struct {
    int first, count; /* indices into the list */
    /* It is never run at once: each node writes its outputs in its own turn, after its own waits, and only partial sums
     * pass ahead. The compiler then treats the nodes as it does any others. */
    bool in_turn;
} rn_group;

typedef struct {
    rn_node *nodes;
    rn_group *groups; /* in order */
    int count, n_groups, capacity;
} rn_nodes;

typedef struct {
    const char *name; /* the network's; static */
    rn_precision precision;
    rn_tensor *tensors;
    int n_tensors, tensor_capacity; /* counting the unused entry 0 */
    rn_nodes setup;                 /* derives folded and cast filters: run whenever parameters were written */
    rn_nodes step;
    rn_id images, labels, logits, loss; /* labels (int32) and loss exist in training only */
    rn_id pixels, classes;              /* of a host-to-host step only: its first input and its last output */
    size_t arena_bytes, pinned_bytes;   /* the pinned tensors lie at the arena's end */
} rn_graph;

static inline size_t rn_graph_device_bytes(const rn_graph *graph) { return graph->arena_bytes - graph->pinned_bytes; }

static inline size_t rn_shape_count(rn_shape shape) { return (size_t)shape.n * shape.h * shape.w * shape.c; }
static inline rn_shape rn_vector(size_t count) { return (rn_shape){1, 1, 1, (int)count}; }
static inline size_t rn_tensor_bytes(const rn_tensor *tensor) {
    return rn_shape_count(tensor->shape) * rn_dtype_bytes(tensor->dtype);
}
static inline bool rn_tensor_is_state(const rn_tensor *tensor) {
    return tensor->storage == RN_PARAMETER || tensor->storage == RN_BUFFER;
}

/* An empty graph. The caller destroys `*out`; destroying accepts NULL. */
rs_status rn_graph_create(rn_graph **out, const char *name, rn_precision precision, rs_error *err);
void rn_graph_destroy(rn_graph *graph);

/* Makes room for so many more tensors, and as many more nodes in each list. This alone moves them: between two calls,
 * code that adds to a graph can keep its pointers, and has no failure to handle. Adding without room aborts. */
rs_status rn_graph_reserve(rn_graph *graph, int more, rs_error *err);

rn_id rn_graph_add_tensor(rn_graph *graph, rn_storage storage, rn_dtype dtype, rn_shape shape, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* The tensor of that name, or 0. */
rn_id rn_graph_find(const rn_graph *graph, const char *name);

/* Groups move with their nodes. Inserting into a group, or removing from one, aborts. */
rn_node *rn_nodes_insert(rn_nodes *list, int position, const char *layer, rn_node node);
rn_node *rn_nodes_append(rn_nodes *list, const char *layer, rn_node node);
void rn_nodes_remove(rn_nodes *list, int position);

/* The group must lie after all others. */
void rn_nodes_add_group(rn_nodes *list, rn_group group);
/* A node that is in no group is returned as a group of one. */
rn_group rn_nodes_group_of(const rn_nodes *list, int index);
