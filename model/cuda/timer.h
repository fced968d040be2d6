/* The tuner's timer on a real GPU. It has streams and workspaces of its own, and shares only the site with the plan. */
#pragma once

#include "base/gpu.h"
#include "model/cuda/launcher.h"
#include "model/cuda/stopwatch.h"
#include "model/cuda/tune/tune.h"

typedef struct {
    cudaEvent_t start, stop;
    int replays;
} rn_trial;

/* The caller sets the first two, and leaves the rest zeroed. Nothing is set up until it is needed. */
typedef struct {
    const rn_site *site;
    int device;
    rn_stopwatch stopwatch;
    rn_launcher launcher;
    rn_trial trials[2];
    int started, finished;
    /* Destroying a graph waits for the whole GPU, so the trials' are kept until none is under way. */
    cudaGraphExec_t *graphs;
    size_t n_graphs;
    struct {
        int first, trials;          /* its first node, and its trials so far */
        double capture_s, replay_s; /* the shortest in its first few trials */
    } pass;                         /* that the latest trial was of */
    bool asked_nvml;
    rs_gpu nvml; /* its handle is NULL if NVML does not know the GPU */
} rn_gpu_timer;

rn_timer rn_gpu_timer_calls(rn_gpu_timer *timer);
void rn_gpu_timer_close(rn_gpu_timer *timer);
