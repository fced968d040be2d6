/* Settles close contests in the step itself. Timed behind itself, a kernel finds its operands in the cache and the GPU
 * free; in the step it does not, and the room that it leaves decides how early its neighbours can start. */
#pragma once

#include "model/cuda/plan.h"
#include "model/cuda/tune/tuner.h"

/* A problem, with the one that it feeds. */
typedef struct {
    const char *name;
    const rn_node *nodes[2]; /* the first that have them; the second may be NULL */
    rn_kernel *kernels[2];   /* the plan's */
    rn_shortlist shortlist;
} rn_contest;

/* Makes one of the shortlist the plan's kernels. */
rs_status rn_contest_install(const rn_contest *contest, int place, rn_cuda_plan *plan, rs_error *err);

/* The plan has all its kernels, and here the first of the shortlist. Installs another if the step is then faster, as
 * the cache says, or else a race if `may_race`. A race overwrites the arena, and may enlarge the workspaces. */
rs_status rn_contest_settle(const rn_contest *contest, bool may_race, rn_tuner *tuner, rn_cuda_plan *plan,
                            rs_error *err);
