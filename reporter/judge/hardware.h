/* The hardware that each side ran on. Times of unlike hardware say nothing about a change. */
#pragma once

#include "reporter/judge/judgement.h"

/* The key of an environment whose "gpu" was only present: the runner was watched, and not seen to use it. Watching can
 * miss a use, so both the GPU's model and the CPU's must then agree. */
#define RS_GPU_UNUSED "gpu_unused"
/* The key for the model of the GPU that a runner was seen to use, where its own environment names none, as
 * pytest-benchmark's. It is not "gpu", because a saved result that lacks it may have run on a GPU all the same. */
#define RS_GPU_SEEN "gpu_seen"

/* The model of the GPU that a result with this environment was measured on; NULL for a run on the CPU. */
const char *rs_gpu_used(const json_t *environment);
/* That GPU, or the one that was seen, or else the model of the CPU; NULL if it names neither. */
const char *rs_hardware_used(const json_t *environment);
/* The model in `a` of hardware that matters and is another in `b`; NULL if they agree, as far as both tell. */
const char *rs_other_hardware(const json_t *a, const json_t *b);
static inline bool rs_same_hardware(const json_t *a, const json_t *b) { return !rs_other_hardware(a, b); }

/* Reports hardware that is unlike the head's, and returns whether there is any. */
bool rs_check_hardware(rs_judgement *judgement);
