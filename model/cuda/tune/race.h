/* Times a few versions of the step against the first of them. */
#pragma once

#include "model/cuda/status.h"

enum { RN_MAX_ENTRANTS = 6 };

/* A gain below this share of the step cannot be told from noise. */
#define RN_LEAST_GAIN 0.001

/* gains[i] is the share of the first step's time that steps[i] saves. Those that fall behind are timed only roughly. */
rs_status rn_race(double *gains, const cudaGraphExec_t *steps, int count, cudaStream_t stream, rs_error *err);
