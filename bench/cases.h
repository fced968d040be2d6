/* The cases that `bench` times and `check` checks, and the seeded state that each starts from. */
#pragma once

#include "bench/session.h"
#include "model/upload.h"

typedef struct {
    const char *config, *pattern;
    rs_int_list models, workloads, batches, precisions, worlds;
    int image_size;
} rn_case_options;

extern const rs_option_group rn_case_group;

typedef struct {
    char name[RN_NAME_BYTES]; /* "train/tf32/b16" or "resnet18/train/tf32/b16/ddp2/64px" */
    rn_model_config config;
    const rn_state *state; /* that it starts from */
} rn_case;

/* Whether RELSPEED_CASES asks for it. */
bool rn_case_is_wanted(const char *name);

typedef struct {
    rn_case *cases;
    size_t count;
    rn_state *states[RN_NET_COUNT]; /* the well-conditioned initial state of each network that has a case */
} rn_suite;

/* Takes every combination of the options that RELSPEED_CASES wants, by world, then model, workload, precision and
 * batch. Free `suite`, which starts zeroed, whether or not this succeeds. */
rs_status rn_suite_create(rn_suite *suite, const rn_case_options *options, const rn_session *session, rs_error *err);
void rn_suite_free(rn_suite *suite);

/* Leaves the session's plan ready for the case's first step. */
rs_status rn_case_prepare(rn_session *session, const rn_case *c, rs_error *err);
