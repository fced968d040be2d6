/* What runs a graph. `prepare` does all the slow work; a step then only enqueues. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "model/compile/compile.h"
#include "model/graph/node.h"

/* Memory on the plan's device. */
typedef struct {
    void *data;
    size_t count;
    rn_dtype dtype;
} rn_buffer;

/* How a back end reaches the other ranks. `stream` is a cudaStream_t, possibly being captured, or NULL on the CPU.
 * Calls may return before the work is done: on a GPU the stream orders it; on the CPU `finish` does. */
typedef struct {
    void *context;
    int rank;
    /* Sums `count` buffers in place. */
    rs_status (*all_reduce)(void *context, const rn_buffer *buffers, int count, void *stream, rs_error *err);
    rs_status (*broadcast)(void *context, rn_buffer buffer, void *stream, rs_error *err);
    /* CPU only: blocks until the oldest unfinished call above has ended. */
    rs_status (*finish)(void *context, rs_error *err);
    /* Called over and over during a wait, and between CPU nodes: moves transfers on, and fails once a rank is lost
     * or `waited_s` has passed the deadline. After a failure, nothing may be left spinning on the device. */
    rs_status (*poll)(void *context, double waited_s, rs_error *err);
    /* Blocks until every rank's host memory holds rank 0's `size` bytes. Rank 0 may be tuning for minutes first. */
    rs_status (*share)(void *context, void *bytes, size_t size, rs_error *err);
} rn_peers;

/* How a back end that has several kernels for a node chooses among them. */
typedef struct {
    bool library_only;  /* every convolution goes to cuDNN or cuBLAS */
    bool deterministic; /* only kernels that give the same bits every time */
    /* Told how much of the measuring is done, from 0 to 1, if there is any to do. May be NULL. */
    void (*progress)(void *context, double done);
    void *progress_context;
} rn_tuning_options;

typedef struct {
    int device;
    const rn_peers *peers; /* needed by a graph with collectives; must outlive the plan */
    rn_tuning_options tuning;
} rn_plan_options;

typedef struct {
    int count;     /* devices that this back end sees */
    int sms;       /* of a GPU */
    char uuid[48]; /* as NVML spells it; empty on the CPU */
    bool supports[RN_PRECISION_COUNT];
    const rn_target *targets[RN_PRECISION_COUNT]; /* what to compile for, so as to use its own kernels; or NULL */
    double peak_flops[RN_PRECISION_COUNT], peak_bytes_per_s; /* 0 where unknown */
} rn_device_info;

/* When a node ran, from the start of its step. */
typedef struct {
    double start_us, end_us;
} rn_span;

typedef struct rn_backend rn_backend;

/* Each back end's own plan starts with this. */
typedef struct {
    const rn_backend *backend;
    const rn_graph *graph;
    size_t memory_bytes; /* all that it holds on the device: the arena and the workspaces */
} rn_plan;

struct rn_backend {
    const char *name;
    /* Says why `device` cannot be used, or fills `info`. Unless NULL, `environment` gets strings that name the device
     * and the versions of the libraries really loaded. */
    rs_status (*describe)(rn_device_info *info, json_t *environment, int device, rs_error *err);
    /* Allocates and tunes. The arena starts as zeros. `graph` must outlive `*out`. */
    rs_status (*prepare)(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rs_error *err);
    /* Copy bytes to and from the arena; both block. `host` may also be memory from `allocate`. */
    rs_status (*write)(rn_plan *plan, size_t offset, const void *host, size_t bytes, rs_error *err);
    rs_status (*read)(void *host, rn_plan *plan, size_t offset, size_t bytes, rs_error *err);
    /* Memory on the device, beside the arena. `release` accepts NULL; `compare` takes two ranges of it, and blocks. */
    rs_status (*allocate)(void **out, size_t bytes, const char *purpose, rs_error *err);
    void (*release)(void *memory);
    rs_status (*compare)(bool *same, const void *a, const void *b, size_t bytes, rs_error *err);
    /* Runs one node of the graph's setup or step, with the kernel that a step uses, and blocks. */
    rs_status (*run_node)(rn_plan *plan, const rn_node *node, rs_error *err);
    /* Runs the whole step and blocks until the device has finished it. This is what a benchmark times. */
    rs_status (*step)(rn_plan *plan, rs_error *err);
    /* Runs `steps` steps under a profiler, which slows them. `spans` gets graph->step.count entries for each. */
    rs_status (*trace)(rn_span *spans, rn_plan *plan, int steps, rs_error *err);
    /* Names the kernel chosen for a node of the step. The plan owns the string. */
    const char *(*kernel_name)(const rn_plan *plan, int node);
    void (*destroy)(rn_plan *plan);
};

extern const rn_backend rn_cpu_backend;
/* In a build without CUDA only `name`, `describe` and `prepare` exist, and say so. */
extern const rn_backend rn_cuda_backend;

/* Accepts NULL. */
void rn_plan_destroy(rn_plan *plan);

/* Copy a whole tensor. On the host a floating-point tensor is float, whatever its type; others are as they are. */
rs_status rn_plan_write(rn_plan *plan, rn_id id, const void *host, rs_error *err);
rs_status rn_plan_read(void *host, rn_plan *plan, rn_id id, rs_error *err);
