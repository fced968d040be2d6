/* Where a history is kept. */
#pragma once

#include "base/options.h"
#include "reporter/git/remote.h"

typedef struct {
    const char *branch;
    const char *remote; /* NULL: this repository alone */
    rs_remote access;   /* has no flag; all zero leaves git to its own credentials */
} rs_history_place;
extern const rs_option_group rs_history_place_options;
