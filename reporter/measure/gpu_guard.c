#include "reporter/measure/gpu_guard.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/progress.h"

static const double LOOK_EVERY_S = 0.25;
/* A clock that falls below this share of what the same side had before is a disturbance. */
static const double STEADY_CLOCK = 0.75;
/* All of the machine's GPUs are watched through this many runs of each side. Later, only those that were used. */
enum { SEARCHED_RUNS = 2 };

#define EACH_GPU(g, guard) for (rs_guarded_gpu * (g) = (guard)->gpus; (g) < (guard)->gpus + (guard)->n_gpus; (g)++)

rs_status rs_gpu_guard_open(rs_gpu_guard *guard, const rs_runner_flags *flags, rs_error *err) {
    *guard = (rs_gpu_guard){.flags = flags, .detects = !strcmp(flags->gpus, "detect"), .wait_s = flags->gpu_wait_s};
    if (!strcmp(flags->gpus, "none")) return RS_OK;
    if (!guard->detects) RS_TRY(rs_gpu_lease_plan(&guard->lease, flags->gpus, err));
    rs_gpu all[RS_MAX_GPUS];
    size_t count = rs_gpu_list_all(all);
    guard->gpus = calloc(count + 1, sizeof *guard->gpus);
    if (!guard->gpus) return rs_fail_memory(err);
    for (; guard->n_gpus < count; guard->n_gpus++) guard->gpus[guard->n_gpus].gpu = all[guard->n_gpus];
    return RS_OK;
}

void rs_gpu_guard_close(rs_gpu_guard *guard) {
    rs_gpu_lease_release(&guard->lease);
    free(guard->gpus);
}

rs_status rs_gpu_guard_take(rs_gpu_guard *guard, rs_error *err) {
    return rs_gpu_lease_take(&guard->lease, &guard->wait_s, !guard->flags->keep_disturbed, err);
}

static bool is_leased(const rs_gpu_guard *guard, const rs_guarded_gpu *g) {
    return rs_gpu_named(guard->lease.gpus, guard->lease.n_wanted, g->gpu.uuid, strlen(g->gpu.uuid));
}

static bool is_searching(const rs_gpu_guard *guard) {
    return guard->detects && guard->runs[guard->role] <= SEARCHED_RUNS;
}

rs_status rs_gpu_guard_begin_run(rs_gpu_guard *guard, rs_role role, rs_error *err) {
    RS_TRY(rs_gpu_guard_take(guard, err));
    guard->role = role;
    guard->runs[role]++;
    guard->n_searched_runs += is_searching(guard);
    guard->next_look_s = 0;
    EACH_GPU(g, guard) {
        g->watched = is_searching(guard) || is_leased(guard, g);
        if (g->watched) rs_gpu_watch_begin(&g->watch, &g->gpu);
    }
    return RS_OK;
}

void rs_gpu_guard_tick(rs_gpu_guard *guard) {
    if (rs_now_s() < guard->next_look_s) return;
    EACH_GPU(g, guard) {
        if (g->watched) rs_gpu_watch_look(&g->watch);
    }
    guard->next_look_s = rs_now_s() + LOOK_EVERY_S;
}

/* Process ids settle it where they are ours. Else the runner must have had CUDA open while something came and went on
 * the GPU. One that works through a daemon, such as Docker's, shows only by a visitor in every run. */
static bool was_used(const rs_gpu_guard *guard, const rs_guarded_gpu *g) {
    const rs_gpu_watch *watch = &g->watch;
    if (watch->has_our_id) return true;
    EACH_GPU(other, guard) {
        if (other->watched && other->watch.has_our_id) return false;
    }
    if (watch->n_cuda_pids) return watch->visitors_left || watch->memory_returned;
    return g->visited_runs >= 2 && g->visited_runs == guard->n_searched_runs;
}

