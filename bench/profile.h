/* Where a step's time goes, from the spans of a traced run. */
#pragma once

#include "base/result.h"
#include "bench/session.h"

/* Medians over the traced steps. */
typedef struct {
    double own_us;   /* from when the node could work until it ended */
    double share_us; /* the same, with each moment split evenly among the nodes then at work; scaled to the step */
    double flops_share, bandwidth_share; /* of the device's peaks, over own_us; NAN where a peak is unknown */
    rn_span span;                        /* in the traced step of median length */
} rn_node_time;

typedef struct {
    double step_us;   /* untraced: the nodes' shares and `idle_us` sum to it */
    double traced_us; /* the same step under the profiler */
    double idle_us;   /* no node at work */
    rn_node_time *nodes;
} rn_profile;

/* A profile starts zeroed. Free it whether or not filling it succeeds. */
void rn_profile_free(rn_profile *profile);

/* Traces the session's plan, whose untraced step takes `step_ms`. */
rs_status rn_profile_measure(rn_profile *profile, const rn_session *session, double step_ms, rs_error *err);

/* The arithmetic of rn_profile_measure, without the shares of the peaks. A span that opens before the nodes that it
 * waits for have ended, as under dependent launch, is first cut to start there. */
rs_status rn_profile_from_spans(rn_profile *profile, const rn_nodes *step, rn_span *spans, int steps, double step_ms,
                                rs_error *err);

rs_status rn_profile_add_parts(rs_case *result, const rn_profile *profile, const rn_plan *plan, rs_error *err);

/* One row a node, in the step's order, then totals by kind and phase. */
void rn_profile_write_table(rs_text *out, const rn_profile *profile, const rn_plan *plan, const char *name);

/* Appends Chrome trace events, which Perfetto opens: process `id`, with one thread a stream. */
rs_status rn_profile_add_events(json_t **events, const rn_profile *profile, const rn_plan *plan, const char *name,
                                int id, rs_error *err);
