#include "reporter/trace/loops.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/random.h"
#include "reporter/trace/repeats.h"

enum { MAX_TURNS_FOR_PHASE = 16 };

/* A process's launches as a sequence of hashes. A graph is one launch. */
typedef struct {
    const rs_process_trace *process;
    uint64_t *hashes;
    const rs_trace_op **first_ops; /* of each launch, and one more for the end */
    size_t count;
    int64_t end_ns;
} sequence;

static uint64_t mix(uint64_t hash, uint64_t value) { return rs_random_bits(&(rs_random){hash * 31 + value}); }

static uint64_t hash_op(const rs_trace_op *op, rs_loop_kind kind) {
    uint64_t hash = mix(op->timed, op->name);
    if (kind != RS_LOOP_EXACT) return hash;
    for (int axis = 0; axis < 3; axis++) hash = mix(mix(hash, op->grid[axis]), op->block[axis]);
    return mix(hash, op->bytes);
}

/* Hashes are added, as a graph's nodes may run in any order. A wait counts with the launch before it. */
static sequence list_launches(rs_pool *pool, const rs_process_trace *process, rs_span within, rs_loop_kind kind) {
    size_t first = rs_trace_op_at(process, within.start_ns), end = rs_trace_op_at(process, within.end_ns);
    sequence s = {.process = process,
                  .hashes = rs_pool_array(pool, end - first + 1, sizeof *s.hashes),
                  .first_ops = rs_pool_array(pool, end - first + 1, sizeof(rs_trace_op *))};
    if (!s.hashes || !s.first_ops || first == end) return s;
    for (const rs_trace_op *op = process->ops + first; op < process->ops + end; op++) {
        if (kind == RS_LOOP_KERNELS && op->kind != RS_OP_KERNEL) continue;
        if (op->kind != RS_OP_WAIT && (!s.count || op->call != s.first_ops[s.count - 1]->call))
            s.first_ops[s.count++] = op;
        if (s.count) s.hashes[s.count - 1] += hash_op(op, kind);
    }
    s.first_ops[s.count] = process->ops + end;
    s.end_ns = process->ops[end - 1].end_ns + 1;
    if (end < process->n_ops && process->ops[end].launch_ns < s.end_ns) s.end_ns = process->ops[end].launch_ns;
    return s;
}

static int64_t launch_time(const sequence *s, size_t i) {
    return i < s->count ? s->first_ops[i]->launch_ns : s->end_ns;
}

/* How long the GPU stood still before a launch, if the host had waited for it; else 0. */
static int64_t pause_before(const sequence *s, size_t i) {
    int64_t last_end_ns = 0;
    bool waited = false;
    for (const rs_trace_op *op = s->first_ops[i - 1]; op < s->first_ops[i]; op++) {
        waited |= op->kind == RS_OP_WAIT;
        if (op->kind != RS_OP_WAIT && op->end_ns > last_end_ns) last_end_ns = op->end_ns;
    }
    return waited ? s->first_ops[i]->start_ns - last_end_ns : 0;
}

/* Where the first whole turn begins. A turn begins after the wait that leaves the GPU idle longest, going by its least
 * idle time so that a stall decides nothing. If the host never waits, a turn ends where the repeat does. */
static size_t first_turn(const sequence *s, const rs_repeat *repeat) {
    size_t best = repeat->end;
    int64_t longest_ns = 0;
    for (size_t back = 1; back <= repeat->period; back++) {
        int64_t least_ns = INT64_MAX;
        size_t at = repeat->end - back;
        for (int turn = 0; turn < MAX_TURNS_FOR_PHASE && at > repeat->first + repeat->period; turn++) {
            int64_t pause_ns = pause_before(s, at);
            if (pause_ns < least_ns) least_ns = pause_ns;
            at -= repeat->period;
        }
        if (least_ns <= longest_ns) continue;
        longest_ns = least_ns;
        best = repeat->end - back;
    }
    while (best >= repeat->first + repeat->period) best -= repeat->period;
    return best;
}

