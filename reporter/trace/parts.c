#include "reporter/trace/parts.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "reporter/trace/names.h"

/* The metrics that are means over a kernel's launches. */
static const char *const launch_metrics[] = {"registers", "local_bytes", "shared_bytes", "grid_x", "grid_y",
                                             "grid_z",    "block_x",     "block_y",      "block_z"};

typedef struct {
    const char *name;
    rs_op_kind kind;
    double ms, launches, bytes; /* in a step */
    double sums[RS_COUNT(launch_metrics)];
} tally;

typedef struct {
    rs_pool *pool;
    json_t *index; /* a part's name to its position */
    tally *parts;
    size_t count;
} tallies;

const char *rs_part_name(rs_pool *pool, const rs_process_trace *process, const rs_trace_op *op) {
    const char *name = process->names[op->name];
    if (op->kind != RS_OP_WAIT) return rs_kernel_name(pool, name);
    return strstr(name, "Stream")  ? "stream synchronisation"
           : strstr(name, "Event") ? "event synchronisation"
                                   : "device synchronisation";
}

/* `known` caches the positions by the process's names, counted from 1. */
static tally *find_tally(tallies *t, size_t *known, const rs_process_trace *process, const rs_trace_op *op) {
    if (known[op->name]) return &t->parts[known[op->name] - 1];
    const char *name = rs_part_name(t->pool, process, op);
    if (!json_object_get(t->index, name)) {
        tally *parts = rs_pool_grow(t->pool, t->parts, t->count, sizeof *parts);
        if (!parts || json_object_set_new_nocheck(t->index, name, json_integer((json_int_t)t->count + 1))) return NULL;
        t->parts = parts;
        parts[t->count++] = (tally){.name = name, .kind = op->kind};
    }
    known[op->name] = (size_t)json_integer_value(json_object_get(t->index, name));
    return &t->parts[known[op->name] - 1];
}

static void count_launch(tally *part, const rs_trace_op *op, double weight) {
    const double figures[] = {op->registers, op->local_bytes, op->shared_bytes, op->grid[0], op->grid[1],
                              op->grid[2],   op->block[0],    op->block[1],     op->block[2]};
    part->launches += weight;
    part->ms += weight * (double)op->own_ns / 1e6;
    part->bytes += weight * (double)op->bytes;
    for (size_t i = 0; i < RS_COUNT(figures); i++) part->sums[i] += weight * figures[i];
}

static void count_idle(tallies *t, size_t wait, int64_t from_ns, int64_t until_ns, double weight) {
    if (wait && t->parts && until_ns > from_ns) t->parts[wait - 1].ms += weight * (double)(until_ns - from_ns) / 1e6;
}

static bool count_span(tallies *t, size_t *known, const rs_steps *steps, size_t index, double weight) {
    rs_span_ops ops = rs_steps_ops(steps, index);
    int64_t busy_until_ns = steps->spans[index].start_ns;
    size_t last_wait = 0;
    for (const rs_trace_op *op = ops.first; op < ops.end; op++) {
        if (!rs_steps_count_op(steps, op)) continue;
        tally *part = find_tally(t, known, steps->process, op);
        if (!part) return false;
        count_launch(part, op, weight);
        if (op->kind == RS_OP_WAIT) {
            last_wait = known[op->name];
            continue;
        }
        count_idle(t, last_wait, busy_until_ns, op->start_ns, weight);
        if (op->end_ns > busy_until_ns) busy_until_ns = op->end_ns;
    }
    count_idle(t, last_wait, busy_until_ns, steps->spans[index].end_ns, weight);
    return true;
}

/* Flags the spans that launch the same as most, but took far longer: something else had the GPU. Returns how many steps
 * the others hold. */
static double find_disturbed(bool *disturbed, const rs_steps *steps) {
    double busy[RS_MAX_STEPS], sorted[RS_MAX_STEPS], sizes[RS_MAX_STEPS], n_steps = 0;
    for (size_t i = 0; i < steps->count; i++) {
        rs_span_work work = rs_steps_work(steps, i);
        sorted[i] = busy[i] = work.busy_ms;
        sizes[i] = (double)work.n_ops;
    }
    rs_sort(sorted, steps->count);
    double lower = sorted[steps->count / 4], upper = sorted[steps->count * 3 / 4];
    double fence = upper + 3 * (upper - lower), usual_size = rs_median(sizes, steps->count);
    for (size_t i = 0; i < steps->count; i++) {
        disturbed[i] = busy[i] > fence && sizes[i] == usual_size;
        if (!disturbed[i]) n_steps += (double)steps->spans[i].n_steps;
    }
    return n_steps;
}

