/* The steps of rs_judge, in the order that it takes them. None fails: the pool remembers a lack of memory. */
#pragma once

#include "reporter/judge/interval.h"
#include "reporter/judge/judge.h"
#include "reporter/judge/pool.h"

/* What one process measured for one case. */
typedef struct {
    double value; /* in the case's unit */
    double memory_bytes;
    int pair;
    size_t sitting;
} rs_point;

/* A case on one side, in the order of the pairs. */
typedef struct {
    rs_point *points;
    size_t count;
    size_t cursor; /* of the search for pairs that left the case out */
} rs_series;

/* What the judge knows of a case beyond what it publishes. */
typedef struct {
    rs_judged_case *judged;
    rs_limits limits;
    rs_series series[RS_N_ROLES];
} rs_evidence;

/* Adds a line to the judgement's problems or warnings. A warning is given once, and only the first few are kept. */
void rs_judgement_problem(rs_judgement *judgement, const char *text);
void rs_judgement_warn(rs_judgement *judgement, const char *text);

/* Makes the case invalid, unless it is already. */
void rs_case_reject(rs_judged_case *judged, const char *problem);

/* Whether the run lies in no dropped pair. */
bool rs_run_counts(const rs_comparison *comparison, const rs_run *run);

/* Lists the judgement's cases, and returns the evidence for each; NULL for want of memory. */
rs_evidence *rs_gather_cases(rs_judgement *judgement);

/* Why `other`, from the side `role`, cannot be compared with the head's case: other work or another output; or NULL. */
const char *rs_case_mismatch(rs_pool *pool, const rs_case *head, const rs_case *other, rs_role role);

/* A setting as people write it: a string bare, anything else as JSON. NULL for NULL. */
const char *rs_setting_text(rs_pool *pool, const json_t *value);

/* Lists what differs in the environment, the settings and the kernels. */
void rs_find_differences(rs_judgement *judgement);

/* Reports hardware that is unlike the head's, and returns whether there is any. */
bool rs_check_hardware(rs_judgement *judgement);

/* Decides which tests the case has and which of them gate. Returns how many gate on an interval. */
size_t rs_plan_tests(rs_judgement *judgement, rs_evidence *evidence, bool unlike_hardware);

/* Runs those tests and gives the case its verdict. */
void rs_run_tests(rs_judgement *judgement, rs_evidence *evidence, rs_risks risks);

/* Fills in the case's blame where both sides report parts. */
void rs_find_blame(rs_judgement *judgement, rs_judged_case *judged);

/* Warns of thresholds that cannot be meant, or that hold nothing. */
void rs_review_rules(rs_judgement *judgement);
