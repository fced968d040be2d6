/* The hardware that each side ran on. Times of unlike hardware say nothing about a change. */
#pragma once

#include "reporter/judge/judgement.h"

/* The model of the GPU that a result with this environment was measured on; NULL for a run on the CPU. */
const char *rs_gpu_used(const json_t *environment);
/* That GPU, or else the model of the CPU; NULL if it names neither. */
const char *rs_hardware_used(const json_t *environment);
/* Whether two environments name the same such model, as far as both tell. */
bool rs_same_hardware(const json_t *a, const json_t *b);

/* Reports hardware that is unlike the head's, and returns whether there is any. */
bool rs_check_hardware(rs_judgement *judgement);
