/* A profile for people: as a table, and as a trace for Perfetto. */
#include <math.h>
#include <string.h>

#include "bench/parts.h"
#include "bench/profile.h"

typedef struct {
    char text[48];
} shape_text;

/* "3x3/2 128>128 @28" for a convolution with 28 rows of output; else channels and rows of the activation. */
static shape_text describe_shape(const rn_graph *graph, const rn_node *node) {
    shape_text out;
    if (rn_op_is_conv(node->op)) {
        rn_conv_shapes s = rn_node_conv_shapes(graph, node);
        snprintf(out.text, sizeof out.text, "%dx%d/%d %d>%d @%d", s.w.h, s.w.w, node->stride, s.w.c, s.w.n, s.y.h);
    } else {
        rn_shape x = graph->tensors[node->in.x ? node->in.x : node->in.dy ? node->in.dy : node->in.w].shape;
        snprintf(out.text, sizeof out.text, "%d @%d", x.c, x.h);
    }
    if (node->in.z || node->in.dx || node->out.dz) strncat(out.text, " +", sizeof out.text - strlen(out.text) - 1);
    return out;
}

static void write_percent(rs_text *out, double share) {
    if (isfinite(share)) {
        rs_text_addf(out, " %5.0f", 100 * share);
    } else {
        rs_text_add(out, "     -");
    }
}

static void write_nodes(rs_text *out, const rn_profile *profile, const rn_plan *plan) {
    rs_text_addf(out, "%-21s %-9s %-7s %-21s %9s %8s %8s %5s %5s  %s\n", "layer", "phase", "lane", "shape", "start us",
                 "own us", "step us", "flop%", "bw%", "kernel");
    for (int i = 0; i < plan->graph->step.count; i++) {
        const rn_node *node = &plan->graph->step.nodes[i];
        const rn_node_time *time = &profile->nodes[i];
        rn_part part = rn_part_of(node);
        rs_text_addf(out, "%-21s %-9.9s %-7s %-21s %9.1f %8.1f %8.1f", part.name, part.phase,
                     rn_stream_name(node->stream), describe_shape(plan->graph, node).text, time->span.start_us,
                     time->own_us, time->share_us);
        write_percent(out, time->flops_share);
        write_percent(out, time->bandwidth_share);
        rs_text_addf(out, "  %s\n", plan->backend->kernel_name(plan, i));
    }
}

typedef struct {
    const char *kind, *phase;
    int nodes;
    double own_us, share_us;
} total;

static void write_total(rs_text *out, total t, double step_us) {
    rs_text_addf(out, "%-12s %-13s %5d %10.1f %10.1f %5.1f%%\n", t.kind, t.phase, t.nodes, t.own_us, t.share_us,
                 100 * t.share_us / step_us);
}

static void write_totals(rs_text *out, const rn_profile *profile, const rn_nodes *step) {
    total totals[RN_OP_COUNT] = {0};
    for (int i = 0; i < step->count; i++) {
        rn_part part = rn_part_of(&step->nodes[i]);
        total *t = totals;
        while (t->nodes && (strcmp(t->kind, part.kind) != 0 || strcmp(t->phase, part.phase) != 0)) t++;
        *t = (total){part.kind, part.phase, t->nodes + 1, t->own_us + profile->nodes[i].own_us,
                     t->share_us + profile->nodes[i].share_us};
    }
    rs_text_addf(out, "\n%-12s %-13s %5s %10s %10s %6s\n", "kind", "phase", "nodes", "own us", "step us", "share");
    for (int i = 0; i < RN_OP_COUNT && totals[i].nodes; i++) write_total(out, totals[i], profile->step_us);
    write_total(out, (total){"idle", "", .share_us = profile->idle_us}, profile->step_us);
}

void rn_profile_write_table(rs_text *out, const rn_profile *profile, const rn_plan *plan, const char *name) {
    rs_text_addf(out, "%s: %.1f us a step, %.1f us under the profiler\n", name, profile->step_us, profile->traced_us);
    write_nodes(out, profile, plan);
    write_totals(out, profile, &plan->graph->step);
    rs_text_add_char(out, '\n');
}

static json_t *naming_event(const char *what, int id, int stream, const char *name) {
    return json_pack("{ss ss si si s{ss}}", "ph", "M", "name", what, "pid", id, "tid", stream, "args", "name", name);
}

rs_status rn_profile_add_events(json_t **events, const rn_profile *profile, const rn_plan *plan, const char *name,
                                int id, rs_error *err) {
    RS_TRY(rs_json_push(events, naming_event("process_name", id, 0, name), err));
    bool named[RN_STREAM_COUNT] = {0};
    for (int i = 0; i < plan->graph->step.count; i++) {
        const rn_node *node = &plan->graph->step.nodes[i];
        int track = 100 * id + (int)node->stream;
        if (!named[node->stream])
            RS_TRY(rs_json_push(events, naming_event("thread_name", id, track, rn_stream_name(node->stream)), err));
        named[node->stream] = true;
        rn_part part = rn_part_of(node);
        rn_span span = profile->nodes[i].span;
        json_t *event = json_pack("{ss ss++ ss si si sf sf s{ss ss}}", "ph", "X", "name", part.name, " ", part.phase,
                                  "cat", part.kind, "pid", id, "tid", track, "ts", span.start_us, "dur",
                                  span.end_us - span.start_us, "args", "kernel", plan->backend->kernel_name(plan, i),
                                  "shape", describe_shape(plan->graph, node).text);
        RS_TRY(rs_json_push(events, event, err));
    }
    return RS_OK;
}
