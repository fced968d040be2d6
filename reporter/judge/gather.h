/* Sorts the runs of all sides by case, one point a process, and rejects the cases that cannot be compared. */
#pragma once

#include "reporter/judge/judgement.h"

/* What one process measured for one case. NAN stands for what is unknown. */
typedef struct {
    double value, mean; /* its median and its mean step, in the case's unit */
    double memory_bytes;
    int pair;
    unsigned sitting;
} rs_point;

/* A case on one side, in the order of the pairs. */
typedef struct {
    rs_point *points;
    size_t count, capacity;
} rs_series;

/* What the judge knows of a case beyond what it publishes. */
typedef struct {
    rs_judged_case *judged;
    rs_limits limits;
    rs_series series[RS_N_ROLES];
    const char *unchecked; /* why its output could not be compared, though its times can; or NULL */
} rs_evidence;

/* Lists the judgement's cases, and returns the evidence for each; NULL for want of memory. */
rs_evidence *rs_gather_cases(rs_judgement *judgement);
