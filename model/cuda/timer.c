#include "model/cuda/timer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "model/cuda/device.h"
#include "model/cuda/kernels/preemption.h"

enum { MOST_REPLAYS = 8, SIZING_TRIALS = 6 };

#define SHARED_ABOVE 0.05f /* of the time, off the GPU */
#define SLOW_BELOW 0.75    /* of the nominal clock */

static rs_status time_alone(double *us, void *context, const rn_candidate *candidate, const rn_task *task,
                            rs_error *err) {
    return rn_stopwatch_time(us, &((rn_gpu_timer *)context)->stopwatch, candidate, task, err);
}

static rs_status get_ready(rn_gpu_timer *timer, rs_error *err) {
    if (timer->launcher.site) return RS_OK;
    for (size_t i = 0; i < RS_COUNT(timer->trials); i++) {
        RS_TRY(RN_CUDA(cudaEventCreate(&timer->trials[i].start)));
        RS_TRY(RN_CUDA(cudaEventCreate(&timer->trials[i].stop)));
    }
    return rn_launcher_open(&timer->launcher, timer->site, NULL, err);
}

static rs_status capture(cudaGraphExec_t *step, rn_gpu_timer *timer, int first, int end, rs_error *err) {
    cudaGraphExec_t *graphs = rs_array_grow(timer->graphs, timer->n_graphs, sizeof(cudaGraphExec_t));
    if (!graphs) return rs_fail_memory(err);
    timer->graphs = graphs;
    RS_TRY(rn_launcher_capture(step, &timer->launcher, (rn_capture){.first = first, .end = end}, err));
    graphs[timer->n_graphs++] = *step;
    return RS_OK;
}

static void destroy_graphs(rn_gpu_timer *timer) {
    while (timer->n_graphs) cudaGraphExecDestroy(timer->graphs[--timer->n_graphs]);
    free(timer->graphs);
    timer->graphs = NULL;
}

/* As many as keep the GPU busy while the host prepares the next trial, which takes a little longer than its capture.
 * After the first few trials of a pass the number stays, as it moves their times a little. */
static int count_replays(rn_gpu_timer *timer, int first, double capture_s) {
    if (!timer->pass.trials || timer->pass.first != first) {
        timer->pass.first = first;
        timer->pass.trials = 0;
        timer->pass.capture_s = timer->pass.replay_s = INFINITY;
    }
    if (timer->pass.trials++ >= SIZING_TRIALS)
        return (int)fmin(fmax(ceil(1.25 * timer->pass.capture_s / timer->pass.replay_s) - 1, 1), MOST_REPLAYS);
    timer->pass.capture_s = fmin(timer->pass.capture_s, capture_s);
    return 1;
}

/* One more replay comes first, untimed. It uploads the graph, and hides the host's time to launch the others. */
static rs_status start_trial(void *context, const rn_candidate *choices, int first, int end, rs_error *err) {
    rn_gpu_timer *timer = context;
    rn_trial *trial = &timer->trials[timer->started++ % RS_COUNT(timer->trials)];
    RS_ASSERT(timer->started - timer->finished <= (int)RS_COUNT(timer->trials));
    RS_TRY(get_ready(timer, err));
    RS_TRY(rn_launcher_bind(&timer->launcher, choices, err));
    cudaGraphExec_t step;
    double begun = rs_now_s();
    RS_TRY(capture(&step, timer, first, end, err));
    trial->replays = count_replays(timer, first, rs_now_s() - begun);
    cudaStream_t stream = timer->launcher.streams[RN_STREAM_MAIN];
    RS_TRY(RN_CUDA(cudaGraphLaunch(step, stream)));
    RS_TRY(RN_CUDA(cudaEventRecord(trial->start, stream)));
    for (int i = 0; i < trial->replays; i++) RS_TRY(RN_CUDA(cudaGraphLaunch(step, stream)));
    return RN_CUDA(cudaEventRecord(trial->stop, stream));
}

static rs_status finish_trial(double *us, void *context, rs_error *err) {
    rn_gpu_timer *timer = context;
    rn_trial *trial = &timer->trials[timer->finished++ % RS_COUNT(timer->trials)];
    float ms;
    RS_TRY(RN_CUDA(cudaEventSynchronize(trial->stop)));
    RS_TRY(RN_CUDA(cudaEventElapsedTime(&ms, trial->start, trial->stop)));
    if (timer->finished == timer->started) destroy_graphs(timer);
    *us = 1e3 * ms / trial->replays;
    if (timer->pass.trials <= SIZING_TRIALS) timer->pass.replay_s = fmin(timer->pass.replay_s, *us / 1e6);
    return RS_OK;
}

static rs_status find_in_nvml(rn_gpu_timer *timer, rs_error *err) {
    rn_device_info info;
    RS_TRY(rn_gpu_describe(&info, NULL, timer->device, err));
    rs_gpu all[RS_MAX_GPUS];
    const rs_gpu *own = rs_gpu_named(all, rs_gpu_list_all(all), info.uuid, strlen(info.uuid));
    if (own) timer->nvml = *own;
    timer->asked_nvml = true;
    return RS_OK;
}

/* A slow clock changes which kernel wins, whether heat, a power cap or a lock is the cause. */
static bool is_throttled(const rs_gpu *gpu) {
    if (!gpu->handle) return false;
    rs_gpu_status status;
    rs_gpu_read(&status, gpu);
    return rs_gpu_throttle(&status) || (status.sm_mhz && status.sm_mhz < SLOW_BELOW * gpu->nominal_sm_mhz);
}

static rs_status watch(rn_disturbance *found, void *context, rs_error *err) {
    rn_gpu_timer *timer = context;
    if (!timer->asked_nvml) RS_TRY(find_in_nvml(timer, err));
    float preempted;
    RS_TRY(rn_cuda_preempted_share(&preempted, err));
    /* A frame of the desktop, or a process that starts, does not come twice in a row. */
    if (preempted > SHARED_ABOVE) RS_TRY(rn_cuda_preempted_share(&preempted, err));
    *found = preempted > SHARED_ABOVE ? RN_SHARED : is_throttled(&timer->nvml) ? RN_THROTTLED : RN_UNDISTURBED;
    return RS_OK;
}

static double now_s(void *context) {
    (void)context;
    return rs_now_s();
}

rn_timer rn_gpu_timer_calls(rn_gpu_timer *timer) {
    return (rn_timer){timer, time_alone, start_trial, finish_trial, watch, now_s};
}

void rn_gpu_timer_close(rn_gpu_timer *timer) {
    destroy_graphs(timer);
    for (rn_trial *trial = timer->trials; trial < timer->trials + RS_COUNT(timer->trials); trial++) {
        if (trial->start) cudaEventDestroy(trial->start);
        if (trial->stop) cudaEventDestroy(trial->stop);
    }
    rn_stopwatch_close(&timer->stopwatch);
    rn_launcher_close(&timer->launcher);
}
