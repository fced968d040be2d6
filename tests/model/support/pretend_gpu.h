/* A GPU that only pretends, for the tuner: families with made-up kernels, and a timer that knows what each costs. */
#pragma once

#include "base/random.h"
#include "model/cuda/tune/tune.h"
#include "model/model.h"

/* Its two families: ours has candidates named "own N" and "fused N", and a library has "library N". The library's
 * first is the fastest of all, and unordered. Its last cannot run. */
enum { PRETEND_OWN = 6, PRETEND_LIBRARY = 3 };

typedef struct {
    rn_graph *graph;
    rn_gpu card;
    rn_site site;
    rn_candidate *choices; /* of the last tuning */
    rn_tuning_options options;
    rs_random noise;
    /* What the next tuning finds. From its `disturbed_after`-th look on, unless that is 0, it finds `later`. */
    rn_disturbance disturbance, later;
    int disturbed_after;
    int looks, timed_alone, timed_steps; /* in the last tuning */
    double clock_s, trials_us[2];
    int trials_under_way;
} pretend_gpu;

/* These stand for the kernels' source, and so hold for every GPU. */
typedef struct {
    const char *name_of_own;
    uint64_t code_of_last_own; /* for a data gradient */
    uint64_t library_version;
} pretend_source;
extern pretend_source pretend_build;

void pretend_open(pretend_gpu *gpu, rn_model_config config);
void pretend_close(pretend_gpu *gpu);
void pretend_tune(pretend_gpu *gpu);

/* What the step really takes with the last tuning's choices. */
double pretend_step_us(const pretend_gpu *gpu);
