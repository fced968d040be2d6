#include "reporter/measure/gpu_watch.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/process_tree.h"
#include "reporter/measure/gpu_lease.h"

/* The driver lists a process for a moment after its end, and its load is a mean over as much as a second. */
static const double LINGER_S = 1, LOAD_LINGER_S = 2;
/* Less than any CUDA context takes. */
static const uint64_t CONTEXT_BYTES = 32 << 20;

void rs_gpu_watch_begin(rs_gpu_watch *watch, const rs_gpu *gpu) {
    *watch = (rs_gpu_watch){.gpu = gpu, .start_s = rs_now_s()};
    rs_gpu_read(&watch->before, gpu);
}

static size_t count_id(const int *pids, size_t count, int pid) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += pids[i] == pid;
    return found;
}

/* `now` without the residents. Some sandboxes give all processes the same id. */
static rs_gpu_status visitors_in(const rs_gpu_status *now, const rs_gpu_status *before) {
    rs_gpu_status visitors = {0};
    for (size_t i = 0; i < now->n_processes; i++)
        if (count_id(now->pids, i + 1, now->pids[i]) > count_id(before->pids, before->n_processes, now->pids[i]))
            visitors.pids[visitors.n_processes++] = now->pids[i];
    return visitors;
}

static void note_strangers(rs_gpu_watch *watch, size_t count) {
    if (count > watch->strangers) watch->strangers = count;
}

static void note_if_using_cuda(pid_t pid, void *context) {
    rs_gpu_watch *watch = context;
    if (watch->n_cuda_pids == RS_MAX_GPU_PROCESSES || count_id(watch->cuda_pids, watch->n_cuda_pids, pid)) return;
    if (rs_process_has_open(pid, "/dev/nvidia-uvm")) watch->cuda_pids[watch->n_cuda_pids++] = pid;
}

static void look_at_processes(rs_gpu_watch *watch, const rs_gpu_status *now) {
    rs_gpu_status visitors = visitors_in(now, &watch->before);
    for (size_t i = 0; i < visitors.n_processes; i++)
        watch->has_our_id |= visitors.pids[i] > 0 && rs_process_relation(visitors.pids[i]) == RS_PID_OURS;
    note_strangers(watch, rs_gpu_count_strangers(&visitors));

    /* Searching /proc is slow, so it waits for something that wants explaining. */
    uint64_t known_bytes = watch->most_memory_bytes ? watch->most_memory_bytes : watch->before.used_memory_bytes;
    bool grew = now->used_memory_bytes > known_bytes + CONTEXT_BYTES;
    bool unexplained = watch->n_cuda_pids ? visitors.n_processes > watch->n_cuda_pids
                                          : visitors.n_processes > watch->most_visitors || grew;
    if (unexplained && !watch->has_our_id) rs_each_descendant(note_if_using_cuda, watch);
    if (grew) watch->most_memory_bytes = now->used_memory_bytes;
    if (visitors.n_processes > watch->most_visitors) watch->most_visitors = visitors.n_processes;
}

/* Under MPS the runner is no visitor, and its work counts as that of the server, which is a resident. */
static void look_at_residents(rs_gpu_watch *watch, const rs_gpu_status *now) {
    if (watch->most_visitors == 0) return;
    size_t working = 0;
    for (size_t i = 0; i < watch->before.n_processes; i++) {
        int pid = watch->before.pids[i];
        working += count_id(now->pids, now->n_processes, pid) == 1 &&
                   rs_gpu_process_load(watch->gpu, pid, rs_now_s() - watch->start_s) > RS_IDLE_PROCESS_PERCENT;
    }
    note_strangers(watch, working);
}

static void look_at_clock(rs_gpu_watch *watch, const rs_gpu_status *now) {
    if (now->utilisation_percent > 0 || watch->busy_looks == 0) watch->busy = *now;
    if (now->utilisation_percent > 0) {
        if (watch->busy_looks++ == 0 || now->sm_mhz < watch->lowest_mhz) watch->lowest_mhz = now->sm_mhz;
        if (now->sm_mhz > watch->highest_mhz) watch->highest_mhz = now->sm_mhz;
    }
    if (!rs_gpu_throttle(now)) return;
    watch->throttled = *now;
    watch->throttled_looks++;
}

void rs_gpu_watch_look(rs_gpu_watch *watch) {
    rs_gpu_status now;
    rs_gpu_read(&now, watch->gpu);
    look_at_processes(watch, &now);
    look_at_residents(watch, &now);
    look_at_clock(watch, &now);
    watch->looks++;
}

void rs_gpu_watch_end(rs_gpu_watch *watch, bool settle) {
    rs_gpu_status after;
    size_t stayed;
    if (watch->looks == 0) rs_gpu_watch_look(watch);
    for (double end_s = rs_now_s();; rs_sleep_s(0.02)) {
        rs_gpu_read(&after, watch->gpu);
        stayed = visitors_in(&after, &watch->before).n_processes;
        double waited_s = rs_now_s() - end_s;
        bool new_load = rs_gpu_is_idle(&watch->before) && !rs_gpu_is_idle(&after);
        bool may_be_ours = (stayed && waited_s < LINGER_S) || (new_load && waited_s < LOAD_LINGER_S);
        if (!settle || !may_be_ours) break;
    }
    watch->visitors_left = watch->most_visitors > (settle ? stayed : 0);
    watch->memory_returned = watch->most_memory_bytes > after.used_memory_bytes + CONTEXT_BYTES;
    if (!watch->has_our_id && watch->n_cuda_pids && watch->most_visitors > watch->n_cuda_pids)
        note_strangers(watch, watch->most_visitors - watch->n_cuda_pids);
    if (!settle) return;
    note_strangers(watch, stayed);
    if (!rs_gpu_is_idle(&watch->before) || !rs_gpu_is_idle(&after)) note_strangers(watch, 1);
}

/* The driver may report a slowdown for the moment in which it changes the clock. */
const char *rs_gpu_watch_throttle(const rs_gpu_watch *watch) {
    int throttled = watch->throttled_looks;
    bool lasted = throttled == watch->looks || (throttled >= 2 && 4 * throttled >= watch->busy_looks);
    return lasted ? rs_gpu_throttle(&watch->throttled) : NULL;
}

json_t *rs_gpu_watch_health(const rs_gpu_watch *watch) {
    bool throttled = rs_gpu_watch_throttle(watch);
    json_t *health = rs_host_health(watch->gpu, throttled ? &watch->throttled : &watch->busy, watch->strangers);
    if (!throttled) json_object_del(health, "throttled");
    json_object_set_new(health, "gpu", json_integer(watch->gpu->index));
    return health;
}
