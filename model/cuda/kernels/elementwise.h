/* What elementwise.cu lends to other families. */
#pragma once

#include "model/cuda/kernel.h"

/* Finishes a convolution that a library computed bare: y = relu?(y + b + z). Its channels must be a multiple of 8. */
rs_status rn_launch_epilogue(const rn_task *task, const rn_queue *queue, rs_error *err);
