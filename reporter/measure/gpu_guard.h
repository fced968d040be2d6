/* Keeps runs clear of other work on their GPUs: it finds out which GPUs the runners use, locks and watches them, and
 * says when a run should not count. */
#pragma once

#include "base/result.h"
#include "reporter/measure/flags.h"
#include "reporter/measure/gpu_lease.h"
#include "reporter/measure/gpu_watch.h"

typedef struct {
    rs_gpu gpu;
    rs_gpu_watch watch;
    bool watched;                  /* in this run */
    int visited_runs;              /* in which a process came and went */
    int lowest_mhz[RS_N_ROLES][2]; /* in each side's last two runs */
} rs_guarded_gpu;

typedef struct {
    const rs_runner_flags *flags;
    rs_gpu_lease lease;
    bool detects;         /* the runners choose their GPUs; else they are given those of the lease */
    double wait_s;        /* what is left of --gpu-wait */
    rs_guarded_gpu *gpus; /* all of the machine's */
    size_t n_gpus;
    int runs[RS_N_ROLES], n_searched_runs;
    rs_role role; /* of this run */
    double next_look_s;
} rs_gpu_guard;

/* Checks --gpus. Close the guard whatever the outcome. */
rs_status rs_gpu_guard_open(rs_gpu_guard *guard, const rs_runner_flags *flags, rs_error *err);
void rs_gpu_guard_close(rs_gpu_guard *guard);

/* Waits until the GPUs that are known to be needed are locked and idle. */
rs_status rs_gpu_guard_take(rs_gpu_guard *guard, rs_error *err);

/* Around one run, whether it succeeds or not. `*again` is set if the runner turned out to use a GPU that was not free;
 * that GPU is free and locked now, so the run should be repeated. */
rs_status rs_gpu_guard_begin_run(rs_gpu_guard *guard, rs_role role, rs_error *err);
void rs_gpu_guard_tick(rs_gpu_guard *guard);
rs_status rs_gpu_guard_end_run(bool *again, rs_gpu_guard *guard, rs_error *err);

typedef struct {
    char text[256];
} rs_disturbance;

/* Why the last run should not count, by what was watched and by the `health` of its cases; else empty. Cases that have
 * no `health` get what was watched. */
rs_disturbance rs_gpu_guard_judge_run(rs_gpu_guard *guard, rs_result *result);
