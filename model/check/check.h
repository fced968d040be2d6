/* Holds a prepared plan against the CPU in fp32: node by node, and as a whole. docs/checking.md has the method. */
#pragma once

#include <stdint.h>

#include "model/backend.h"
#include "model/model.h"

enum { RN_CHECK_WORST = 8 };

/* One tensor that was compared. It passed if error <= tolerance; a value that is not finite has an infinite error. */
typedef struct {
    char name[2 * RN_NAME_BYTES]; /* "layer3.0.conv2 wgrad dw", "logits", "fc.weight gradient" */
    char kernel[128];             /* of a node of the step; else empty */
    double error, tolerance;      /* relative to the size of the right values */
} rn_finding;

typedef struct {
    const char *title;    /* a constant, such as "each node against the CPU" */
    int compared, failed; /* none is compared if the step is chaotic, unless a value is not finite */
    int n_worst;
    rn_finding worst[RN_CHECK_WORST]; /* by error / tolerance, the highest first */
} rn_check_part;

enum { RN_CHECK_NODES, RN_CHECK_STEP_AGAINST_NODES, RN_CHECK_STEP_AGAINST_CPU, RN_CHECK_PARTS };

typedef struct {
    bool passed;
    rn_check_part parts[RN_CHECK_PARTS];
} rn_check_report;

/* `plan` runs the graph of `config`, for one rank. Its weights, momenta and inputs are overwritten with values drawn
 * from `seed`. Wrong results are no error: they return RS_OK, with `report->passed` false. */
rs_status rn_check_plan(rn_check_report *report, rn_plan *plan, const rn_model_config *config, uint64_t seed,
                        rs_error *err);
