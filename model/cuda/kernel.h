/* Families of kernels. For each node every family offers its candidates, the tuner picks one, and its family launches
 * it. A new kernel is a new family in families.c, or one more offer of a family that exists. */
#pragma once

#include "model/cuda/status.h"
#include "model/graph/node.h"

typedef struct {
    char name[256];
    int capability; /* 90 is Hopper */
    int processors;
} rn_gpu;

/* wgmma is Hopper's alone, and has no strict float32. */
static inline bool rn_gpu_runs_wgmma(const rn_gpu *gpu, rn_precision precision) {
    return gpu->capability == 90 && precision != RN_PRECISION_FP32;
}

/* The libraries' handles, each created by its family when first needed. */
typedef struct {
    struct cudnnContext *cudnn;
    struct cublasLtContext *cublas;
} rn_handles;

/* A node, bound to memory. */
typedef struct {
    const rn_graph *graph;
    const rn_node *node;
    char *arena;
    const rn_gpu *gpu;
    rn_handles *handles;
    /* What is asked of the offers. See rn_candidate's `parts`. */
    bool summing; /* the kernel leaves its batch norm's sums */
    int parts;    /* the batch norm finds so many */
    bool joining; /* the kernel does the convolution that it feeds as well */
} rn_task;

static inline const rn_tensor *rn_task_tensor(const rn_task *task, rn_id id) { return &task->graph->tensors[id]; }

/* NULL for an operand that is absent. */
static inline void *rn_task_data(const rn_task *task, rn_id id) {
    return id ? task->arena + task->graph->tensors[id].offset : NULL;
}

/* The second node of the group that `node` starts, or NULL. */
static inline const rn_node *rn_node_fed(const rn_graph *graph, const rn_node *node) {
    const rn_nodes *step = &graph->step;
    if (node < step->nodes || node >= step->nodes + step->count) return NULL;
    rn_group group = rn_nodes_group_of(step, (int)(node - step->nodes));
    return group.count > 1 && node == &step->nodes[group.first] ? node + 1 : NULL;
}

enum { RN_MAX_NODES = 2048 };

/* Where a launch goes. */
typedef struct {
    cudaStream_t stream;
    void *workspace;
    /* The kernel may start while the one before it still runs, and read its early operands (see rn_early_operands)
     * before it waits for that one. */
    bool chained;
} rn_queue;

enum { RN_MAX_SETTINGS = 40, RN_MAX_OFFERS = 128, RN_KERNEL_NAME_BYTES = 160 };

/* Plain data, so that it can be stored, and sent to other ranks. */
typedef struct {
    int family;                      /* an index into rn_families, filled in by the tuner */
    char name[RN_KERNEL_NAME_BYTES]; /* tells it from the task's other candidates */
    bool unordered;                  /* sums with atomics, so its bits vary from run to run */
    float spared;                    /* the share of the GPU's processors that it leaves to other streams, if known */
    /* If not 0, a kernel leaves the sums of the batch norm that it feeds in their stream's workspace, in so many
     * parts, and that batch norm starts from them. A part is a float2 for each channel, over some of the rows: the sums
     * of g and of g * x, where g is the batch norm's x, or its masked dy. */
    int parts;
    bool joined;                   /* the kernel before has done this node too, and nothing is launched */
    int settings[RN_MAX_SETTINGS]; /* the family's own */
} rn_candidate;

/* In order of preference, which settles near-ties. */
typedef struct {
    int count;
    rn_candidate items[RN_MAX_OFFERS];
} rn_offers;

/* Adds a candidate whose settings the caller then fills in. Returns NULL if the list is full or has that name. */
rn_candidate *rn_offer(rn_offers *offers, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A candidate made ready. Nodes with the same problem share one, so it holds no addresses of tensors. */
typedef struct {
    rn_candidate candidate;
    size_t workspace_bytes;
    void *state;
} rn_kernel;

typedef struct {
    const char *name;
    const char *code; /* a hash of the family's source: what was measured holds only for this code */
    /* The version of the library that does the work; NULL for our own kernels. */
    size_t (*library_version)(void);
    /* Offers nothing for a task that the family cannot do. */
    rs_status (*offer)(rn_offers *offers, const rn_task *task, rs_error *err);
    /* Optional. RS_UNSUPPORTED withdraws the candidate. */
    rs_status (*build)(rn_kernel *kernel, const rn_task *task, rs_error *err);
    /* Only enqueues. It runs when a step is captured, not when it is replayed, so its time on the host is free. */
    rs_status (*launch)(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err);
    void (*release)(void *state);
    void (*close)(rn_handles *handles);
    /* Of a library: all its candidates can write a convolution's result over its residual. */
    bool adds_in_place;
} rn_family;

extern const rn_family *const rn_families[];
extern const int rn_family_count;

/* What our kernels read before they wait for the kernel before them: parameters, and what the forward pass saved. */
rn_operands rn_early_operands(const rn_node *node);

rs_status rn_kernel_build(rn_kernel *kernel, const rn_candidate *candidate, const rn_task *task, rs_error *err);
rs_status rn_kernel_launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err);
void rn_kernel_release(rn_kernel *kernel);
void rn_handles_close(rn_handles *handles);

/* The back end's `compare`. */
rs_status rn_cuda_compare(bool *same, const void *a, const void *b, size_t bytes, rs_error *err);

/* Finishes a convolution that a library computed bare: y = relu?(y + b + z). */
rs_status rn_launch_epilogue(const rn_task *task, const rn_queue *queue, rs_error *err);
