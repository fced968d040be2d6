#include "reporter/trace/profile.h"

#include <math.h>
#include <string.h>

#include "reporter/trace/choose.h"
#include "reporter/trace/parts.h"
#include "reporter/trace/timeline.h"

/* A live tracer writes several times a second, so a process that has been silent for longer has ended. */
static const int64_t longest_silence_ns = 2000000000;

static const char cut_short[] = "a process of the runner was killed or skipped its exit handlers, or $TMPDIR is full, "
                                "so its trace is not whole";

typedef struct {
    const rs_trace *trace;
    const rs_result *reported;
    rs_pool *pool;
    rs_loops loops; /* of the whole trace, once they were needed */
    bool has_loops;
} analysis;

bool rs_trace_names_case(const rs_trace *trace, const char *name) {
    for (const rs_process_trace *p = trace->processes; p && p < trace->processes + trace->n_processes; p++)
        for (size_t i = 0; i < p->n_names; i++)
            if (strcmp(p->names[i], name) == 0)
                for (size_t r = 0; r < p->n_ranges; r++)
                    if (p->ranges[r].name == i && p->ranges[r].start_ns >= p->from_ns) return true;
    return false;
}

/* Those of the first process that has any. */
static rs_steps find_named(const analysis *a, const char *name, bool marks) {
    rs_steps steps = {0};
    for (size_t i = 0; i < a->trace->n_processes && !steps.count; i++)
        steps = rs_steps_named(a->pool, &a->trace->processes[i], name, marks);
    return steps;
}

static void find_loops(rs_loops *loops, const analysis *a, rs_span within) {
    for (size_t i = 0; i < a->trace->n_processes; i++) rs_find_loops(loops, a->pool, &a->trace->processes[i], within);
}

/* An NVTX range with the case's name may be one step, or hold the whole benchmark. */
static rs_steps steps_in_ranges(const analysis *a, const rs_steps *ranges, const rs_case *reported) {
    rs_loops loops = {0};
    find_loops(&loops, a, (rs_span){ranges->spans[0].start_ns, ranges->spans[ranges->count - 1].end_ns, 1});
    return rs_choose_steps(a->pool, &loops, reported);
}

static rs_steps find_unmarked(analysis *a, const rs_case *reported) {
    rs_steps ranges = find_named(a, reported->name, false);
    if (ranges.count) return steps_in_ranges(a, &ranges, reported);
    if (!a->has_loops) find_loops(&a->loops, a, (rs_span){0, INT64_MAX, 1});
    a->has_loops = true;
    if (a->reported->n_cases == 1) return rs_choose_steps(a->pool, &a->loops, reported);
    return rs_choose_steps_among(a->pool, &a->loops, reported, a->reported);
}

const char *rs_trace_problem(const rs_trace *trace) {
    for (size_t i = 0; i < trace->n_processes; i++)
        if (trace->processes[i].problem) return trace->processes[i].problem;
    if (rs_trace_uses_cuda(trace)) return NULL;
    return "no process of the runner used CUDA, or none had relspeed's environment, as happens in a container";
}

/* What a process lost may have been the timing loop, so loops count only in a process that ended well. */
static bool lacks_work(const rs_trace *trace, const rs_steps *steps, bool marked) {
    for (const rs_process_trace *p = trace->processes; p && p < trace->processes + trace->n_processes; p++) {
        if (!p->cut_short) continue;
        if (!steps->count || (p == steps->process && !marked)) return true;
        bool was_gone = p->last_seen_ns + longest_silence_ns < steps->spans[0].start_ns;
        if (!was_gone && p->until_ns < steps->spans[steps->count - 1].end_ns) return true;
    }
    return false;
}

/* The same steps in each other process, or its own marks. Those of a long run reach back as far as all traces do. */
static size_t add_other_processes(rs_steps *all, const analysis *a, const char *marked_name) {
    size_t count = 1;
    for (const rs_process_trace *p = a->trace->processes; p && p < a->trace->processes + a->trace->n_processes; p++) {
        if (p == all->process) continue;
        rs_steps steps = marked_name ? rs_steps_named(a->pool, p, marked_name, true) : (rs_steps){0};
        if (!steps.count) steps = (rs_steps){p, all->spans, all->count, false};
        while (steps.count && steps.spans[0].start_ns < p->from_ns) rs_steps_keep_last(&steps, steps.count - 1);
        rs_steps_keep_last(&steps, RS_MAX_STEPS);
        if (steps.count) all[count++] = steps;
    }
    return count;
}

