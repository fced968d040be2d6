/* The tuner: candidates and a way to time them go in, and a choice for each node comes out. It works in two rounds.
 *
 * 1. shortlist.c times each candidate alone, and keeps the few for each problem that could win.
 * 2. search.c times whole steps, each with another mix from the shortlists, and estimates what every choice costs
 *    there. Alone, a kernel finds its operands in the L2 cache and the GPU free. In the step it does not, and the room
 *    that it leaves decides how early its neighbours can start.
 *
 * The second round is a noisy search, and would end elsewhere each time. So where the GPU has presets, those stay
 * unless the search's own choices are clearly faster.
 *
 * The cache keeps the measurements of both rounds, and the choices follow from those alone. */
#pragma once

#include "model/backend.h"
#include "model/cuda/kernel.h"

typedef enum { RN_UNDISTURBED, RN_THROTTLED, RN_SHARED } rn_disturbance;

/* Each call may overwrite the site's tensors. */
typedef struct {
    void *context;
    /* `*us` is INFINITY for a candidate that turns out not to run. */
    rs_status (*time_alone)(double *us, void *context, const rn_candidate *candidate, const rn_task *task,
                            rs_error *err);
    /* A trial runs the step's nodes from `first` to `end`, but for collectives, given a candidate for each node of the
     * site. Two can be under way, so that one is prepared while the other runs. Finishing takes the older. */
    rs_status (*start_trial)(void *context, const rn_candidate *choices, int first, int end, rs_error *err);
    rs_status (*finish_trial)(double *us, void *context, rs_error *err);
    /* What disturbs the GPU at this moment. No trial may be under way. */
    rs_status (*watch)(rn_disturbance *found, void *context, rs_error *err);
    double (*now_s)(void *context);
} rn_timer;

/* Fills `choices`, one for each node of the site; a collective's is left as it is. */
rs_status rn_tune(rn_candidate *choices, const rn_site *site, const rn_timer *timer, const rn_tuning_options *options,
                  rs_error *err);