static bool count_process(tallies *t, const rs_steps *steps) {
    bool disturbed[RS_MAX_STEPS];
    size_t *known = rs_pool_array(t->pool, steps->process->n_names + 1, sizeof *known);
    double n_steps = find_disturbed(disturbed, steps);
    for (size_t i = 0; i < steps->count && known; i++)
        if (!disturbed[i] && !count_span(t, known, steps, i, 1 / n_steps)) return false;
    return known != NULL;
}

/* Thousandths keep the saved file short, and whole numbers whole. */
static rs_status put_metric(json_t **metrics, const char *name, double value, rs_error *err) {
    return rs_json_put(metrics, name, rs_json_number(round(value * 1000) / 1000), err);
}

static rs_status add_part(rs_case *out, const tally *t, rs_error *err) {
    static const char *const kinds[] = {RS_KIND_KERNEL, RS_KIND_COPY, RS_KIND_MEMSET, RS_KIND_WAIT};
    rs_part part = {.name = (char *)t->name, .kind = (char *)kinds[t->kind], .ms = round(t->ms * 1e7) / 1e7};
    rs_status status;
    RS_CHECK(put_metric(&part.metrics, "launches", t->launches, err));
    if (t->bytes) RS_CHECK(put_metric(&part.metrics, "bytes", t->bytes, err));
    for (size_t i = 0; i < RS_COUNT(launch_metrics) && t->kind == RS_OP_KERNEL; i++)
        RS_CHECK(put_metric(&part.metrics, launch_metrics[i], t->sums[i] / t->launches, err));
    RS_CHECK(rs_case_add_part(out, &part, err));
done:
    json_decref(part.metrics);
    return status;
}

/* Processes that work together are in step, so their spans are added from the last one backwards. */
static rs_status add_samples(rs_case *out, const rs_steps *processes, size_t n_processes, rs_error *err) {
    double busy[RS_MAX_STEPS] = {0}, lengths[RS_MAX_STEPS], n_gpus = 0;
    size_t count = processes->count;
    for (const rs_steps *steps = processes; steps < processes + n_processes; steps++)
        if (steps->count < count) count = steps->count;
    for (const rs_steps *steps = processes; steps < processes + n_processes; steps++) {
        double n_devices = 0;
        for (size_t i = 0; i < count; i++) {
            size_t index = steps->count - count + i;
            const rs_span *span = &steps->spans[index];
            rs_span_work work = rs_steps_work(steps, index);
            busy[i] += work.busy_ms / (double)span->n_steps;
            n_devices = fmax(n_devices, (double)work.n_devices);
            if (steps != processes) continue;
            double period_ms = rs_steps_period_ms(steps, index), own_ms = (double)(span->end_ns - span->start_ns) / 1e6;
            lengths[i] = (isnan(period_ms) ? own_ms : period_ms) / (double)span->n_steps;
        }
        n_gpus += n_devices;
    }
    /* A sample cannot be 0, so a step without work joins the next. */
    for (size_t i = 0, n_idle = 0; i < count; i++) {
        for (size_t k = 0; busy[i] > 0 && k <= n_idle; k++)
            RS_TRY(rs_case_add_sample(out, busy[i] / (double)(n_idle + 1), err));
        n_idle = busy[i] > 0 ? 0 : n_idle + 1;
    }
    RS_TRY(put_metric(&out->metrics, "gpus", n_gpus, err));
    return rs_json_put(&out->metrics, "step_ms", rs_json_number(rs_median(lengths, count)), err);
}

rs_status rs_trace_parts(rs_case *out, rs_pool *pool, const rs_steps *processes, size_t n_processes, rs_error *err) {
    tallies t = {.pool = pool, .index = json_object()};
    bool counted = t.index != NULL;
    for (size_t i = 0; i < n_processes && counted; i++) counted = count_process(&t, &processes[i]);
    json_decref(t.index);
    if (!counted) return rs_fail_memory(err);
    for (size_t i = 0; i < t.count; i++) RS_TRY(add_part(out, &t.parts[i], err));
    return add_samples(out, processes, n_processes, err);
}
