/* What a change's own config may decide where the base has none: anything that cannot make the gate easier to pass. */
#pragma once

#include "base/json.h"

typedef struct {
    double min_speed;      /* that holds without the config */
    bool brings_benchmark; /* nobody else says what to run, so there is no gate yet that its commands could dodge */
} rs_leeway;

/* The keys that say how the benchmark is built and run, up to a NULL. */
extern const char *const rs_command_keys[];

/* Sets `*kept` to that part of `config`, whose keys have _ for -, and adds ", KEY" to `dropped` for the rest. */
rs_status rs_config_keep_tightening(json_t **kept, rs_text *dropped, json_t *config, rs_leeway leeway, rs_error *err);
