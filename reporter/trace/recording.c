#include "reporter/trace/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "tracer/format.h"

enum { MAX_FIELDS = 15 };

/* Far above any real number, and low enough that sums of times cannot overflow. */
static const uint64_t max_time = UINT64_C(1) << 60, max_duration = UINT64_C(1) << 50;

typedef struct {
    rs_line_kind kind;
    uint64_t fields[MAX_FIELDS];
    size_t n_fields;
    uint32_t name;
    int64_t start_ns, end_ns;
} line;

static rs_status add_name(rs_recording *recording, const char *text, rs_error *err) {
    rs_process_trace *process = recording->process;
    if (!recording->names && !(recording->names = json_object())) return rs_fail_memory(err);
    if (!json_object_get(recording->names, text)) {
        char **names = rs_array_grow(process->names, process->n_names, sizeof *names);
        if (!names) return rs_fail_memory(err);
        process->names = names;
        json_t *index = json_integer((json_int_t)process->n_names);
        names[process->n_names++] = strdup(text);
        if (json_object_set_new_nocheck(recording->names, text, index) || !names[process->n_names - 1])
            return rs_fail_memory(err);
    }
    return rs_json_push(&recording->file_names, json_incref(json_object_get(recording->names, text)), err);
}

static rs_status add_op(rs_process_trace *process, const line *l, rs_op_kind kind, rs_error *err) {
    rs_trace_op *ops = rs_array_grow(process->ops, process->n_ops, sizeof *ops);
    if (!ops) return rs_fail_memory(err);
    process->ops = ops;
    const uint64_t *f = l->fields;
    rs_trace_op *op = &ops[process->n_ops++];
    *op = (rs_trace_op){.kind = kind, .name = l->name, .call = f[1], .start_ns = l->start_ns, .end_ns = l->end_ns};
    if (kind == RS_OP_WAIT) return RS_OK;
    op->device = f[2];
    op->stream = f[3];
    if (kind != RS_OP_KERNEL) {
        op->bytes = f[6];
        return RS_OK;
    }
    op->registers = f[6];
    op->local_bytes = f[7];
    op->shared_bytes = f[8];
    for (int axis = 0; axis < 3; axis++) {
        op->grid[axis] = f[9 + axis];
        op->block[axis] = f[12 + axis];
    }
    return RS_OK;
}

static rs_status add_call(rs_recording *recording, const line *l, rs_error *err) {
    rs_trace_call *calls = rs_array_grow(recording->calls, recording->n_calls, sizeof *calls);
    if (!calls) return rs_fail_memory(err);
    recording->calls = calls;
    calls[recording->n_calls++] =
        (rs_trace_call){.call = l->fields[1], .launches = l->kind == RS_LINE_LAUNCH, .start_ns = l->start_ns};
    recording->process->uses_cuda = true;
    return l->kind == RS_LINE_WAIT ? add_op(recording->process, l, RS_OP_WAIT, err) : RS_OK;
}

static rs_status push_range(rs_trace_range **ranges, size_t *count, rs_trace_range range, rs_error *err) {
    rs_trace_range *grown = rs_array_grow(*ranges, *count, sizeof *grown);
    if (!grown) return rs_fail_memory(err);
    *ranges = grown;
    grown[(*count)++] = range;
    return RS_OK;
}

static rs_status add_range(rs_process_trace *process, const line *l, rs_range_kind kind, rs_error *err) {
    rs_trace_range range = {kind, l->name, l->start_ns, l->end_ns, .n_steps = l->fields[3] ? l->fields[3] : 1};
    return push_range(&process->ranges, &process->n_ranges, range, err);
}

static rs_status add_event(rs_recording *recording, const line *l, rs_error *err) {
    char first[24], second[24];
    snprintf(first, sizeof first, "%" PRIx64, l->fields[0]);
    if (l->kind == RS_LINE_EVENT) return rs_json_put(&recording->events, first, json_integer(l->start_ns), err);
    snprintf(second, sizeof second, "%" PRIx64, l->fields[1]);
    rs_trace_range span = {.start_ns = json_integer_value(json_object_get(recording->events, first)),
                           .end_ns = json_integer_value(json_object_get(recording->events, second))};
    return span.start_ns && span.end_ns ? push_range(&recording->timed, &recording->n_timed, span, err) : RS_OK;
}

