#include "reporter/measure/gpu_watch.h"

#include "base/clock.h"
#include "base/host.h"

static const double LOOK_EVERY_S = 0.25;
/* The driver lists a process for a moment after its end. */
static const double LINGER_S = 1;

static size_t count_processes(const rs_gpu *gpu) {
    rs_gpu_status status;
    rs_gpu_read(&status, gpu);
    return status.n_processes;
}

void rs_gpu_watch_begin(rs_gpu_watch *watch, const rs_gpu_lease *lease) {
    *watch = (rs_gpu_watch){.lease = lease};
    for (size_t i = 0; i < lease->count; i++) watch->seen[i].strangers = count_processes(&lease->gpus[i]);
}

static void look(rs_gpu_watch *watch) {
    for (size_t i = 0; i < watch->lease->count; i++) {
        const rs_gpu *gpu = &watch->lease->gpus[i];
        rs_gpu_status status;
        rs_gpu_read(&status, gpu);
        size_t strangers = rs_gpu_count_strangers(&status);
        if (strangers > watch->seen[i].strangers) watch->seen[i].strangers = strangers;
        if (status.utilisation_percent > 0 || watch->seen[i].busy_looks == 0) watch->seen[i].busy = status;
        watch->seen[i].busy_looks += status.utilisation_percent > 0;
        if (!rs_gpu_throttle(gpu, &status)) continue;
        watch->seen[i].throttled = status;
        watch->seen[i].throttled_looks++;
    }
    watch->looks++;
}

void rs_gpu_watch_tick(rs_gpu_watch *watch) {
    if (rs_now_s() < watch->next_look_s) return;
    look(watch);
    watch->next_look_s = rs_now_s() + LOOK_EVERY_S;
}

void rs_gpu_watch_end(rs_gpu_watch *watch) {
    if (watch->looks == 0) look(watch);
    double deadline_s = rs_now_s() + LINGER_S;
    for (size_t i = 0; i < watch->lease->count; i++) {
        while (watch->seen[i].strangers == 0) {
            size_t left = count_processes(&watch->lease->gpus[i]);
            if (left == 0) break;
            if (rs_now_s() > deadline_s) watch->seen[i].strangers = left;
            rs_sleep_s(0.02);
        }
    }
}

/* One slow look among others is a clock on its way up. */
static bool was_throttled(const rs_gpu_watch *watch, size_t i) {
    int throttled = watch->seen[i].throttled_looks;
    return throttled == watch->looks || (throttled >= 2 && 4 * throttled >= watch->seen[i].busy_looks);
}

json_t *rs_gpu_watch_health(const rs_gpu_watch *watch) {
    if (watch->lease->count == 0) return NULL;
    size_t worst = 0;
    for (size_t i = 0; i < watch->lease->count; i++)
        if (watch->seen[i].strangers || was_throttled(watch, i)) worst = i;
    bool throttled = was_throttled(watch, worst);
    const rs_gpu *gpu = &watch->lease->gpus[worst];
    const rs_gpu_status *status = throttled ? &watch->seen[worst].throttled : &watch->seen[worst].busy;
    json_t *health = rs_host_health(gpu, status, watch->seen[worst].strangers);
    if (!throttled) json_object_del(health, "throttled");
    json_object_set_new(health, "gpu", json_integer(gpu->index));
    return health;
}
