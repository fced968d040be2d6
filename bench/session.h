/* What every command works with: the device that the flags chose, this process's place among the ranks, and one plan
 * at a time. */
#pragma once

#include "base/gpu.h"
#include "base/options.h"
#include "ddp/job.h"
#include "model/backend.h"
#include "model/model.h"

#define RN_PRECISION_CHOICES "fp32|tf32|bf16|fp16"
#define RN_PRECISION_HELP "without it, tf32 where the GPU has it, else fp32"
#define RN_IMAGE_SIZE_OPTION(offset)                                                                                   \
    {                                                                                                                  \
        "image-size", RS_OPTION_INT, offset, .min = RN_MIN_IMAGE_SIZE, .max = RN_MAX_IMAGE_SIZE, .fallback = "224",    \
                                             .help = "height and width of the images, in pixels"                       \
    }
#define RN_DEVICE_OPTION(offset)                                                                                       \
    {                                                                                                                  \
        "device", RS_OPTION_CHOICE, offset,                                                                            \
            .choices = "auto|cuda|cpu", .fallback = "auto",                                                            \
            .help = "where the work runs; auto takes a GPU if there is one, else the CPU"                              \
    }

enum { RN_USUAL_IMAGE_SIZE = 224, RN_MAX_IMAGE_SIZE = 16384 };

typedef struct {
    enum { RN_DEVICE_AUTO, RN_DEVICE_CUDA, RN_DEVICE_CPU } device;
    enum { RN_KERNELS_BEST, RN_KERNELS_LIBRARY } kernels;
    bool no_fusion, deterministic;
    uint64_t seed;
} rn_session_options;

extern const rs_option_group rn_session_group;
/* Fills an rn_precision, for a command that runs in only one. Pass it through rn_session_precision. */
extern const rs_option_group rn_precision_group;

typedef struct {
    rn_session_options options;
    const rn_backend *backend;
    int device;
    rn_device_info info;
    rs_gpu gpu; /* `handle` is NULL on the CPU, and without NVML */
    json_t *environment;
    rn_job *job;    /* NULL for a process on its own */
    rn_peers peers; /* what the next plan of several ranks talks through */
    rn_sharing sharing;
    rn_call_set synchronous;
    rn_graph *graph; /* these two are NULL while nothing is prepared */
    rn_plan *plan;
} rn_session;

/* Says on stderr when `auto` falls back to the CPU. Close the session whether or not this succeeds. */
rs_status rn_session_open(rn_session *session, const rn_session_options *options, rs_error *err);
/* Harmless on a zeroed session. */
void rn_session_close(rn_session *session);

/* Moves the session to the job's device. From then on it must leave the job before it is closed, even after a failure.
 * Leaving destroys the plan, and is otherwise rn_job_leave. */
rs_status rn_session_take_job(rn_session *session, rn_job *job, rs_error *err);
rs_status rn_session_leave_job(rn_session *session, rs_status status, rs_error *err);

rn_precision rn_session_default_precision(const rn_session *session);
/* `given` if the user set "precision", else the default. */
rn_precision rn_session_precision(const rn_session *session, const rs_args *args, rn_precision given);

/* Replaces the graph and the plan. The session supplies `no_fusion` and all of `sharing` but its `world`. Progress
 * is shown under the name `task`. */
rs_status rn_session_prepare(rn_session *session, const rn_model_config *config, const char *task, rs_error *err);

static inline int rn_session_rank(const rn_session *session) { return session->job ? session->job->rank : 0; }
static inline int rn_session_world(const rn_session *session) { return session->job ? session->job->size : 1; }

/* Gives every rank the value that rank 0 has. */
rs_status rn_session_agree(const rn_session *session, int *value, rs_error *err);
