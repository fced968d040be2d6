#include "bench/parts.h"

#include <stdio.h>

/* A suffix tells a helping node from the main node of its layer and phase. */
static const struct {
    const char *phase, *kind, *suffix;
} ops[RN_OP_COUNT] = {
    [RN_CONV] = {"forward", "convolution", ""},
    [RN_CONV_DGRAD] = {"dgrad", "convolution", ""},
    [RN_CONV_WGRAD] = {"wgrad", "convolution", ""},
    [RN_BIAS_GRAD] = {"wgrad", "bias", ".bias"},
    [RN_BN] = {"forward", "batch norm", ""},
    [RN_BN_GRAD] = {"dgrad", "batch norm", ""},
    [RN_BN_FROZEN] = {"forward", "batch norm", ""},
    [RN_FOLD] = {"forward", "batch norm", ".fold"},
    [RN_ADD] = {"forward", "elementwise", ""},
    [RN_RELU] = {"forward", "elementwise", ""},
    [RN_RELU_GRAD] = {"dgrad", "elementwise", ""},
    [RN_MAX_POOL] = {"forward", "pool", ""},
    [RN_MAX_POOL_GRAD] = {"dgrad", "pool", ""},
    [RN_AVG_POOL] = {"forward", "pool", ""},
    [RN_AVG_POOL_GRAD] = {"dgrad", "pool", ""},
    [RN_SPACE_TO_DEPTH] = {"forward", "repack", ".pack"},
    [RN_SPACE_TO_DEPTH_GRAD] = {"wgrad", "repack", ".pack"},
    [RN_LOSS] = {"forward", "loss", ""},
    [RN_SGD] = {"optimiser", "optimiser", ""},
    [RN_CONVERT] = {"communication", "repack", ".convert"},
    [RN_NORMALISE] = {"forward", "host", ""},
    [RN_ARGMAX] = {"forward", "host", ""},
    [RN_ALL_REDUCE] = {"communication", "collective", ""},
    [RN_BROADCAST] = {"communication", "collective", ""},
};

rn_part rn_part_of(const rn_node *node) {
    rn_part part = {.phase = ops[node->op].phase, .kind = ops[node->op].kind};
    snprintf(part.name, sizeof part.name, "%s%s", node->layer, ops[node->op].suffix);
    return part;
}

const char *rn_stream_name(rn_stream stream) {
    static const char *const names[RN_STREAM_COUNT] = {"main", "branch", "wgrad-a", "wgrad-b", "update", "network"};
    return names[stream];
}
