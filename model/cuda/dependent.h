/* Where programmatic dependent launch is safe. */
#pragma once

#include "model/cuda/kernel.h"

/* Whether the kernel of a node of the step may start while the one before it in its stream still runs. */
bool rn_may_start_early(const rn_site *site, int index);
