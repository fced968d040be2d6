/* The rig runs users' commands: it gives them their environment, deadline and GPUs, and reads what they print. */
#pragma once

#include "base/path.h"
#include "base/process.h"
#include "base/scratch.h"
#include "reporter/isolate/own_code.h"
#include "reporter/isolate/redirect.h"
#include "reporter/measure/flags.h"
#include "reporter/measure/gpu_guard.h"
#include "reporter/measure/rewrites.h"
#include "reporter/read/read.h"

/* One side that runs. It owns nothing. */
typedef struct {
    rs_role role;
    const char *command;
    const char *folder; /* NULL: ours */
    const char *commit; /* or NULL */
    bool alone;         /* there is no other side, so messages name none */
} rs_runner;

/* What keeps a side to its own code, and shows that it did. */
typedef struct {
    rs_redirect redirect;
    rs_traced_side traced;
    bool traces_builds; /* its build and its preparation add to `traced.built` */
    bool traces_run;    /* its warm-up run fills `traced.ran` */
    bool output_traced; /* a traced run has shown each version of $RELSPEED_OUTPUT, or could not */
} rs_rig_side;

typedef struct {
    const rs_runner_flags *flags;
    rs_rig_side sides[RS_N_ROLES];
    rs_scratch scratch;
    rs_rewrites *rewrites;
    rs_gpu_guard gpus;
    json_t *local_environment;
    int n_dropped;
    char progress[128];     /* what the caller wants in front of the progress line */
    rs_process_result last; /* of the last command: its `tail` explains a failure */
} rs_rig;

/* Checks the flags, and from now on takes Ctrl-C for a request to stop. Close the rig whatever the outcome. */
rs_status rs_rig_open(rs_rig *rig, const rs_runner_flags *flags, rs_error *err);
void rs_rig_close(rs_rig *rig);

/* Errors of these name the side and the step: "the head's build exited with status 2". */
rs_status rs_rig_build(rs_rig *rig, const rs_runner *runner, const rs_build_flags *build, rs_error *err);
rs_status rs_rig_prepare(rs_rig *rig, const rs_runner *runner, rs_error *err);

/* Waits for the GPUs that --gpus asks for. They, and any that a runner is seen to use, are held until the rig is
 * closed. */
rs_status rs_rig_take_gpus(rs_rig *rig, rs_error *err);

typedef enum {
    RS_RUN_TIMED,
    RS_RUN_WARMUP,
    RS_RUN_OUTPUT_CHECK, /* an untimed run that shows each version of $RELSPEED_OUTPUT */
    RS_RUN_PROBED,       /* a timed run that also shows whether it uses CUDA */
    RS_RUN_PROFILE,      /* it asks for the runner's own parts, and shows that too */
    RS_RUN_TRACED,
} rs_run_purpose;

typedef struct {
    rs_reading reading;  /* the caller frees it */
    char disturbed[256]; /* why the run should not count; else empty */
} rs_outcome;

/* Runs a side once, asking for the `wanted` cases; for all if there are none. A failure leaves `out` zeroed. */
rs_status rs_rig_run(rs_outcome *out, rs_rig *rig, const rs_runner *runner, rs_run_purpose purpose, rs_text_list wanted,
                     rs_error *err);

/* Counts a pair or run as dropped. Fails once they are more than --max-dropped. */
rs_status rs_rig_drop(rs_rig *rig, const char *why, rs_error *err);
