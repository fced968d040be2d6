/* A network on a real back end, behind a wrapper that spoils chosen tensors, and what the check must say of that. */
#pragma once

#include "model/check/check.h"
#include "model/cuda/sm90/lower.h"

typedef struct {
    rn_plan plan; /* the wrapper: check this one */
    rn_plan *inner;
    rn_graph *graph;
    rn_model_config config;
    /* Right after a node writes a target, the target is multiplied by `factor`. */
    bool *targets; /* by tensor */
    float factor;
    bool only_in_step; /* as with a race: each node is right when it runs alone */
    int spoiled;       /* outputs so far */
} faulty;

/* Starts without targets. */
void faulty_open(faulty *f, const rn_backend *backend, rn_model_config config);
void faulty_close(faulty *f);

/* Makes the gradient of the named tensor the only target. */
void faulty_aim(faulty *f, const char *name, float factor);

rn_check_report faulty_check(faulty *f);

/* Prints the worst findings and fails the test, unless the check passes. */
void expect_pass(faulty *f);
/* The check must fail that gradient, blame the node that wrote it, and blame no other. */
void expect_blame(faulty *f, const char *name, float factor, const char *finding);
/* Spoils the gradient of every parameter, and with `activations` every other too. Nodes are judged on the inputs that
 * they received, so in one run each fault must be found by itself. */
void expect_every_gradient_caught(faulty *f, float factor, bool activations);