static rs_status take_line(rs_recording *recording, const line *l, rs_error *err) {
    rs_process_trace *process = recording->process;
    if (l->end_ns > process->last_seen_ns) process->last_seen_ns = l->end_ns;
    switch (l->kind) {
    case RS_LINE_KERNEL: return add_op(process, l, RS_OP_KERNEL, err);
    case RS_LINE_COPY: return add_op(process, l, RS_OP_COPY, err);
    case RS_LINE_MEMSET: return add_op(process, l, RS_OP_MEMSET, err);
    case RS_LINE_LAUNCH:
    case RS_LINE_ENQUEUE:
    case RS_LINE_WAIT: return add_call(recording, l, err);
    case RS_LINE_EVENT:
    case RS_LINE_ELAPSED: return add_event(recording, l, err);
    case RS_LINE_MARK: return add_range(process, l, RS_RANGE_MARK, err);
    case RS_LINE_RANGE: return add_range(process, l, RS_RANGE_NVTX, err);
    case RS_LINE_DOMAIN_RANGE: return add_range(process, l, RS_RANGE_LIBRARY, err);
    case RS_LINE_FILE: recording->lost_beginning |= l->fields[0] > recording->n_files; break;
    case RS_LINE_CUDA: process->uses_cuda = true; break;
    case RS_LINE_FLUSHED: recording->flushed_ns = l->start_ns; break;
    case RS_LINE_EXIT: recording->exited = true; break;
    default: break;
    }
    return RS_OK;
}

/* Each kind's number of fields, whether the first is a name, and which is a time; -1 for none. */
static const struct layout {
    rs_line_kind kind;
    size_t n_fields;
    bool named;
    int time;
} layouts[] = {
    {RS_LINE_KERNEL, 15, true, 4},      {RS_LINE_LAUNCH, 4, true, 2},    {RS_LINE_ENQUEUE, 4, true, 2},
    {RS_LINE_WAIT, 4, true, 2},         {RS_LINE_COPY, 7, true, 4},      {RS_LINE_MEMSET, 7, true, 4},
    {RS_LINE_EVENT, 2, false, 1},       {RS_LINE_ELAPSED, 2, false, -1}, {RS_LINE_RANGE, 3, true, 1},
    {RS_LINE_DOMAIN_RANGE, 3, true, 1}, {RS_LINE_MARK, 4, true, 1},      {RS_LINE_FLUSHED, 1, false, 0},
    {RS_LINE_FILE, 1, false, -1},       {RS_LINE_CUDA, 0, false, -1},    {RS_LINE_EXIT, 0, false, -1},
};

static bool parse_line(line *l, const rs_recording *recording, char *text) {
    *l = (line){.kind = (unsigned char)*text};
    const struct layout *layout = layouts;
    while (layout->kind != l->kind)
        if (++layout == layouts + RS_COUNT(layouts)) return false;
    for (text++; *text == ' ' && l->n_fields < MAX_FIELDS;) l->fields[l->n_fields++] = strtoull(text + 1, &text, 10);
    if (*text || l->n_fields != layout->n_fields) return false;
    if (layout->named && l->fields[0] >= json_array_size(recording->file_names)) return false;
    if (layout->named) l->name = json_integer_value(json_array_get(recording->file_names, l->fields[0]));
    if (layout->time < 0) return true;
    uint64_t start = l->fields[layout->time], duration = l->fields[layout->time + 1];
    if (start > max_time || duration > max_duration) return false;
    l->start_ns = (int64_t)start;
    l->end_ns = (int64_t)(start + duration);
    return true;
}

rs_status rs_recording_read(rs_recording *recording, char *text, rs_error *err) {
    json_array_clear(recording->file_names);
    size_t number = 1;
    for (char *end; (end = strchr(text, '\n')); text = end + 1, number++) {
        *end = '\0';
        line l;
        if (text[0] == RS_LINE_NAME && text[1] == ' ')
            RS_TRY(add_name(recording, text + 2, err));
        else if (text[0] == RS_LINE_PROBLEM && text[1] == ' ')
            RS_TRY(rs_string_set(&recording->process->problem, text + 2, err));
        else if (parse_line(&l, recording, text))
            RS_TRY(take_line(recording, &l, err));
        else
            return rs_fail(err, RS_INVALID,
                           "line %zu of a trace is damaged, or was written by the tracer of another relspeed", number);
    }
    recording->n_files++;
    return RS_OK;
}

void rs_recording_free(rs_recording *recording) {
    free(recording->calls);
    free(recording->timed);
    json_decref(recording->names);
    json_decref(recording->file_names);
    json_decref(recording->events);
}
