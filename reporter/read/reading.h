/* What was read from one benchmark's output. */
#pragma once

#include "base/result.h"

typedef struct {
    const char *format;  /* of the first case: "relspeed", "Google Benchmark", "Speed stats", ...; static */
    rs_result result;    /* never empty. Where the input holds several runs, each is one sample of it */
    rs_result reference; /* the other side of a "Speed stats" text, such as PyTorch; otherwise it has no cases */
} rs_reading;
