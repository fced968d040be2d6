/* The clock that times steps and deadlines. */
#pragma once

#include <time.h>

/* Seconds since an arbitrary start; never goes back. */
static inline double rs_now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* May return early on a signal. */
static inline void rs_sleep_s(double seconds) {
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    nanosleep(&span, NULL);
}
