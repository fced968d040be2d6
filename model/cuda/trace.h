/* When each node of the step ran, from CUPTI's records of a real CUDA graph. CUPTI is loaded only if asked for. */
#pragma once

#include "model/cuda/launcher.h"

/* The back end's `trace`. */
rs_status rn_cuda_trace(rn_span *spans, rn_launcher *launcher, int steps, rs_error *err);
