/* The candidates for one node, timed alone and ranked. */
#pragma once

#include "model/cuda/tune/tuner.h"

enum { RN_RANKED = 12 };

typedef struct {
    rn_candidate candidate;
    rn_footprint footprint;
    double cost_us; /* what it should add to the step, which is not quite its time alone */
} rn_ranked;

/* The cheapest first. */
typedef struct {
    int count;
    rn_ranked items[RN_RANKED];
} rn_ranking;

typedef enum { RN_APART, RN_IN_TURN, RN_AT_ONCE } rn_fusion;

typedef struct {
    int index; /* of the node */
    rn_fusion fusion;
    const rn_candidate *before; /* see `offer_fused` */
    const char *only;           /* the one name that is wanted, or NULL */
} rn_request;

/* Ranks what the families offer for a node. A time that is missing is measured, or sets the tuner's `lacks_times`. The
 * only candidate of a node in no group is not timed. */
rs_status rn_rank_candidates(rn_ranking *ranking, rn_tuner *tuner, rn_request request, rs_error *err);
