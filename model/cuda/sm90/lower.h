/* Hopper as the compiler's target. It needs no CUDA, so that its graphs can be tested anywhere. */
#pragma once

#include "model/compile/compile.h"

/* Of the 1x1 convolution whose whole backward pass is one node. */
enum { RN_NARROW_CHANNELS = 64, RN_WIDE_CHANNELS = 256 };

extern const rn_target rn_sm90_target;
