/* A plan on a GPU: memory for the graph, a kernel for each node, and the step captured as a CUDA graph. */
#pragma once

#include "model/backend.h"
#include "model/cuda/kernel.h"

/* Fills `choices`, which has a zeroed candidate for each node of the site. It may overwrite the site's tensors. */
typedef rs_status rn_chooser(rn_candidate *choices, const rn_site *site, const rn_plan_options *options, void *context,
                             rs_error *err);

/* The back end's `prepare` is this with the tuner as the chooser. Of several ranks, only the first chooses. If it
 * `may_persist`, the persistent kernel takes the place of those choices wherever it can. */
rs_status rn_cuda_plan_create(rn_plan **out, const rn_graph *graph, const rn_plan_options *options, rn_chooser *choose,
                              void *context, bool may_persist, rs_error *err);
