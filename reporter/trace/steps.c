#include "reporter/trace/steps.h"

#include <math.h>
#include <string.h>

void rs_steps_add(rs_steps *steps, rs_pool *pool, rs_span span) {
    rs_span *spans = rs_pool_grow(pool, steps->spans, steps->count, sizeof *spans);
    if (!spans) return;
    steps->spans = spans;
    spans[steps->count++] = span;
}

rs_span_ops rs_steps_ops(const rs_steps *steps, size_t index) {
    const rs_process_trace *process = steps->process;
    if (!process->n_ops) return (rs_span_ops){0};
    return (rs_span_ops){process->ops + rs_trace_op_at(process, steps->spans[index].start_ns),
                         process->ops + rs_trace_op_at(process, steps->spans[index].end_ns)};
}

rs_span_work rs_steps_work(const rs_steps *steps, size_t index) {
    rs_span_work work = {0};
    rs_span_ops ops = rs_steps_ops(steps, index);
    uint64_t devices = 0;
    for (const rs_trace_op *op = ops.first; op < ops.end; op++) {
        if (op->kind == RS_OP_WAIT || !rs_steps_count_op(steps, op)) continue;
        if (!work.n_ops++ || op->start_ns < work.start_ns) work.start_ns = op->start_ns;
        if (op->end_ns > work.end_ns) work.end_ns = op->end_ns;
        work.n_timed += op->timed;
        work.busy_ms += (double)op->busy_ns / 1e6;
        devices |= UINT64_C(1) << op->device % 64;
    }
    work.n_devices = (size_t)__builtin_popcountll(devices);
    return work;
}

double rs_steps_period_ms(const rs_steps *steps, size_t index) {
    if (index + 1 == steps->count || steps->spans[index].end_ns != steps->spans[index + 1].start_ns) return NAN;
    rs_span_work work = rs_steps_work(steps, index), next = rs_steps_work(steps, index + 1);
    return work.n_ops && next.n_ops ? (double)(next.start_ns - work.start_ns) / 1e6 : NAN;
}

void rs_steps_keep_last(rs_steps *steps, size_t count) {
    if (steps->count <= count) return;
    steps->spans += steps->count - count;
    steps->count = count;
}

rs_steps rs_steps_named(rs_pool *pool, const rs_process_trace *process, const char *name, bool marks) {
    rs_steps steps = {.process = process};
    size_t wanted = 0;
    while (wanted < process->n_names && strcmp(process->names[wanted], name) != 0) wanted++;
    for (size_t i = 0; i < process->n_ranges; i++) {
        const rs_trace_range *range = &process->ranges[i];
        bool whole = range->start_ns >= process->from_ns && (range->end_ns <= process->until_ns || process->cut_short);
        bool nested = steps.count && range->start_ns < steps.spans[steps.count - 1].end_ns;
        if (range->name == wanted && (range->kind == RS_RANGE_MARK) == marks && whole && !nested)
            rs_steps_add(&steps, pool, (rs_span){range->start_ns, range->end_ns, range->n_steps});
    }
    return steps;
}