static rs_status add_timeline(rs_result *profile, const analysis *a, const char *name, const rs_steps *all,
                              size_t count, rs_error *err) {
    while (count > 1 && !all->process->n_ops) { /* a client marks the steps, and its server runs them */
        all++;
        count--;
    }
    json_t *timeline, *timelines = json_object_get(profile->extra, "timelines");
    rs_status status = rs_timeline_write(&timeline, a->pool, all, err);
    if (status == RS_OK) return rs_json_put(&timelines, name, timeline, err);
    json_decref(timeline);
    return status;
}

static rs_status add_case(rs_case **out, rs_result *profile, const char *name, rs_error *err) {
    if (!profile->extra && !(profile->extra = json_pack("{s:b, s:{}}", "traced", true, "timelines")))
        return rs_fail_memory(err);
    return rs_result_add_case(out, profile, name, "ms", err);
}

static rs_status add_problem(rs_result *profile, const char *name, const char *problem, rs_error *err) {
    rs_case *c;
    RS_TRY(add_case(&c, profile, name, err));
    return rs_string_set(&c->error, problem, err);
}

static rs_status add_steps(rs_result *profile, const analysis *a, const rs_case *reported, rs_steps steps, bool marked,
                           rs_error *err) {
    rs_steps *all = rs_pool_array(a->pool, a->trace->n_processes, sizeof *all);
    if (!all) return rs_fail_memory(err);
    rs_steps_keep_last(&steps, RS_MAX_STEPS);
    all[0] = steps;
    size_t count = add_other_processes(all, a, marked ? reported->name : NULL);
    rs_case *c;
    RS_TRY(add_case(&c, profile, reported->name, err));
    RS_TRY(rs_trace_parts(c, a->pool, all, count, err));
    if (!c->n_samples) return rs_string_set(&c->error, "its steps gave the GPU no work", err);
    if (!marked && isnan(rs_unit_factor(reported->unit, "ms")) && reported->better != RS_BETTER_LOWER) {
        double work = rs_case_value(reported) * rs_json_get_number(c->metrics, "step_ms");
        RS_TRY(rs_json_put(&c->metrics, "step_work", rs_json_number(work), err));
    }
    return add_timeline(profile, a, c->name, all, count, err);
}

static rs_status profile_case(rs_result *profile, analysis *a, const char *name, rs_error *err) {
    const rs_case *reported = rs_result_find(a->reported, name);
    const char *problem = rs_trace_problem(a->trace);
    if (problem) return add_problem(profile, name, problem, err);
    if (!reported || !reported->n_samples) {
        const char *error = reported && reported->error ? reported->error : "it is missing from the result";
        return add_problem(profile, name, rs_pool_format(a->pool, "it failed in the traced run: %s", error), err);
    }
    rs_steps steps = find_named(a, name, true);
    bool marked = steps.count > 0;
    if (!marked) steps = find_unmarked(a, reported);
    if (lacks_work(a->trace, &steps, marked)) return add_problem(profile, name, cut_short, err);
    if (steps.count) return add_steps(profile, a, reported, steps, marked, err);
    problem =
        a->reported->n_cases == 1
            ? "its steps cannot be told, as no launches repeat at the pace that it reports; mark them, or time more"
            : "its steps cannot be told from those of other cases; let the runner obey RELSPEED_CASES, or mark them";
    return add_problem(profile, name, problem, err);
}

rs_status rs_trace_profile(rs_result *profile, const rs_trace *trace, const rs_result *reported, rs_text_list names,
                           rs_error *err) {
    analysis a = {.trace = trace, .reported = reported, .pool = rs_pool_create()};
    rs_status status = a.pool ? RS_OK : rs_fail_memory(err);
    for (size_t i = 0; i < names.count && status == RS_OK; i++) status = profile_case(profile, &a, names.items[i], err);
    if (status == RS_OK && rs_pool_failed(a.pool)) status = rs_fail_memory(err);
    rs_pool_destroy(a.pool);
    return status;
}

rs_status rs_profile_give_up(rs_result *profile, rs_text_list names, const char *problem, rs_error *err) {
    for (size_t i = 0; i < names.count; i++)
        if (!rs_result_find(profile, names.items[i])) RS_TRY(add_problem(profile, names.items[i], problem, err));
    return RS_OK;
}

bool rs_profile_is_traced(const rs_result *profile) { return json_is_true(json_object_get(profile->extra, "traced")); }

const json_t *rs_profile_timeline(const rs_result *profile, const char *name) {
    return json_object_get(json_object_get(profile->extra, "timelines"), name);
}

void rs_profile_drop_timelines(rs_result *profile) { json_object_clear(json_object_get(profile->extra, "timelines")); }