static void add_loop(rs_loops *loops, rs_pool *pool, rs_loop loop) {
    if (loop.turns.count < RS_MIN_REPEATS) return;
    rs_loop *items = rs_pool_grow(pool, loops->items, loops->count, sizeof *items);
    if (!items) return;
    loops->items = items;
    items[loops->count++] = loop;
}

/* Repeats of the same content are one loop, which a harness has run several times or broken off now and then. */
static void join_repeats(rs_loop *loop, rs_pool *pool, const sequence *s, const rs_repeat *repeats, size_t count) {
    rs_steps *turns = &loop->turns;
    for (const rs_repeat *repeat = repeats; repeat < repeats + count; repeat++) {
        for (size_t at = first_turn(s, repeat); at + repeat->period <= repeat->end; at += repeat->period) {
            rs_span turn = {launch_time(s, at), launch_time(s, at + repeat->period), 1};
            if (!turns->count || turn.start_ns >= turns->spans[turns->count - 1].end_ns)
                rs_steps_add(turns, pool, turn);
        }
    }
}

static void find_repeated_launches(rs_loops *loops, rs_pool *pool, const rs_process_trace *process, rs_span within,
                                   rs_loop_kind kind) {
    sequence s = list_launches(pool, process, within, kind);
    size_t n_repeats;
    const rs_repeat *repeats = rs_find_repeats(&n_repeats, pool, s.hashes, s.count);
    for (size_t first = 0, end = 0; first < n_repeats; first = end) {
        while (end < n_repeats && repeats[end].content == repeats[first].content) end++;
        rs_loop loop = {kind, {.process = process}, within};
        join_repeats(&loop, pool, &s, repeats + first, end - first);
        add_loop(loops, pool, loop);
    }
}

typedef struct {
    uint64_t name; /* a hash of it without its digits, so that "step 1" and "step 2" are one */
    int64_t start_ns;
} tick;

static int by_name(const void *left, const void *right) {
    const tick *a = left, *b = right;
    if (a->name != b->name) return a->name < b->name ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* A turn lasts until the next range begins, so that work between two ranges is not lost. */
static void find_repeated_ranges(rs_loops *loops, rs_pool *pool, const rs_process_trace *process, rs_span within) {
    tick *ticks = rs_pool_array(pool, process->n_ranges + 1, sizeof *ticks);
    if (!ticks) return;
    size_t count = 0;
    for (size_t i = 0; i < process->n_ranges; i++) {
        const rs_trace_range *range = &process->ranges[i];
        if (range->kind != RS_RANGE_NVTX || range->start_ns < within.start_ns || range->end_ns > within.end_ns)
            continue;
        ticks[count].start_ns = range->start_ns;
        for (const char *c = process->names[range->name]; *c; c++)
            if (!isdigit((unsigned char)*c)) ticks[count].name = mix(ticks[count].name, (unsigned char)*c);
        count++;
    }
    qsort(ticks, count, sizeof *ticks, by_name);
    for (size_t i = 0; i < count; i++) {
        rs_loop loop = {RS_LOOP_RANGES, {.process = process}, within};
        for (; i + 1 < count && ticks[i + 1].name == ticks[i].name; i++)
            rs_steps_add(&loop.turns, pool, (rs_span){ticks[i].start_ns, ticks[i + 1].start_ns, 1});
        add_loop(loops, pool, loop);
    }
}

void rs_find_loops(rs_loops *loops, rs_pool *pool, const rs_process_trace *process, rs_span within) {
    if (within.start_ns < process->from_ns) within.start_ns = process->from_ns;
    if (within.end_ns > process->until_ns) within.end_ns = process->until_ns;
    if (within.start_ns >= within.end_ns) return;
    find_repeated_ranges(loops, pool, process, within);
    find_repeated_launches(loops, pool, process, within, RS_LOOP_EXACT);
    find_repeated_launches(loops, pool, process, within, RS_LOOP_KERNELS);
}
