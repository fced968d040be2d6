#include "reporter/render/timelines.h"

#include <curl/curl.h>
#include <math.h>
#include <string.h>

#include "reporter/render/findings.h"
#include "reporter/trace/names.h"
#include "reporter/trace/timeline.h"

enum { TRACK_HEIGHT = 22, BAR_HEIGHT = 18, MAX_TRACKS_DRAWN = 12, N_TICKS = 4, MAX_TITLE_BYTES = 120 };

/* The Trace Event format, which Perfetto and chrome://tracing read. Each track is a thread. */
static json_t *to_trace_events(const rs_timeline *timeline, const char *title) {
    json_t *events = json_pack("[{ss ss si s{so}}]", "ph", "M", "name", "process_name", "pid", 1, "args", "name",
                               rs_json_string(title));
    for (size_t i = 0; i < timeline->n_tracks; i++)
        json_array_append_new(events, json_pack("{ss ss si si s{ss}}", "ph", "M", "name", "thread_name", "pid", 1,
                                                "tid", (int)i + 1, "args", "name", timeline->tracks[i]));
    for (const rs_timeline_event *e = timeline->events; e && e < timeline->events + timeline->n_events; e++)
        json_array_append_new(events, json_pack("{ss ss si si sf sf}", "ph", "X", "name", e->name, "pid", 1, "tid",
                                                (int)e->track + 1, "ts", e->start_us, "dur", e->duration_us));
    return json_pack("{so ss}", "traceEvents", events, "displayTimeUnit", "ns");
}

static void put_download(rs_text *out, const rs_timeline *timeline, const char *title, rs_role role) {
    rs_text json = {0};
    json_t *trace = to_trace_events(timeline, title);
    if (trace) rs_json_write_line(&json, trace);
    char *escaped = trace && !json.failed ? curl_easy_escape(NULL, json.data, (int)json.size) : NULL;
    if (escaped)
        rs_text_addf(out, "<a download=\"%s.trace.json\" href=\"data:application/json,%s\">trace for Perfetto</a>",
                     rs_role_name(role), escaped);
    out->failed |= !escaped;
    curl_free(escaped);
    rs_text_free(&json);
    json_decref(trace);
}

static bool is_blamed(const rs_report *report, const rs_blame *blame, const char *name) {
    for (const rs_culprit *c = blame->culprits; c && c < blame->culprits + blame->n_culprits; c++) {
        const char *own = c->n_parts > 1 ? rs_kernel_family(report->pool, name) : name;
        bool was_replaced = c->replaced_name && strcmp(c->replaced_name, name) == 0;
        bool accompanies = c->companion && strcmp(c->companion, name) == 0;
        if (c->share > 0 && (strcmp(c->full_name, own) == 0 || was_replaced || accompanies)) return true;
    }
    return false;
}

static void put_event(rs_text *out, const rs_report *report, const rs_blame *blame, const rs_timeline_event *event,
                      double axis_us) {
    const char *css_class = is_blamed(report, blame, event->name) ? " class=\"fail\""
                            : event->track                        ? ""
                                                                  : " class=\"wait\"";
    rs_text_addf(out, "<rect%s x=\"%.3f%%\" width=\"%.3f%%\" y=\"%zu\" height=\"%d\"><title>", css_class,
                 100 * event->start_us / axis_us, fmax(0.05, 100 * event->duration_us / axis_us),
                 event->track * TRACK_HEIGHT, BAR_HEIGHT);
    rs_escape_markup(out, rs_pool_format(report->pool, "%s, %s", rs_report_clean(report, event->name, MAX_TITLE_BYTES),
                                         rs_word_span(report, event->duration_us / 1e3)));
    rs_text_add(out, "</title></rect>");
}

static void put_side(rs_text *out, const rs_report *report, const rs_judged_case *judged, rs_role role,
                     const rs_timeline *timeline, double axis_us) {
    size_t n_tracks = timeline->n_tracks < MAX_TRACKS_DRAWN ? timeline->n_tracks : MAX_TRACKS_DRAWN;
    rs_text_add(out, "<div class=\"muted\">");
    rs_escape_markup(out,
                     rs_pool_format(report->pool, "%s, %s%s%s · ", report->labels[role],
                                    timeline->cut ? "its first " : "", rs_word_span(report, timeline->length_us / 1e3),
                                    n_tracks < timeline->n_tracks ? ", its first streams" : ""));
    put_download(out, timeline, rs_pool_format(report->pool, "%s on %s", judged->name, report->labels[role]), role);
    rs_text_addf(out, "</div><div class=\"timeline %s\"><svg height=\"%zu\" role=\"img\" aria-label=\"A traced step\">",
                 rs_role_name(role), n_tracks * TRACK_HEIGHT);
    for (size_t i = 0; i < n_tracks; i++) {
        rs_text_addf(out, "<text x=\"-6\" y=\"%zu\" text-anchor=\"end\">", i * TRACK_HEIGHT + 13);
        rs_escape_markup(out, i ? rs_report_clean(report, timeline->tracks[i], 30) : "host waits");
        rs_text_add(out, "</text>");
    }
    for (const rs_timeline_event *e = timeline->events; e && e < timeline->events + timeline->n_events; e++)
        if (e->track < n_tracks) put_event(out, report, &judged->blame, e, axis_us);
    rs_text_add(out, "</svg></div>\n");
}

static void put_axis(rs_text *out, const rs_report *report, double axis_us) {
    rs_text_add(out, "<div class=\"timeline\"><svg height=\"22\" aria-hidden=\"true\">"
                     "<line class=\"rule\" x1=\"0\" x2=\"100%\" y1=\"1\" y2=\"1\"/>");
    for (int i = 0; i <= N_TICKS; i++)
        rs_text_addf(out, "<text x=\"%d%%\" y=\"15\" text-anchor=\"%s\">%s</text>", 100 * i / N_TICKS,
                     i == 0         ? "start"
                     : i == N_TICKS ? "end"
                                    : "middle",
                     i ? rs_word_span(report, axis_us * i / N_TICKS / 1e3) : "0");
    rs_text_add(out, "</svg></div>\n");
}

void rs_chart_timelines(rs_text *out, const rs_report *report, const rs_judged_case *judged) {
    const rs_blame *blame = &judged->blame;
    if (!blame->traced) return;
    rs_timeline older = rs_timeline_read(report->pool, blame->timelines[0]);
    rs_timeline head = rs_timeline_read(report->pool, blame->timelines[1]);
    double axis_us = fmax(older.length_us, head.length_us);
    if (!older.n_events || !head.n_events || !(axis_us > 0)) return;
    rs_text_add(out, "<h3>One traced step of each side, with what is blamed in red</h3>");
    put_side(out, report, judged, blame->side, &older, axis_us);
    put_side(out, report, judged, RS_HEAD, &head, axis_us);
    put_axis(out, report, axis_us);
}
