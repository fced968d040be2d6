/* Every family of kernels in this build. */
#pragma once

#include "model/cuda/kernel.h"

/* Our own come before the libraries'. Ends with NULL. */
extern const rn_family *const rn_families[];

void rn_handles_close(rn_handles *handles);
