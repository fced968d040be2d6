/* What changed in a case's step, by the traced profiles of two sides: each part, or a few that belong together. */
#pragma once

#include "reporter/judge/judgement.h"
#include "reporter/judge/stats.h"

enum { RS_MAX_TRACES = 12 };

/* Arrays by side have the older side first, and then the head. */
typedef struct {
    const rs_case *runs[2][RS_MAX_TRACES];
    size_t n_runs[2];
    double scale; /* what each time is multiplied by */
} rs_traces;

typedef struct {
    rs_culprit culprit; /* all but its share */
    double ms[2][RS_MAX_TRACES];
    const char *family;
    const char *follows[2]; /* the last part before it that both sides have */
} rs_changed_part;

typedef struct {
    rs_changed_part *items;
    size_t count;
} rs_changed_parts;

/* Every part of either side, in the order that the head first launches them. */
rs_changed_parts rs_list_changes(rs_pool *pool, const rs_traces *traces);

/* Joins the kernels that replace each other, and those of one family that got slower together. */
void rs_group_changes(rs_changed_parts *parts, rs_pool *pool, const rs_traces *traces);

/* Adds the times and launches of `other` to `part`. */
void rs_change_absorb(rs_changed_part *part, const rs_changed_part *other, const rs_traces *traces);

/* The head's time less the other side's. */
rs_estimate rs_change_estimate(const rs_changed_part *part, const rs_traces *traces);
/* Half the width of the 95% interval; NAN if there is none. */
double rs_change_margin(rs_estimate estimate);

static inline double rs_culprit_ms(const rs_culprit *culprit) { return culprit->head_ms - culprit->base_ms; }
