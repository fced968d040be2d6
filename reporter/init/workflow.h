/* The CI's files that `init` writes: those of templates/, fitted to the repository in the current folder. */
#pragma once

#include <stddef.h>

#include "reporter/init/benchmark.h"
#include "reporter/init/source.h"

enum { RS_MAX_WORKFLOW_FILES = 2 };

/* Starts zeroed. The first file is the one that measures. */
typedef struct {
    const char *paths[RS_MAX_WORKFLOW_FILES]; /* from the repository's root */
    char *texts[RS_MAX_WORKFLOW_FILES];
    size_t count;
} rs_workflow;

/* Free `*workflow` either way. */
rs_status rs_workflow_make(rs_workflow *workflow, rs_workflow_kind kind, const rs_source *source,
                           const rs_benchmark *benchmark, rs_error *err);
void rs_workflow_free(rs_workflow *workflow);
