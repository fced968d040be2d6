/* All that one step produced, in a form that any two plans of the same model can be compared in. */
#pragma once

#include "model/upload.h"

typedef struct {
    char name[2 * RN_NAME_BYTES]; /* "logits", "loss", "fc.weight gradient", "bn1.running_var change" */
    bool backward;                /* it depends on the backward pass */
    double resolution;            /* of a change: what storing the changed values loses, as a norm */
    size_t count;
    float *values;
} rn_outcome_entry;

enum { RN_OUTCOME_LOGITS }; /* the first entry */

/* Starts zeroed. */
typedef struct {
    int count;
    rn_outcome_entry *entries;
} rn_outcome;

static inline size_t rn_outcome_most_entries(const rn_state *start) { return 2 + 2 * (size_t)start->count; }

/* Replaces `outcome` with what `plan` holds after one step from `start`. Gradients lose their loss scale. */
rs_status rn_outcome_read(rn_outcome *outcome, rn_plan *plan, const rn_state *start, rs_error *err);
void rn_outcome_free(rn_outcome *outcome);

double rn_outcome_norm(const rn_outcome_entry *entry);
/* The norm of the difference over the norm of `want`; infinite if a value is not finite. */
double rn_outcome_error(const rn_outcome_entry *got, const rn_outcome_entry *want);
