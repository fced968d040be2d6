/* What a search for the project's benchmark finds. It is only a start, which the user reads and tries. */
#pragma once

#include <stdbool.h>

/* Starts zeroed, and owns its first two strings. */
typedef struct {
    char *build, *run; /* `run` is NULL if nothing was found */
    const char *tool;  /* "pytest-benchmark" */
    const char *pip;   /* what a job must install with pip, beside the project; NULL if it needs no Python */
    bool needs_gpu;
} rs_benchmark;
