/* The JSON has "names" and "tracks", and "events" with four numbers each: name, track, start and duration in ns. */
#include "reporter/trace/timeline.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "reporter/trace/parts.h"

enum { N_FIELDS = 4, MAX_TRACKS = 64 };

static const double max_ns = 1e15;

static size_t typical_span(const rs_steps *steps) {
    double lengths[RS_MAX_STEPS];
    for (size_t i = 0; i < steps->count; i++) {
        rs_span_work work = rs_steps_work(steps, i);
        lengths[i] = (double)(work.end_ns - work.start_ns) / (double)steps->spans[i].n_steps;
    }
    double median = rs_median(lengths, steps->count);
    size_t best = 0;
    for (size_t i = 0; i < steps->count; i++)
        if (fabs(lengths[i] - median) < fabs(lengths[best] - median)) best = i;
    return best;
}

/* Adds the position of `text` in `list` to `events`, and first the text to the list if it is new. */
static rs_status push_index(json_t *events, json_t *list, const char *text, rs_error *err) {
    size_t at = 0;
    while (at < json_array_size(list) && strcmp(json_string_value(json_array_get(list, at)), text) != 0) at++;
    if (at == json_array_size(list)) RS_TRY(rs_json_push(&list, rs_json_string(text), err));
    return rs_json_push(&events, json_integer((json_int_t)at), err);
}

static rs_status push_op(json_t *root, rs_pool *pool, const rs_steps *steps, const rs_trace_op *op, int64_t origin_ns,
                         rs_error *err) {
    json_t *events = json_object_get(root, "events");
    const char *track = rs_pool_format(pool, "GPU %u, stream %u", op->device, op->stream);
    /* Events of one track must not overlap, or Perfetto drops them. */
    int64_t start_ns = op->kind == RS_OP_WAIT ? op->start_ns : op->end_ns - op->own_ns;
    if (start_ns < origin_ns) start_ns = origin_ns;
    RS_TRY(push_index(events, json_object_get(root, "names"), rs_part_name(pool, steps->process, op), err));
    RS_TRY(push_index(events, json_object_get(root, "tracks"), op->kind == RS_OP_WAIT ? "host" : track, err));
    RS_TRY(rs_json_push(&events, json_integer(start_ns - origin_ns), err));
    return rs_json_push(&events, json_integer(op->end_ns > start_ns ? op->end_ns - start_ns : 0), err);
}

/* A step begins with its span, unless the GPU was still working off earlier ones. */
static int64_t find_origin(const rs_steps *steps, size_t index) {
    const rs_trace_op *first = rs_steps_ops(steps, index).first;
    int64_t origin_ns = steps->spans[index].start_ns, work_ns = rs_steps_work(steps, index).start_ns;
    bool behind = first && first > steps->process->ops && first[-1].end_ns > origin_ns;
    return behind || steps->timed_only || work_ns < origin_ns ? work_ns : origin_ns;
}

rs_status rs_timeline_write(json_t **out, rs_pool *pool, const rs_steps *steps, rs_error *err) {
    size_t index = typical_span(steps), n_steps = steps->spans[index].n_steps;
    rs_span_ops ops = rs_steps_ops(steps, index);
    size_t n_ops = ((size_t)(ops.end - ops.first) + n_steps - 1) / n_steps;
    int64_t origin_ns = find_origin(steps, index), end_ns = steps->spans[index].end_ns;
    bool cut = n_ops > RS_MAX_TIMELINE_EVENTS;
    *out = json_pack("{s:I, s:b, s:[], s:[s], s:[]}", "ns",
                     (json_int_t)(cut || steps->timed_only ? 0 : (end_ns - origin_ns) / (int64_t)n_steps), "cut", cut,
                     "names", "tracks", "host", "events");
    if (!*out) return rs_fail_memory(err);
    for (size_t i = 0; i < n_ops && i < RS_MAX_TIMELINE_EVENTS; i++)
        if (rs_steps_count_op(steps, &ops.first[i])) RS_TRY(push_op(*out, pool, steps, &ops.first[i], origin_ns, err));
    return RS_OK;
}

static double field_of(const json_t *events, size_t event, size_t field) {
    double value = rs_json_to_number(json_array_get(events, N_FIELDS * event + field));
    return value >= 0 && value < max_ns ? value : NAN;
}

rs_timeline rs_timeline_read(rs_pool *pool, const json_t *json) {
    const json_t *names = json_object_get(json, "names"), *tracks = json_object_get(json, "tracks");
    const json_t *events = json_object_get(json, "events");
    size_t count = (size_t)fmin(RS_MAX_TIMELINE_EVENTS, floor((double)json_array_size(events) / N_FIELDS));
    rs_timeline t = {.tracks = rs_pool_array(pool, MAX_TRACKS, sizeof *t.tracks),
                     .events = rs_pool_array(pool, count + 1, sizeof *t.events),
                     .length_us = fmin(fmax(rs_json_get_number(json, "ns"), 0), max_ns) / 1e3,
                     .cut = json_is_true(json_object_get(json, "cut"))};
    if (!t.tracks || !t.events) return (rs_timeline){0};
    while (t.n_tracks < MAX_TRACKS && json_is_string(json_array_get(tracks, t.n_tracks))) {
        t.tracks[t.n_tracks] = json_string_value(json_array_get(tracks, t.n_tracks));
        t.n_tracks++;
    }
    for (size_t i = 0; i < count; i++) {
        double name = field_of(events, i, 0), track = field_of(events, i, 1);
        double start_us = field_of(events, i, 2) / 1e3, duration_us = field_of(events, i, 3) / 1e3;
        if (isnan(name + start_us + duration_us) || !(track < (double)t.n_tracks)) continue;
        const char *text = json_string_value(json_array_get(names, (size_t)name));
        if (!text) continue;
        t.events[t.n_events++] = (rs_timeline_event){text, (size_t)track, start_us, duration_us};
        t.length_us = fmax(t.length_us, start_us + duration_us);
    }
    return t;
}
