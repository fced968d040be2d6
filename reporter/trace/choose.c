#include "reporter/trace/choose.h"

#include <math.h>

#include "base/array.h"
#include "reporter/trace/repeats.h"

/* How far a loop's pace may lie from the reported time, and what a pair of CUDA events adds to a span. */
static const double tolerance = 1.25, event_overhead_ms = 0.015;

/* How a loop's turns relate to the reported time, from the best to the worst. */
typedef enum {
    KEEPS_TIME, /* a turn takes that long */
    PAUSES,     /* a turn's work takes no longer, and the host does something untimed between turns */
    JOINS,      /* several turns make a step */
    MISFITS,
} fit;

typedef struct {
    double median, low, high, mean; /* low and high leave out a tenth each; all are NAN without values */
} spread;

typedef struct {
    spread period_ms, span_ms;
    double busy_ms; /* of one GPU */
    bool partly_timed;
} pace;

typedef struct {
    double median_ms, mean_ms, slowest_ms; /* NAN if the case is no time */
} reported_time;

typedef struct {
    rs_steps steps;
    fit fit;
    double ms; /* what a step takes */
} candidate;

static reported_time time_of(const rs_case *c) {
    double to_ms = rs_unit_factor(c->unit, "ms"), sum = 0, slowest = 0;
    for (size_t i = 0; i < c->n_samples; i++) {
        sum += c->samples[i];
        slowest = fmax(slowest, c->samples[i]);
    }
    return (reported_time){rs_case_value(c) * to_ms, sum / (double)c->n_samples * to_ms, slowest * to_ms};
}

static spread spread_of(double *values, size_t count) {
    if (!count) return (spread){NAN, NAN, NAN, NAN};
    rs_sort(values, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i];
    return (spread){values[count / 2], values[count / 10], values[count - 1 - count / 10], sum / (double)count};
}

/* The first quarter of a loop is taken for its warm-up. */
static rs_steps warm(rs_steps steps) {
    rs_steps_keep_last(&steps, steps.count - steps.count / 4);
    rs_steps_keep_last(&steps, RS_MAX_STEPS);
    return steps;
}

static pace pace_of(rs_steps turns) {
    double periods[RS_MAX_STEPS], spans[RS_MAX_STEPS], busy[RS_MAX_STEPS];
    size_t n_periods = 0, n_partly_timed = 0;
    turns = warm(turns);
    for (size_t i = 0; i < turns.count; i++) {
        rs_span_work work = rs_steps_work(&turns, i);
        spans[i] = (double)(work.end_ns - work.start_ns) / 1e6;
        busy[i] = work.n_devices ? work.busy_ms / (double)work.n_devices : 0;
        n_partly_timed += work.n_timed && work.n_timed < work.n_ops;
        periods[n_periods] = rs_steps_period_ms(&turns, i);
        n_periods += !isnan(periods[n_periods]);
    }
    return (pace){spread_of(periods, n_periods), spread_of(spans, turns.count), spread_of(busy, turns.count).median,
                  n_partly_timed == turns.count};
}

static bool is_near(double a, double b) { return a <= b * tolerance && b <= a * tolerance; }

/* Triton's do_bench and nvbench clear the cache between two timings, which must not count. But a program may also time
 * just one phase of its step with events, and then its own time is that of the whole turn. */
static bool try_timed_part(candidate *c, const pace *whole, reported_time time) {
    rs_steps part = c->steps;
    part.timed_only = true;
    double span_ms = pace_of(part).span_ms.median, whole_off_ms = fabs(whole->period_ms.median - time.median_ms);
    if (span_ms > time.median_ms * tolerance) return false;
    if (whole_off_ms < 0.1 * time.median_ms && whole_off_ms < fabs(span_ms - time.median_ms)) return false;
    *c = (candidate){part, time.median_ms > span_ms * tolerance + event_overhead_ms ? PAUSES : KEEPS_TIME, span_ms};
    return true;
}

static rs_steps join_turns(rs_pool *pool, const rs_steps *turns, size_t n_each) {
    rs_steps steps = {.process = turns->process};
    for (size_t i = 0, first = 0; i < turns->count; i++) {
        if (i && turns->spans[i].start_ns != turns->spans[i - 1].end_ns) first = i;
        if (i + 1 - first < n_each) continue;
        rs_steps_add(&steps, pool, (rs_span){turns->spans[first].start_ns, turns->spans[i].end_ns, 1});
        first = i + 1;
    }
    return steps;
}

static candidate hold_against(rs_pool *pool, const rs_loop *loop, reported_time time) {
    pace p = pace_of(loop->turns);
    candidate c = {loop->turns, MISFITS, p.period_ms.median};
    if (!(p.busy_ms > 0) || (p.partly_timed && try_timed_part(&c, &p, time))) return c;
    double ms = time.median_ms;
    bool within = ms * tolerance >= p.period_ms.low && ms <= p.period_ms.high * tolerance;
    if (isnan(ms)) {
        c.fit = PAUSES;
    } else if (p.busy_ms > ms * tolerance) {
        c.fit = MISFITS;
    } else if (within || is_near(p.period_ms.mean, time.mean_ms)) {
        c.fit = KEEPS_TIME;
    } else if (ms < p.period_ms.median) {
        c.fit = p.span_ms.low <= ms * tolerance ? PAUSES : MISFITS;
    } else if (p.period_ms.median > 0 && ms / p.period_ms.median <= (double)loop->turns.count) {
        c.steps = join_turns(pool, &loop->turns, (size_t)lround(ms / p.period_ms.median));
        c.fit = c.steps.count >= RS_MIN_REPEATS ? JOINS : MISFITS;
    }
    if (loop->kind == RS_LOOP_RANGES && c.fit != KEEPS_TIME && !isnan(ms)) c.fit = MISFITS;
    return c;
}

