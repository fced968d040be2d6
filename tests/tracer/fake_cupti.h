/* What a program can do with the stand-in for CUPTI and the driver. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    int local_bytes;
} fake_kernel;

void fake_launch(const fake_kernel *kernel);
void fake_failed_launch(const fake_kernel *kernel);
/* Captures a graph of one kernel, and launches it. */
void fake_graph(const fake_kernel *kernel);
/* A copy to the host between two events, a synchronisation, and the question how long it took. */
void fake_timed_copy(size_t bytes);
/* Another user of CUPTI takes its buffers from now on. */
void fake_rival_profiler(void);