rs_status rs_gpu_guard_end_run(bool *again, rs_gpu_guard *guard, rs_error *err) {
    bool extended = false, was_busy = false;
    EACH_GPU(g, guard) {
        if (!g->watched) continue;
        bool leased = is_leased(guard, g);
        bool concerns_us = leased || g->watch.most_visitors || g->watch.n_cuda_pids;
        rs_gpu_watch_end(&g->watch, concerns_us && !guard->flags->keep_disturbed);
        g->visited_runs += g->watch.visitors_left;
        if (leased || !was_used(guard, g)) continue;
        if (guard->flags->verbose) rs_note("the %s uses GPU %d", rs_role_name(guard->role), g->gpu.index);
        rs_gpu_lease_extend(&guard->lease, &g->gpu);
        extended = true;
        was_busy |= g->watch.strangers > 0 && !guard->flags->keep_disturbed;
    }
    double wait_s = guard->wait_s;
    if (extended) RS_TRY(rs_gpu_guard_take(guard, err));
    *again = was_busy || guard->wait_s < wait_s;
    return RS_OK;
}

/* The most that this side's clock had at its lowest in its last runs, if the whole of this run stayed far below that;
 * else 0. A clock that is always low is the machine's own, and one that stays low soon counts so. */
static int clock_before_fall(rs_guarded_gpu *g, rs_role role) {
    int *earlier = g->lowest_mhz[role], before = earlier[0] > earlier[1] ? earlier[0] : earlier[1];
    if (g->watch.busy_looks < 2) return 0;
    earlier[1] = earlier[0];
    earlier[0] = g->watch.lowest_mhz;
    return g->watch.highest_mhz < STEADY_CLOCK * before ? before : 0;
}

/* The `health` of the GPU that fared worst; NULL without GPUs. */
static json_t *watched_health(rs_gpu_guard *guard) {
    json_t *worst = NULL;
    EACH_GPU(g, guard) {
        if (!is_leased(guard, g)) continue;
        int before_mhz = clock_before_fall(g, guard->role);
        bool throttled = rs_gpu_watch_throttle(&g->watch);
        if (worst && !before_mhz && !throttled && !g->watch.strangers) continue;
        json_decref(worst);
        worst = rs_gpu_watch_health(&g->watch);
        if (before_mhz && !throttled)
            json_object_set_new(worst, "throttled", json_sprintf("its clock fell from %d MHz", before_mhz));
    }
    return worst;
}

/* A runner counts every other process, but the watch knows better of those that were there before it. */
static void discount_residents(json_t *health, const rs_gpu_guard *guard) {
    double others = rs_json_get_number(health, "other_processes");
    EACH_GPU(g, guard) {
        if (is_leased(guard, g) && !g->watch.strangers) others -= (double)g->watch.before.n_processes;
    }
    if (others <= 0) json_object_del(health, "other_processes");
}

/* Leaves `out` alone if `health` gives no cause. */
static void judge_health(rs_disturbance *out, const json_t *health) {
    char gpu[32] = "the GPU", clocks[64] = "";
    double index = rs_json_get_number(health, "gpu"), others = rs_json_get_number(health, "other_processes");
    double mhz = rs_json_get_number(health, "sm_mhz"), nominal_mhz = rs_json_get_number(health, "nominal_sm_mhz");
    const char *throttle = rs_json_get_string(health, "throttled");
    if (index >= 0) snprintf(gpu, sizeof gpu, "GPU %.0f", index);
    if (mhz > 0 && nominal_mhz > 0) snprintf(clocks, sizeof clocks, ", %.0f of %.0f MHz", mhz, nominal_mhz);
    if (others > 0)
        snprintf(out->text, sizeof out->text, "%s is busy: %.0f other %s ran on it", gpu, others,
                 others > 1 ? "processes" : "process");
    else if (throttle && *throttle)
        snprintf(out->text, sizeof out->text, "%s was throttled (%.100s%s)", gpu, throttle, clocks);
}

rs_disturbance rs_gpu_guard_judge_run(rs_gpu_guard *guard, rs_result *result) {
    rs_disturbance disturbance = {0};
    json_t *watched = watched_health(guard);
    for (rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        discount_residents(c->health, guard);
        judge_health(&disturbance, c->health);
        if (!c->health) c->health = json_incref(watched);
    }
    judge_health(&disturbance, watched);
    json_decref(watched);
    return guard->flags->keep_disturbed ? (rs_disturbance){0} : disturbance;
}
