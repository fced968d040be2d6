/* Finds out whether another process has work on the GPU. The driver then gives the processes turns of a millisecond or
 * two, which a running kernel sees as leaps of the clock. That needs no process ids, which a container hides, and it
 * passes over a process that merely holds memory. */
#pragma once

#include "base/error.h"

/* Blocks for a few milliseconds, and gives the share of them in which this process was off the GPU. */
rs_status rn_cuda_preempted_share(float *share, rs_error *err);
