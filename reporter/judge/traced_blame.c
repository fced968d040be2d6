/* Tracing slows the host, so the traces are trusted only for the GPU's work. How much longer the GPU stood idle is the
 * loss of the untraced runs, less the work that the traces show to be new. */
#include "reporter/judge/traced_blame.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/judge/changes.h"
#include "reporter/judge/measures.h"
#include "reporter/trace/parts.h"
#include "reporter/trace/profile.h"

enum { MAX_CULPRITS = 5, MAX_OFFSETS = 2 };

/* The share of the loss from which something is named, and the most that one launch is taken to cost the host. */
static const double least_share = 0.08, max_launch_ms = 0.05;

typedef struct {
    double ms, margin_ms;
} amount;

typedef struct {
    rs_culprit culprit;
    double weight_ms; /* its time, and the idle time that it causes */
} suspect;

typedef struct {
    rs_pool *pool;
    rs_traces traces;
    rs_changed_parts parts;
    double step_ms; /* of the older side */
    double loss_ms;
    double least_ms;    /* from which something is named */
    amount idle;        /* how much longer the GPU stood idle, as far as nothing is blamed for it yet */
    double ms_a_launch; /* what each further launch adds to that, if launches explain it */
    suspect *suspects;
    size_t n_suspects;
} inquiry;

static bool is_wait(const rs_culprit *c) { return strcmp(c->kind, RS_KIND_WAIT) == 0; }
static double more_launches(const rs_culprit *c) { return c->launches[1] - c->launches[0]; }
static bool is_launched_more(const rs_culprit *c) { return c->change != RS_CHANGE_SLOWER && more_launches(c) > 0; }

/* Returns why the side has no traces, if it was traced at all. */
static const char *gather_traces(inquiry *q, rs_blame *blame, const rs_side *side, int which, const char *name) {
    const char *problem = NULL;
    for (const rs_result *profile = side->profiles; profile && profile < side->profiles + side->n_profiles; profile++) {
        const rs_case *c = rs_profile_is_traced(profile) ? rs_result_find(profile, name) : NULL;
        if (c && c->error) problem = c->error;
        if (!c || c->error || q->traces.n_runs[which] == RS_MAX_TRACES) continue;
        q->traces.runs[which][q->traces.n_runs[which]++] = c;
        if (!blame->timelines[which]) blame->timelines[which] = rs_profile_timeline(profile, name);
    }
    return q->traces.n_runs[which] < 2 ? problem : NULL;
}

static double metric_of(const inquiry *q, int side, const char *name) {
    double sum = 0;
    for (size_t i = 0; i < q->traces.n_runs[side]; i++)
        sum += rs_json_get_number(q->traces.runs[side][i]->metrics, name);
    return sum / (double)q->traces.n_runs[side];
}

static amount find_more_work(const inquiry *q) {
    rs_changed_part all = {0};
    for (int side = 0; side < 2; side++)
        for (size_t run = 0; run < q->traces.n_runs[side]; run++)
            all.ms[side][run] = rs_case_value(q->traces.runs[side][run]) * q->traces.scale;
    rs_estimate more = rs_change_estimate(&all, &q->traces);
    return (amount){more.mean, rs_change_margin(more)};
}

static void add_suspect(inquiry *q, rs_culprit culprit, double weight_ms) {
    culprit.share = rs_culprit_ms(&culprit) / q->loss_ms;
    q->suspects[q->n_suspects++] = (suspect){culprit, weight_ms};
}

/* The copy to the host that comes with each of the further waits, as in `.item()`. */
static rs_culprit *find_companion(inquiry *q, const rs_culprit *wait) {
    for (size_t i = 0; i < q->parts.count; i++) {
        rs_culprit *copy = &q->parts.items[i].culprit;
        bool fetches = strcmp(copy->kind, RS_KIND_COPY) == 0 && rs_ends_with(copy->name, "to host");
        if (fetches && copy->n_parts && fabs(more_launches(copy) - more_launches(wait)) < 0.5) return copy;
    }
    return NULL;
}

