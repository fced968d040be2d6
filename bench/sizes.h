/* The sizes at which `collectives` runs, written as for nccl-tests: a list such as "1K,25M", or a sweep. */
#pragma once

#include "base/options.h"

typedef struct {
    const char *list, *smallest, *largest;
    int factor;
} rn_size_options;

extern const rs_option_group rn_size_group;

typedef struct {
    size_t bytes[RS_INT_LIST_MAX];
    size_t count;
} rn_sizes;

rs_status rn_sizes_list(rn_sizes *out, const rn_size_options *options, const rs_args *args, rs_error *err);
