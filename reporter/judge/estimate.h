/* From the points of a case to an estimate of its speed, by the best method that they allow. */
#pragma once

#include "reporter/judge/gather.h"
#include "reporter/judge/interval.h"

/* Which figure of each process is compared. */
typedef enum { RS_MEDIAN_STEP, RS_MEAN_STEP } rs_step_figure;

/* Estimates the head's speed against another side, and notes in `test` what that rests on: `method`, `n` and the
 * `head`'s figure. Returns false if a side lacks the figure. */
bool rs_estimate_speed(rs_log_speed *speed, rs_test *test, rs_pool *pool, const rs_evidence *evidence,
                       rs_test_kind kind, rs_step_figure figure);

/* The same for the speed against a fixed value, in the case's unit. */
void rs_estimate_against(rs_log_speed *speed, rs_test *test, rs_pool *pool, const rs_series *head, double value);

/* The median of a side's figures, which stands for it beside a robust estimate. */
double rs_typical_figure(rs_pool *pool, const rs_series *series, rs_step_figure figure);
