/* A back end that rounds as a GPU does, so that the check's limits for every precision are tested without one. */
#pragma once

#include "model/backend.h"

/* Runs the CPU's kernels, stores each tensor in its own type, and in tf32 truncates the operands of convolutions. It
 * has no `describe` or `trace`, and takes no collectives. */
extern const rn_backend emulator_backend;