/* A wait drains the GPU's queue, so it is blamed for the idle time, but for no more than the traces show after it. */
static void blame_wait(inquiry *q, rs_culprit wait) {
    double idle_ms = fmin(q->idle.ms, 1.5 * rs_culprit_ms(&wait));
    if (!(idle_ms >= q->least_ms && q->idle.ms > q->idle.margin_ms)) return;
    wait.margin_ms = idle_ms < q->idle.ms ? fmin(wait.margin_ms, idle_ms) : q->idle.margin_ms;
    wait.base_ms = 0;
    wait.head_ms = idle_ms;
    wait.metrics[0] = wait.metrics[1] = NULL;
    q->idle.ms -= idle_ms;
    rs_culprit *copy = find_companion(q, &wait);
    if (copy) {
        wait.companion = copy->name;
        wait.base_ms += copy->base_ms;
        wait.head_ms += copy->head_ms;
        copy->n_parts = 0;
    }
    add_suspect(q, wait, rs_culprit_ms(&wait));
}

/* Where further launches explain the idle time, it counts for their kernels, and is itself listed after them. The
 * GPU may also have stood idle for less, where the host had left room for some of the new work. */
static void blame_host(inquiry *q, double busy_ms) {
    bool matters = q->idle.ms >= q->least_ms || q->idle.ms <= -3 * q->least_ms;
    if (!matters || !(fabs(q->idle.ms) > q->idle.margin_ms)) return;
    double idle_before_ms = fmax(0, q->step_ms - busy_ms);
    rs_culprit host = {.name = "the host",
                       .full_name = "the host",
                       .kind = "host",
                       .change = RS_CHANGE_HOST,
                       .n_parts = 1,
                       .base_ms = idle_before_ms,
                       .head_ms = idle_before_ms + q->idle.ms,
                       .margin_ms = q->idle.margin_ms};
    for (const rs_changed_part *part = q->parts.items; part && part < q->parts.items + q->parts.count; part++)
        for (int side = 0; side < 2 && part->culprit.n_parts && !is_wait(&part->culprit); side++)
            host.launches[side] += part->culprit.launches[side];
    double launch_ms = fmin(max_launch_ms, 3 * q->step_ms / host.launches[0]), more = more_launches(&host);
    if (more >= 0.5 && q->idle.ms > 0 && q->idle.ms - q->idle.margin_ms <= more * launch_ms) {
        host.change = RS_CHANGE_LAUNCHING;
        q->ms_a_launch = q->idle.ms / more;
    }
    add_suspect(q, host, q->ms_a_launch ? 0 : q->idle.ms);
}

/* What is not named alone is added up, and named if it is much together. */
static void blame_work(inquiry *q) {
    rs_changed_part rest = {.culprit = {.name = "other kernels and copies",
                                        .full_name = "other kernels and copies",
                                        .kind = RS_KIND_KERNEL}};
    for (const rs_changed_part *part = q->parts.items; part && part < q->parts.items + q->parts.count; part++) {
        const rs_culprit *c = &part->culprit;
        if (!c->n_parts || is_wait(c)) continue;
        double ms = rs_culprit_ms(c), weight_ms = ms + (is_launched_more(c) ? q->ms_a_launch * more_launches(c) : 0);
        bool offsets = c->change == RS_CHANGE_GONE || c->change == RS_CHANGE_FEWER;
        if (fabs(ms) > c->margin_ms && (offsets ? -ms : weight_ms) >= q->least_ms)
            add_suspect(q, *c, weight_ms);
        else
            rs_change_absorb(&rest, part, &q->traces);
    }
    double ms = rs_culprit_ms(&rest.culprit);
    rest.culprit.change = RS_CHANGE_SPREAD;
    if (ms > rest.culprit.margin_ms && ms >= 2 * q->least_ms) add_suspect(q, rest.culprit, ms);
}

/* The heaviest first, and then what makes up for them, again the largest first. */
static int by_weight(const void *left, const void *right) {
    const suspect *a = left, *b = right;
    if ((a->weight_ms < 0) != (b->weight_ms < 0)) return a->weight_ms < 0 ? 1 : -1;
    double x = fabs(a->weight_ms), y = fabs(b->weight_ms);
    return x != y ? (x < y) - (x > y) : strcmp(a->culprit.name, b->culprit.name);
}

