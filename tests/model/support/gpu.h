/* The start of every test that needs a GPU, and plans whose kernels are chosen by their place, with no tuning. */
#pragma once

#include "model/backend.h"

/* Says why and returns false if there is no GPU. Unless RN50_CACHE is set, tuning is kept beside `program`. */
bool gpu_open(rn_device_info *info, const char *program);

typedef struct {
    int place;       /* counted from 1, with ours first */
    bool own_only;   /* the libraries are not asked */
    bool persistent; /* the persistent kernel takes their place wherever it can */
    bool crowded;    /* the families are told that the GPU has four times its SMs */
} gpu_wish;

/* Every node takes the candidate at that place, or its last if it has fewer. Groups are fused where they can be.
 * Returns RS_UNSUPPORTED if no node has that many. */
rs_status gpu_prepare_by_place(rn_plan **out, const rn_graph *graph, gpu_wish wish, rs_error *err);
