#include "model/graph/op.h"

enum { MAY = RN_OPTIONAL, MUST = RN_REQUIRED };

#define FROZEN .x = MUST, .w = MUST, .b = MUST, .mean = MUST, .var = MUST
#define PROJECTION .px = MAY, .pw = MAY, .pb = MAY
#define NORM_GRADIENT .px = MAY, .pw = MAY, .stats = MAY, .dw = MAY, .db = MAY
#define POOLED .picked = MAY, .taps = MAY

const rn_op_traits rn_ops[RN_OP_COUNT] = {
    [RN_CONV] = {"conv", .in = {.x = MUST, .w = MUST, .b = MAY, .z = MAY, PROJECTION}, .out.y = MUST},
    [RN_CONV_DGRAD] = {"dgrad",
                       .in = {.dy = MUST, .w = MUST, .dx = MAY, .mask = MAY, .dz = MAY, NORM_GRADIENT, .x = MAY},
                       .out = {.dx = MUST, .dw = MAY}},
    [RN_CONV_WGRAD] = {"wgrad", .in = {.x = MUST, .dy = MUST, NORM_GRADIENT, .mask = MAY, .taps = MAY}, .out.dw = MUST},
    [RN_BIAS_GRAD] = {"bias_grad", .in.dy = MUST, .out.db = MUST},
    [RN_BN] = {"bn", .in = {FROZEN, .z = MAY, PROJECTION, .stats = MAY},
               .out = {.y = MAY, .stats = MUST, .mask = MAY, .mean = MUST, .var = MUST, POOLED}},
    [RN_BN_GRAD] = {"bn_grad", .in = {.dy = MUST, .x = MUST, .w = MUST, .stats = MUST, .mask = MAY, POOLED},
                    .out = {.dx = MAY, .dw = MUST, .db = MUST, .dz = MAY}},
    [RN_BN_FROZEN] = {"bn_frozen", .in = {FROZEN}, .out.y = MUST},
    [RN_FOLD] = {"fold", .in = {FROZEN}, .out = {.w = MUST, .b = MUST}},
    [RN_ADD] = {"add", .in = {.x = MUST, .z = MUST}, .out.y = MUST},
    [RN_RELU] = {"relu", .in.x = MUST, .out.y = MUST},
    [RN_RELU_GRAD] = {"relu_grad", .in = {.dy = MUST, .y = MUST}, .out.dx = MUST},
    [RN_MAX_POOL] = {"max_pool", .in.x = MUST, .out = {.y = MUST, .mask = MAY}},
    [RN_MAX_POOL_GRAD] = {"max_pool_grad", .in = {.dy = MUST, .mask = MUST}, .out.dx = MUST},
    [RN_AVG_POOL] = {"avg_pool", .in.x = MUST, .out.y = MUST},
    [RN_AVG_POOL_GRAD] = {"avg_pool_grad", .in.dy = MUST, .out.dx = MUST},
    [RN_SPACE_TO_DEPTH] = {"space_to_depth", .in.x = MUST, .out.y = MUST},
    [RN_SPACE_TO_DEPTH_GRAD] = {"space_to_depth_grad", .in.dy = MUST, .out.dx = MUST},
    [RN_LOSS] = {"loss", .in = {.x = MUST, .labels = MUST}, .out = {.y = MUST, .dx = MUST}},
    [RN_SGD] = {"sgd", .in = {.w = MUST, .dw = MUST, .velocity = MUST}, .out = {.w = MUST, .velocity = MUST, .y = MAY}},
    [RN_CONVERT] = {"convert", .in.x = MUST, .out.y = MUST},
    [RN_NORMALISE] = {"normalise", .in.x = MUST, .out.y = MUST},
    [RN_ARGMAX] = {"argmax", .in.x = MUST, .out.y = MUST},
    [RN_ALL_REDUCE] = {"all_reduce", .in = {.x = MUST, .z = MAY}, .out = {.x = MUST, .z = MAY}},
    [RN_BROADCAST] = {"broadcast", .in.x = MUST, .out.x = MUST},
};

const char *rn_role_name(int role) {
    static const char *const names[RN_ROLE_COUNT] = {"x",      "w",        "b",  "z",    "y",   "dx",     "dw",
                                                     "db",     "dz",       "dy", "mean", "var", "stats",  "mask",
                                                     "labels", "velocity", "px", "pw",   "pb",  "picked", "taps"};
    return names[role];
}
