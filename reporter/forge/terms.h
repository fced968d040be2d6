/* What the code for each forge shares with the code that is the same for all. */
#pragma once

#include "base/json.h"

typedef struct rs_forge rs_forge;

typedef struct {
    long number;                   /* 0: none */
    const char *head_sha, *target; /* `target` is the branch to merge into; a dry run knows neither */
    json_t *json;                  /* owns the strings */
} rs_pull;

typedef enum {
    RS_STATE_SUCCESS,
    RS_STATE_FAILURE,
    RS_STATE_ERROR,
    RS_STATE_PENDING,
    RS_STATE_CANCELLED,
    RS_N_STATES
} rs_commit_state;
