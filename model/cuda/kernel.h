/* Families of kernels. Each family offers candidates for a node, or for a whole group; the tuner picks among them, and
 * the winner's family launches it. A new kernel is one more offer of a family, or a new family in families.c.
 * This header needs no CUDA, and neither does the tuner. */
#pragma once

#include <stdint.h>

#include "model/graph/node.h"

typedef struct {
    char name[256];
    int capability; /* that the code which runs on it was built for: its own, or an older GPU's. 90 is Hopper */
    int sms;
    bool has_wgmma;      /* it is a Hopper, and this build has the kernels of sm90/ */
    const char *presets; /* JSON: by problem, the name of each node's kernel that won on such a GPU. Or NULL */
} rn_gpu;

/* wgmma has no strict float32. */
static inline bool rn_gpu_runs_wgmma(const rn_gpu *gpu, rn_precision precision) {
    return gpu->has_wgmma && precision != RN_PRECISION_FP32;
}

/* The libraries' handles, each created by its family when first needed. */
typedef struct {
    struct cudnnContext *cudnn;
    struct cublasLtContext *cublas;
} rn_handles;

enum { RN_MAX_SETTINGS = 40, RN_MAX_OFFERS = 160, RN_KERNEL_NAME_BYTES = 160 };

/* One way to run a node. Plain data, so that it can be stored, and sent to other ranks. */
typedef struct {
    int family;                      /* an index into the families */
    char name[RN_KERNEL_NAME_BYTES]; /* for people; it tells the candidate from its family's others */
    bool fused;                      /* it is for the node's whole group: one kernel for all of it, unless... */
    bool in_turn;                    /* ...each node has its own, made to suit the others' */
    bool unordered;                  /* sums with atomics, so its bits vary from run to run */
    float spared;                    /* the share of the SMs that it leaves to other streams, if known */
    int settings[RN_MAX_SETTINGS];   /* the family's own */
} rn_candidate;

static inline bool rn_candidate_runs_at_once(const rn_candidate *candidate) {
    return candidate->fused && !candidate->in_turn;
}

typedef struct rn_family rn_family;

/* A graph in the memory of one GPU. Here its nodes have one numbering: the step's, then the setup's. */
typedef struct {
    const rn_graph *graph;
    const rn_gpu *gpu;
    const rn_family *const *families; /* ends with NULL */
    rn_handles *handles;
    char *arena, *pinned;
    void *mailbox; /* through which the blocks of one kernel of the main stream meet. It starts as zeros */
} rn_site;

enum { RN_MAILBOX_BYTES = 768 << 10 };

static inline int rn_site_node_count(const rn_site *site) { return site->graph->step.count + site->graph->setup.count; }
const rn_node *rn_site_node(const rn_site *site, int index);
/* In the site's numbering. */
rn_group rn_site_group_of(const rn_site *site, int index);

/* What a family is asked to offer, build or launch a kernel for. */
typedef struct {
    const rn_site *site;
    const rn_graph *graph; /* these two are the site's */
    const rn_gpu *gpu;
    const rn_node *node;
    /* Of a fused task: the nodes of the group, `node` among them. Otherwise 0 and NULL. */
    int group_size;
    const rn_node *group;
} rn_task;

rn_task rn_task_for(const rn_site *site, int index, bool fused);

static inline const rn_tensor *rn_task_tensor(const rn_task *task, rn_id id) { return &task->graph->tensors[id]; }
/* NULL for an operand that is absent. */
void *rn_task_data(const rn_task *task, rn_id id);

/* What a candidate would launch, as a dry run finds it. Of a library's, only the fingerprint is known. */
typedef struct {
    uint64_t fingerprint; /* a hash of the compiled code and the launch parameters. Names are no part of it */
    int launches;
    int blocks, threads, shared_bytes, cluster; /* of the first */
} rn_footprint;

/* Where a launch goes. */
typedef struct {
    struct CUstream_st *stream;
    void *workspace; /* the stream's. In a group that runs in turn, it keeps what the node before has left */
    /* Programmatic dependent launch: the kernel may start while the one before it still runs, and read its early
     * operands (see rn_early_operands) before it waits for that one. */
    bool dependent;
    bool reveals;          /* a fused kernel also writes those results of its group that nothing else reads */
    rn_footprint *dry_run; /* unless NULL, nothing is launched, and all that would be is noted here instead */
} rn_queue;

/* What our kernels read before they wait for the kernel before them: parameters, and what the forward pass saved. */
rn_operands rn_early_operands(const rn_node *node);

/* In order of preference, which settles ties. */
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

struct rn_family {
    const char *name;
    /* For one node by itself. Offers nothing for a node that the family cannot do. Optional, like the next. */
    rs_status (*offer)(rn_offers *offers, const rn_task *task, rs_error *err);
    /* For a group. A kernel for all of it is offered for its first node, and launched there. Kernels that run in turn
     * are offered for each node, and `before` is the one chosen for the node before, or NULL. */
    void (*offer_fused)(rn_offers *offers, const rn_task *task, const rn_candidate *before);
    /* Optional. RS_UNSUPPORTED withdraws the candidate. */
    rs_status (*build)(rn_kernel *kernel, const rn_task *task, rs_error *err);
    /* Only enqueues. It runs when a step is captured, not when it is replayed. */
    rs_status (*launch)(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err);
    /* The rest is for a library. Its code is out of our sight, so it has no dry run: it is known by a hash of its
     * version and of what we ask it for. */
    uint64_t (*library_hash)(void);
    void (*release)(void *state);
    void (*close)(rn_handles *handles);
};

/* Whether the library families have a say: they run convolutions that are neither merged nor fused. */
bool rn_task_suits_libraries(const rn_task *task);

/* Appends what one family offers for the task. `before` is as for `offer_fused`. */
rs_status rn_family_offer(rn_offers *offers, int family, const rn_task *task, const rn_candidate *before,
                          rs_error *err);

/* Needs no GPU. */
rs_status rn_candidate_footprint(rn_footprint *out, const rn_candidate *candidate, const rn_task *task, rs_error *err);

rs_status rn_kernel_build(rn_kernel *kernel, const rn_candidate *candidate, const rn_task *task, rs_error *err);
rs_status rn_kernel_launch(const rn_kernel *kernel, const rn_task *task, const rn_queue *queue, rs_error *err);
void rn_kernel_release(rn_kernel *kernel, const rn_site *site);
