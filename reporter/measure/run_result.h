/* The result of one run: what the runner printed or wrote, and the machine that it ran on. */
#pragma once

#include "base/process.h"
#include "reporter/measure/flags.h"
#include "reporter/measure/gpu_guard.h"
#include "reporter/measure/rewrites.h"
#include "reporter/read/read.h"

typedef struct {
    const rs_runner_flags *flags;
    const rs_process_result *process;
    const char *output_path; /* its $RELSPEED_OUTPUT */
    rs_rewrites *rewrites;   /* of that file */
} rs_finished_run;

/* The caller frees `reading`, after a failure too. */
rs_status rs_read_run(rs_reading *reading, const rs_finished_run *run, rs_error *err);

/* Gives a result that names no environment the local one, and any other the hardware that it leaves out. `*local` keeps
 * the local one between calls; it starts as NULL. */
rs_status rs_fill_environment(rs_result *result, json_t **local, const rs_gpu_guard *gpus, rs_error *err);
