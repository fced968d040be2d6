/* A problem is a node's work apart from where its tensors lie. Nodes with the same problem run the same kernel. */
#pragma once

#include "model/cuda/kernel.h"

/* Fit to be a file's name. */
typedef struct {
    char text[240];
} rn_problem_name;

/* Names all that a kernel's speed or fitness may depend on: of the task's group if it is fused, else of its node.
 * For example "conv_bf16_16x14x14x256_256x3x3x256_s1p1_7-10_relu", where 7-10 has a bit for each role that the inputs
 * and the outputs fill. */
rn_problem_name rn_problem_of(const rn_task *task);
