#include "bench/profile.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "bench/parts.h"

#define TRACED_MS 1000.0

enum { FEWEST_STEPS = 3, MOST_STEPS = 21 };

static void cut_early_starts(rn_span *spans, const rn_nodes *step) {
    double stream_end[RN_STREAM_COUNT] = {0};
    for (int i = 0; i < step->count; i++) {
        const rn_node *node = &step->nodes[i];
        double start = fmax(spans[i].start_us, stream_end[node->stream]);
        for (int stream = 0; stream < RN_STREAM_COUNT; stream++)
            if (node->after[stream]) start = fmax(start, spans[node->after[stream] - 1].end_us);
        spans[i] = (rn_span){start, fmax(start, spans[i].end_us)};
        stream_end[node->stream] = spans[i].end_us;
    }
}

/* One traced step. */
typedef struct {
    double *share_us; /* by node */
    double idle_us, length_us;
} division;

static bool is_working(rn_span span, double at_us) { return span.start_us <= at_us && at_us < span.end_us; }

/* `edges` has room for the start and the end of every node. */
static void divide_time(division *out, const rn_span *spans, int count, double *edges) {
    for (int i = 0; i < count; i++) {
        edges[2 * i] = spans[i].start_us;
        edges[2 * i + 1] = spans[i].end_us;
    }
    rs_sort(edges, 2 * count);
    double from = 0;
    for (int edge = 0; edge < 2 * count; from = edges[edge++]) {
        int working = 0;
        for (int i = 0; i < count; i++) working += is_working(spans[i], from);
        if (!working) out->idle_us += edges[edge] - from;
        for (int i = 0; i < count && working; i++)
            if (is_working(spans[i], from)) out->share_us[i] += (edges[edge] - from) / working;
    }
    out->length_us = from;
}

static void take_medians(rn_profile *profile, const division *divisions, const rn_span *spans, int count, int steps) {
    double first[MOST_STEPS], second[MOST_STEPS];
    for (int s = 0; s < steps; s++) first[s] = divisions[s].length_us, second[s] = divisions[s].idle_us;
    profile->traced_us = rs_median(first, steps);
    profile->idle_us = rs_median(second, steps);
    int typical = 0;
    for (int s = 1; s < steps; s++)
        if (fabs(first[s] - profile->traced_us) < fabs(first[typical] - profile->traced_us)) typical = s;
    for (int i = 0; i < count; i++) {
        for (int s = 0; s < steps; s++) {
            first[s] = spans[s * count + i].end_us - spans[s * count + i].start_us;
            second[s] = divisions[s].share_us[i];
        }
        profile->nodes[i] = (rn_node_time){.own_us = rs_median(first, steps),
                                           .share_us = rs_median(second, steps),
                                           .span = spans[typical * count + i]};
    }
}

rs_status rn_profile_from_spans(rn_profile *profile, const rn_nodes *step, rn_span *spans, int steps, double step_ms,
                                rs_error *err) {
    RS_ASSERT(steps > 0 && steps <= MOST_STEPS);
    profile->nodes = calloc(step->count, sizeof *profile->nodes);
    double *shares = calloc((size_t)(steps + 2) * step->count, sizeof *shares);
    if (!profile->nodes || !shares) {
        free(shares);
        return rs_fail_memory(err);
    }
    division divisions[MOST_STEPS];
    for (int s = 0; s < steps; s++) {
        divisions[s] = (division){.share_us = shares + s * step->count};
        cut_early_starts(&spans[s * step->count], step);
        divide_time(&divisions[s], &spans[s * step->count], step->count, shares + steps * step->count);
    }
    take_medians(profile, divisions, spans, step->count, steps);
    free(shares);

    double total_us = profile->idle_us;
    for (int i = 0; i < step->count; i++) total_us += profile->nodes[i].share_us;
    if (!(total_us > 0))
        return rs_fail(err, RS_DEVICE, "the profiler saw no kernel run; is another profiler attached?");
    profile->step_us = 1e3 * step_ms;
    profile->idle_us *= profile->step_us / total_us;
    for (int i = 0; i < step->count; i++) profile->nodes[i].share_us *= profile->step_us / total_us;
    return RS_OK;
}

void rn_profile_free(rn_profile *profile) {
    free(profile->nodes);
    *profile = (rn_profile){0};
}

static double share_of_peak(double amount, double us, double peak_per_s) {
    return amount > 0 && us > 0 && peak_per_s > 0 ? 1e6 * amount / us / peak_per_s : NAN;
}

rs_status rn_profile_measure(rn_profile *profile, const rn_session *session, double step_ms, rs_error *err) {
    const rn_graph *graph = session->graph;
    int steps = (int)fmax(FEWEST_STEPS, fmin(MOST_STEPS, TRACED_MS / step_ms));
    RS_TRY(rn_session_agree(session, &steps, err));
    rn_span *spans = calloc((size_t)steps * graph->step.count, sizeof *spans);
    if (!spans) return rs_fail_memory(err);
    rs_status status;
    RS_CHECK(session->backend->trace(spans, session->plan, steps, err));
    RS_CHECK(rn_profile_from_spans(profile, &graph->step, spans, steps, step_ms, err));
    for (int i = 0; i < graph->step.count; i++) {
        const rn_node *node = &graph->step.nodes[i];
        rn_node_time *time = &profile->nodes[i];
        time->flops_share =
            share_of_peak(rn_node_flops(graph, node), time->own_us, session->info.peak_flops[graph->precision]);
        time->bandwidth_share = share_of_peak(rn_node_bytes(graph, node), time->own_us, session->info.peak_bytes_per_s);
    }
done:
    free(spans);
    return status;
}

static rs_status add_part(rs_case *result, const rn_node *node, const rn_node_time *time, const char *kernel,
                          rs_error *err) {
    rn_part names = rn_part_of(node);
    rs_part part = {.name = names.name,
                    .phase = (char *)names.phase,
                    .kind = (char *)names.kind,
                    .kernel = (char *)kernel,
                    .ms = time->share_us / 1e3};
    const struct {
        const char *name;
        double value;
    } metrics[] = {{"own_ms", time->own_us / 1e3},
                   {"peak_flops_share", time->flops_share},
                   {"peak_bandwidth_share", time->bandwidth_share}};
    rs_status status;
    for (size_t i = 0; i < RS_COUNT(metrics); i++)
        if (isfinite(metrics[i].value))
            RS_CHECK(rs_json_put(&part.metrics, metrics[i].name, rs_json_number(metrics[i].value), err));
    status = rs_case_add_part(result, &part, err);
done:
    json_decref(part.metrics);
    return status;
}

rs_status rn_profile_add_parts(rs_case *result, const rn_profile *profile, const rn_plan *plan, rs_error *err) {
    const rn_nodes *step = &plan->graph->step;
    for (int i = 0; i < step->count; i++)
        RS_TRY(add_part(result, &step->nodes[i], &profile->nodes[i], plan->backend->kernel_name(plan, i), err));
    RS_TRY(rs_case_add_part(result, &(rs_part){.name = "between kernels", .kind = "idle", .ms = profile->idle_us / 1e3},
                            err));
    return rs_json_put(&result->metrics, "traced_ms", rs_json_number(profile->traced_us / 1e3), err);
}
