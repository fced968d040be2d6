#include "model/cuda/tune/race.h"

#include <stdbool.h>

#include "base/array.h"
#include "base/clock.h"

/* Entrants take turns, so that a drifting clock moves them all alike. */
enum { STEPS_A_TURN = 4, MAX_STEPS = 14 * STEPS_A_TURN };

/* After so many steps in all, an entrant needs this gain to go on. Most are out after the first few. */
static const struct {
    int steps;
    double gain;
} heats[] = {{2 * STEPS_A_TURN, 0}, {6 * STEPS_A_TURN, RN_LEAST_GAIN}, {MAX_STEPS, RN_LEAST_GAIN}};

/* By the host's clock, as a benchmark does. */
static rs_status time_steps(double *times, int count, cudaGraphExec_t step, cudaStream_t stream, rs_error *err) {
    for (int i = 0; i < count; i++) {
        double start = rs_now_s();
        RS_TRY(RN_CUDA(cudaGraphLaunch(step, stream)));
        RS_TRY(RN_CUDA(cudaStreamSynchronize(stream)));
        times[i] = rs_now_s() - start;
    }
    return RS_OK;
}

/* Sorts the times. A graph's first launch is slow, and so is among those left out. */
static double sum_of_middle_half(double *times, int count) {
    rs_sort(times, count);
    double sum = 0;
    for (int i = count / 4; i < count - count / 4; i++) sum += times[i];
    return sum;
}

rs_status rn_race(double *gains, const cudaGraphExec_t *steps, int count, cudaStream_t stream, rs_error *err) {
    double times[RN_MAX_ENTRANTS][MAX_STEPS];
    bool out[RN_MAX_ENTRANTS] = {0};
    int done = 0, rivals = count - 1;
    gains[0] = 0;
    for (size_t heat = 0; heat < RS_COUNT(heats) && rivals; heat++) {
        for (; done < heats[heat].steps; done += STEPS_A_TURN)
            for (int i = 0; i < count; i++)
                if (!out[i]) RS_TRY(time_steps(times[i] + done, STEPS_A_TURN, steps[i], stream, err));
        double first = sum_of_middle_half(times[0], done);
        for (int i = 1; i < count; i++) {
            if (out[i]) continue;
            gains[i] = 1 - sum_of_middle_half(times[i], done) / first;
            out[i] = gains[i] < heats[heat].gain;
            rivals -= out[i];
        }
    }
    return RS_OK;
}
