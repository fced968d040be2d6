/* Hopper as the compiler's target. It needs no CUDA, so that its graphs can be tested anywhere. */
#pragma once

#include "model/compile/compile.h"

extern const rn_target rn_sm90_target;
