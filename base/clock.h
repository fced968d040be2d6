/* The clock that times steps and deadlines, and the date. */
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

typedef struct {
    char text[32];
} rs_date;

/* In ISO 8601: "2026-01-05T09:00:00Z". */
static inline rs_date rs_now_utc(void) {
    rs_date date;
    struct tm parts;
    time_t now = time(NULL);
    strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    return date;
}
