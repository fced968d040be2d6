/* What a comparison of one build with itself says about a machine: the statistics behind `relspeed calibrate`. */
#pragma once

#include "reporter/judge/simulate.h"

/* In all of these, `noise` is the standard deviation of a pair's log ratio: rs_test.noise of RS_VS_BASE. */
typedef struct {
    double detectable_loss; /* the smallest loss, as a share of the speed, that fails 95% of the time at `min_speed` */
    double min_speed;       /* the tightest threshold, in steps of 0.005, that an unchanged build passes reliably */
    int pairs;              /* the look by which an unchanged build passes at that threshold */
} rs_noise_advice;

/* For one case in a suite of `n_cases`, measured in at most `max_pairs` pairs. */
rs_noise_advice rs_noise_advise(double noise, size_t n_cases, int max_pairs);

/* Replays the gate `trials` times, under the comparison's rules, on pairs drawn at random from its own. Base and head
 * must be the same build: the sides of each drawn pair are swapped half the time. The first case's head is then
 * slowed to `speed`, so 1 gives the false-alarm rate. Refuses a comparison with too few complete pairs. */
rs_status rs_noise_resample(rs_rates *rates, const rs_comparison *comparison, double speed, int trials, rs_error *err);