static rs_span_work work_between(const rs_process_trace *process, int64_t start_ns, int64_t end_ns) {
    return rs_steps_work(&(rs_steps){process, &(rs_span){start_ns, end_ns, 1}, 1, false}, 0);
}

static rs_span_work work_in(const rs_steps *steps) {
    rs_span_work sum = {0};
    for (size_t i = 0; i < steps->count; i++) {
        rs_span_work work = work_between(steps->process, steps->spans[i].start_ns, steps->spans[i].end_ns);
        sum.n_ops += work.n_ops;
        sum.busy_ms += work.busy_ms;
    }
    return sum;
}

/* Loading and tuning have loops too, but most of the work follows those. Without a time to hold it against, a loop
 * must also leave next to nothing out, or it could be that over the layers of one step. */
static bool could_be_timing_loop(const candidate *c, const rs_loop *loop, rs_span_work own, reported_time time) {
    const rs_steps *steps = &c->steps;
    int64_t start_ns = steps->spans[0].start_ns, end_ns = steps->spans[steps->count - 1].end_ns;
    rs_span_work later = work_between(steps->process, end_ns, loop->within.end_ns);
    double allowed = c->fit == KEEPS_TIME ? 10 : 1;
    if ((double)later.n_ops > allowed * (double)own.n_ops || later.busy_ms > allowed * own.busy_ms) return false;
    return !isnan(time.median_ms) || own.busy_ms >= 0.9 * work_between(steps->process, start_ns, end_ns).busy_ms;
}

/* Lower is better. Joining turns is a guess, and comes after every loop that needs none. */
static int rank_of(const candidate *c, const rs_loop *loop, reported_time time) {
    int kind = isnan(time.median_ms) && loop->kind == RS_LOOP_RANGES ? RS_LOOP_KERNELS + 1 : (int)loop->kind;
    return c->fit == JOINS ? 100 + kind : 10 * kind + (int)c->fit;
}

/* Work that breaks the loop off now and then, such as logging, belongs to the steps if some sample was slow enough to
 * have held it. It is a step itself where it is as large as one, since it may then be a step with more in its middle.
 */
static rs_steps fill_gaps(rs_pool *pool, const rs_steps *steps, reported_time time) {
    rs_steps filled = {.process = steps->process};
    for (size_t i = 0; i < steps->count; i++) {
        rs_span step = steps->spans[i], gap = {step.end_ns, i + 1 < steps->count ? steps->spans[i + 1].start_ns : 0, 1};
        rs_span_work own = rs_steps_work(steps, i), extra = work_between(steps->process, gap.start_ns, gap.end_ns);
        bool alone = extra.n_ops >= own.n_ops;
        double ms = (double)(extra.end_ns - (alone ? extra.start_ns : own.start_ns)) / 1e6;
        bool was_timed = extra.n_ops && ms <= time.slowest_ms * tolerance && time.slowest_ms > time.median_ms;
        if (was_timed && !alone) step.end_ns = gap.end_ns;
        rs_steps_add(&filled, pool, step);
        if (was_timed && alone) rs_steps_add(&filled, pool, gap);
    }
    return filled;
}

rs_steps rs_choose_steps(rs_pool *pool, const rs_loops *loops, const rs_case *reported) {
    reported_time time = time_of(reported);
    candidate best = {.fit = MISFITS};
    int best_rank = 0;
    double best_busy_ms = 0;
    for (const rs_loop *loop = loops->items; loop && loop < loops->items + loops->count; loop++) {
        candidate c = hold_against(pool, loop, time);
        int rank = rank_of(&c, loop, time);
        if (c.fit == MISFITS || (best.fit != MISFITS && rank > best_rank)) continue;
        rs_span_work own = work_in(&c.steps);
        if (best.fit != MISFITS && rank == best_rank && own.busy_ms <= best_busy_ms) continue;
        if (!could_be_timing_loop(&c, loop, own, time)) continue;
        best = c;
        best_rank = rank;
        best_busy_ms = own.busy_ms;
    }
    rs_steps steps = warm(best.steps);
    return best.fit == JOINS || steps.timed_only ? steps : fill_gaps(pool, &steps, time);
}

static bool keeps_time(const candidate *c, reported_time time) {
    double overhead_ms = c->steps.timed_only ? event_overhead_ms : 0;
    return c->fit == KEEPS_TIME && c->ms <= time.median_ms * tolerance &&
           time.median_ms <= c->ms * tolerance + overhead_ms;
}

rs_steps rs_choose_steps_among(rs_pool *pool, const rs_loops *loops, const rs_case *reported, const rs_result *all) {
    reported_time time = time_of(reported);
    candidate found = {.fit = MISFITS};
    size_t n_found = 0;
    for (const rs_loop *loop = loops->items; loop < loops->items + loops->count && !isnan(time.median_ms); loop++) {
        if (loop->kind != RS_LOOP_EXACT) continue;
        candidate c = hold_against(pool, loop, time);
        if (!keeps_time(&c, time)) continue;
        found = c;
        n_found++;
    }
    for (const rs_case *other = all->cases; other < all->cases + all->n_cases && n_found == 1; other++)
        n_found += other != reported && keeps_time(&found, time_of(other));
    return n_found == 1 ? warm(found.steps) : (rs_steps){0};
}
