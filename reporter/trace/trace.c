#include "reporter/trace/trace.h"

#include <stdlib.h>

#include "base/array.h"
#include "reporter/trace/recording.h"

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int by_call(const void *a, const void *b) {
    return compare(((const rs_trace_call *)a)->call, ((const rs_trace_call *)b)->call);
}

static int by_launch(const void *left, const void *right) {
    const rs_trace_op *a = left, *b = right;
    if (a->launch_ns != b->launch_ns) return compare(a->launch_ns, b->launch_ns);
    return a->call != b->call ? compare(a->call, b->call) : compare(a->start_ns, b->start_ns);
}

static int by_start(const void *left, const void *right) {
    return compare(((const rs_trace_range *)left)->start_ns, ((const rs_trace_range *)right)->start_ns);
}

static int by_device(const void *left, const void *right) {
    const rs_trace_op *a = *(rs_trace_op *const *)left, *b = *(rs_trace_op *const *)right;
    return a->device != b->device ? compare(a->device, b->device) : compare(a->start_ns, b->start_ns);
}

static int by_stream(const void *left, const void *right) {
    const rs_trace_op *a = *(rs_trace_op *const *)left, *b = *(rs_trace_op *const *)right;
    return a->stream != b->stream ? compare(a->stream, b->stream) : by_device(left, right);
}

static void sort(void *items, size_t count, size_t size, int (*order)(const void *, const void *)) {
    if (count) qsort(items, count, size, order);
}

/* The call with this number, or the last before it if the tracer does not know that kind of call. */
static rs_trace_call *find_call(const rs_recording *recording, uint32_t call) {
    size_t low = 0, high = recording->n_calls;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (recording->calls[middle].call <= call)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &recording->calls[low - 1] : NULL;
}

/* Gives each op the time of its launch, and drops those that never finished or whose launch is no longer there. */
static void tie_to_launches(rs_process_trace *process, rs_recording *recording) {
    sort(recording->calls, recording->n_calls, sizeof *recording->calls, by_call);
    size_t kept = 0;
    for (size_t i = 0; i < process->n_ops; i++) {
        rs_trace_op op = process->ops[i];
        rs_trace_call *call = find_call(recording, op.call);
        if (!call) continue;
        call->has_work |= call->call == op.call;
        op.launch_ns = call->start_ns;
        if (op.start_ns)
            process->ops[kept++] = op;
        else if (op.launch_ns < process->until_ns)
            process->until_ns = op.launch_ns;
    }
    process->n_ops = kept;
    sort(process->ops, process->n_ops, sizeof *process->ops, by_launch);
}

/* An empty graph has no work either, so only a process that was cut short is held to every launch. */
static rs_status find_gaps(rs_process_trace *process, const rs_recording *recording, rs_error *err) {
    process->cut_short = process->uses_cuda && !recording->exited;
    if (recording->lost_beginning) process->from_ns = recording->n_calls ? recording->calls[0].start_ns : 0;
    if (process->cut_short && recording->flushed_ns < process->until_ns) process->until_ns = recording->flushed_ns;
    bool last_is_lost = false;
    for (const rs_trace_call *call = recording->calls; call && call < recording->calls + recording->n_calls; call++) {
        if (!call->launches) continue;
        last_is_lost = !call->has_work;
        if (last_is_lost && process->cut_short && call->start_ns < process->until_ns)
            process->until_ns = call->start_ns;
    }
    if (!last_is_lost || process->cut_short || process->problem) return RS_OK;
    return rs_string_set(&process->problem, "another profiler in the runner took CUPTI's records", err);
}

static void flag_timed_ops(rs_process_trace *process, rs_recording *recording) {
    sort(recording->timed, recording->n_timed, sizeof *recording->timed, by_start);
    size_t i = 0;
    for (const rs_trace_range *span = recording->timed; span && span < recording->timed + recording->n_timed; span++)
        for (; i < process->n_ops && process->ops[i].launch_ns < span->end_ns; i++)
            process->ops[i].timed = process->ops[i].launch_ns >= span->start_ns;
}

/* Time that several ops share goes to the one that began first. */
static void share_overlaps(rs_trace_op **ops, size_t count, bool within_streams) {
    sort(ops, count, sizeof(rs_trace_op *), within_streams ? by_stream : by_device);
    int64_t reached_ns = 0;
    for (size_t i = 0; i < count; i++) {
        rs_trace_op *op = ops[i];
        bool goes_on = i && op->device == ops[i - 1]->device && (!within_streams || op->stream == ops[i - 1]->stream);
        if (!goes_on || op->start_ns > reached_ns) reached_ns = op->start_ns;
        int64_t beyond_ns = op->end_ns > reached_ns ? op->end_ns - reached_ns : 0;
        *(within_streams ? &op->own_ns : &op->busy_ns) = beyond_ns;
        reached_ns += beyond_ns;
    }
}

static rs_status count_overlaps_once(rs_process_trace *process, rs_error *err) {
    rs_trace_op **work = calloc(process->n_ops + 1, sizeof(rs_trace_op *));
    if (!work) return rs_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < process->n_ops; i++)
        if (process->ops[i].kind != RS_OP_WAIT) work[count++] = &process->ops[i];
    share_overlaps(work, count, false);
    share_overlaps(work, count, true);
    free(work);
    return RS_OK;
}

rs_status rs_trace_add_process(rs_trace *trace, char *older, char *newer, rs_error *err) {
    rs_process_trace *processes = rs_array_grow(trace->processes, trace->n_processes, sizeof *processes);
    if (!processes) return rs_fail_memory(err);
    trace->processes = processes;
    rs_process_trace *process = &processes[trace->n_processes++];
    *process = (rs_process_trace){.until_ns = INT64_MAX};
    rs_recording recording = {.process = process};
    rs_status status;
    if (older) RS_CHECK(rs_recording_read(&recording, older, err));
    RS_CHECK(rs_recording_read(&recording, newer, err));
    tie_to_launches(process, &recording);
    flag_timed_ops(process, &recording);
    sort(process->ranges, process->n_ranges, sizeof *process->ranges, by_start);
    RS_CHECK(find_gaps(process, &recording, err));
    RS_CHECK(count_overlaps_once(process, err));
done:
    rs_recording_free(&recording);
    return status;
}

void rs_trace_free(rs_trace *trace) {
    for (rs_process_trace *process = trace->processes; process && process < trace->processes + trace->n_processes;
         process++) {
        for (size_t i = 0; i < process->n_names; i++) free(process->names[i]);
        free(process->names);
        free(process->ops);
        free(process->ranges);
        free(process->problem);
    }
    free(trace->processes);
    *trace = (rs_trace){0};
}

bool rs_trace_uses_cuda(const rs_trace *trace) {
    for (size_t i = 0; i < trace->n_processes; i++)
        if (trace->processes[i].uses_cuda) return true;
    return false;
}

size_t rs_trace_op_at(const rs_process_trace *process, int64_t time_ns) {
    size_t low = 0, high = process->n_ops;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process->ops[middle].launch_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