static void publish_culprits(inquiry *q, rs_blame *blame) {
    qsort(q->suspects, q->n_suspects, sizeof *q->suspects, by_weight);
    blame->culprits = rs_pool_array(q->pool, MAX_CULPRITS + MAX_OFFSETS, sizeof *blame->culprits);
    size_t n_offsets = 0;
    double named_ms = 0;
    for (const suspect *s = q->suspects; blame->culprits && s < q->suspects + q->n_suspects; s++) {
        bool fits =
            s->weight_ms < 0 ? blame->n_culprits && n_offsets++ < MAX_OFFSETS : blame->n_culprits < MAX_CULPRITS;
        if (!fits) continue;
        blame->culprits[blame->n_culprits++] = s->culprit;
        named_ms += rs_culprit_ms(&s->culprit);
    }
    blame->unexplained_ms = blame->loss_ms - named_ms;
}

static void publish_parts(const inquiry *q, rs_blame *blame) {
    blame->parts = rs_pool_array(q->pool, q->parts.count + 1, sizeof *blame->parts);
    for (size_t i = 0; blame->parts && i < q->parts.count; i++)
        if (!is_wait(&q->parts.items[i].culprit)) blame->parts[blame->n_parts++] = q->parts.items[i].culprit;
}

static void inquire(inquiry *q, rs_judged_case *judged, const rs_test *test) {
    rs_blame *blame = &judged->blame;
    bool of_gpu = judged->measure == RS_MEASURE_GPU;
    /* GPUs work side by side, so a step waits for one GPU's share. */
    q->traces.scale = of_gpu ? 1 : 1 / fmax(1, fmax(metric_of(q, 0, "gpus"), metric_of(q, 1, "gpus")));
    q->step_ms = test->other * rs_unit_factor(judged->unit, "ms");
    if (isnan(q->step_ms)) q->step_ms = metric_of(q, 0, "step_ms");
    double loss_ms = q->step_ms * (1 / test->value - 1);
    q->parts = rs_list_changes(q->pool, &q->traces);
    q->suspects = rs_pool_array(q->pool, q->parts.count + 2, sizeof *q->suspects);
    if (!q->suspects || !(loss_ms > 0)) return;
    q->loss_ms = blame->loss_ms = loss_ms;
    publish_parts(q, blame);
    rs_group_changes(&q->parts, q->pool, &q->traces);
    amount work = find_more_work(q);
    q->least_ms = least_share * fmax(loss_ms, work.ms);
    if (!of_gpu)
        q->idle = (amount){loss_ms - work.ms, hypot(work.margin_ms, loss_ms - q->step_ms * (1 / test->high - 1))};
    for (size_t i = 0; i < q->parts.count; i++)
        if (is_wait(&q->parts.items[i].culprit) && is_launched_more(&q->parts.items[i].culprit))
            blame_wait(q, q->parts.items[i].culprit);
    blame_host(q, rs_case_value(q->traces.runs[0][0]) * q->traces.scale);
    blame_work(q);
    publish_culprits(q, blame);
}

void rs_find_traced_blame(rs_judgement *judgement, rs_judged_case *judged, const rs_test *test) {
    if (!(test->value < test->limit)) return;
    rs_blame *blame = &judged->blame;
    const rs_side *sides = judgement->comparison->sides;
    inquiry q = {.pool = judgement->pool};
    const char *head_problem = gather_traces(&q, blame, &sides[RS_HEAD], 1, judged->name);
    const char *problem = gather_traces(&q, blame, &sides[blame->side], 0, judged->example[blame->side]->name);
    if (head_problem || problem) {
        const char *side = rs_role_name(head_problem ? RS_HEAD : blame->side);
        blame->problem = rs_pool_format(q.pool, "on the %s, %s", side, head_problem ? head_problem : problem);
    } else if (q.traces.n_runs[0] && q.traces.n_runs[1]) {
        blame->problem = rs_unlike_steps(q.traces.runs[0][0], q.traces.runs[1][0]);
        blame->traced = !blame->problem;
    }
    if (blame->traced) inquire(&q, judged, test);
}
