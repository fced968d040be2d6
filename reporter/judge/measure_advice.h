/* Which measure suits a case, by a comparison of one build with itself. */
#pragma once

#include "reporter/judge/judgement.h"
#include "reporter/judge/noise.h"

typedef struct {
    double noises[RS_N_MEASURES]; /* NAN for a measure that the runs lack */
    rs_measure measure;
    rs_noise_advice advice; /* for that measure */
} rs_measure_advice;

/* The runner's own figure covers all that users wait for, so another is advised only if it holds a tighter minimum.
 * CPU time is never advised for a case that uses a GPU. */
rs_measure_advice rs_measure_advise(const rs_judgement *judgement, const rs_judged_case *judged);
