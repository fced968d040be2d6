/* What results, profiles and traces call a node of the step. */
#pragma once

#include "model/graph/node.h"

/* No two nodes of a step share both name and phase. */
typedef struct {
    char name[RN_NAME_BYTES + 16]; /* "layer3.0.conv2" */
    const char *phase;             /* "forward", "dgrad", "wgrad", "optimiser" or "communication" */
    const char *kind;              /* "convolution", "batch norm", ... */
} rn_part;

rn_part rn_part_of(const rn_node *node);

const char *rn_stream_name(rn_stream stream);
