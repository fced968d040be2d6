/* From an estimate to a verdict: the planned looks, the risk that each test may take, and the interval that follows. */
#pragma once

#include "reporter/judge/judge.h"
#include "reporter/judge/stats.h"

/* The chance, over all looks, that a build on its thresholds fails, and that a case on its threshold passes. */
#define RS_GATE_RISK 0.05

/* The one-sided risk behind each end of an interval. */
typedef struct {
    double low, high;
} rs_risks;

/* A build passes only if every test does, so the low end is corrected for the looks alone. Any one test can fail it,
 * so the high end is corrected for the number of tests too. */
rs_risks rs_gate_risks(size_t n_tests, int max_pairs);

/* Fills in the value and interval of `test` from the estimate of a log speed and, if it is gated, holds them to its
 * limit and slack. What is not gated gets a plain 95% interval. */
void rs_test_decide(rs_test *test, rs_estimate log_speed, rs_risks risks);
