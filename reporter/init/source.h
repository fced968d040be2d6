/* Where a job gets relspeed from: a repository, at a commit that never changes under it. */
#pragma once

#include <stdbool.h>

#include "reporter/init/hosting.h"

/* Starts zeroed, and owns its strings. */
typedef struct {
    char *url, *commit;
    bool is_guess; /* nothing says that the repository exists */
} rs_source;

/* `given` is "URL", "URL@REVISION" or NULL. What it leaves open is where this program itself came from. `origin` is the
 * web address of the user's repository, or "". Free `*source` either way. */
rs_status rs_choose_source(rs_source *source, const char *given, const char *origin, rs_workflow_kind kind,
                           rs_error *err);
void rs_source_free(rs_source *source);
