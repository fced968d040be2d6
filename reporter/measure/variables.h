/* The environment of a user's command, as a list of changes to ours. */
#pragma once

#include "base/options.h"
#include "reporter/measure/gpu_lease.h"

enum { RS_MAX_VARIABLES = 96 };

typedef struct {
    const char *changes[RS_MAX_VARIABLES + 1]; /* for rs_process_spec */
    size_t count, n_borrowed;
    bool failed; /* memory ran out */
} rs_variables;

/* Starts by removing the forges' tokens, and whatever an outer relspeed has set. */
void rs_variables_init(rs_variables *variables, bool in_worktree);
void rs_variables_free(rs_variables *variables);

/* `format` gives "NAME=value". */
void rs_variables_add(rs_variables *variables, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes printf write 7.48, and leaves the rest of the locale as it is. With a decimal comma, the samples [7.48] would
 * become [7,48], which is valid JSON too. */
void rs_variables_add_decimal_point(rs_variables *variables);

/* RELSPEED_CASES and RELSPEED_FILTER. Each stays unset, which asks for all cases, if it cannot hold the names. */
void rs_variables_add_cases(rs_variables *variables, rs_text_list names);

/* CUDA_VISIBLE_DEVICES, if GPUs are leased. */
void rs_variables_add_gpus(rs_variables *variables, const rs_gpu_lease *lease);
