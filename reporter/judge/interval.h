/* From an estimate to a verdict: the planned looks, the risk that each test may take, and the interval that follows. */
#pragma once

#include "reporter/judge/judgement.h"
#include "reporter/judge/stats.h"

/* The chance, over all looks, that a build on its thresholds fails, and that a case on its threshold passes. */
#define RS_GATE_RISK 0.05
/* How much of a test's risk Student's interval takes. The robust interval has the rest. */
#define RS_STUDENTS_SHARE 0.75

/* The number of pairs at the first planned look after `pairs`: 6, 12, 24, 48, ... and last `max_pairs`. Returns 0
 * once none is left. The error rates hold only if measuring stops at a look, or for a reason other than the times. */
int rs_next_look(int pairs, int max_pairs);

/* The one-sided risk behind each end of an interval. */
typedef struct {
    double low, high;
    size_t n_tests; /* among which the risks of a false alarm are shared */
} rs_risks;

/* A build passes only if every test does, so the low end is corrected for the looks alone. Any one test can fail it,
 * so the high end is corrected for the number of tests too. */
rs_risks rs_gate_risks(size_t n_tests, int max_pairs);

/* The logarithm of a speed, estimated in two ways. The mean is the sharper on a calm machine, but one process that
 * stalls throws it far. A robust estimate hardly moves. */
typedef struct {
    rs_estimate mean;
    const double *sorted; /* the values behind a mean of one sample, whose median is the robust estimate; or NULL */
    size_t count;
    rs_estimate trimmed; /* the robust estimate for two samples, if its `df` is above 0 */
    rs_estimate by_day;  /* the mean, with the error that the spread between sittings gives it, if `df` is above 0 */
} rs_log_speed;

/* Fills in the value and interval of `test` and, if it is gated, holds them to its limit and slack. What is not gated
 * gets a plain 95% interval. */
void rs_test_decide(rs_test *test, const rs_log_speed *speed, rs_risks risks);

/* For a decided test of a side that would give 1 if nothing had changed: sets `leans` and `gains`. */
void rs_test_weigh(rs_test *test, const rs_log_speed *speed, rs_risks risks, bool own_slack);
