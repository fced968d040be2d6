/* The CI's files that `init` writes: those of templates/, fitted to a forge and to a config that holds the commands. */
#pragma once

#include "base/text.h"

#define RS_WORKFLOW_KINDS "github|gitlab|gitea|forgejo|none"
typedef enum {
    RS_WORKFLOW_GITHUB,
    RS_WORKFLOW_GITLAB,
    RS_WORKFLOW_GITEA,
    RS_WORKFLOW_FORGEJO,
    RS_WORKFLOW_NONE
} rs_workflow_kind;

/* By the host in `origin`, the repository's web address or "", and else by the CI's files in the current folder. */
rs_status rs_workflow_guess(rs_workflow_kind *kind, const char *origin, rs_error *err);

/* Where the workflow goes, from the repository's root. */
const char *rs_workflow_path(rs_workflow_kind kind);

/* `source` is the web address of the repository that the job builds relspeed from. The caller frees `*out`. */
rs_status rs_workflow_make(char **out, rs_workflow_kind kind, const char *source, rs_error *err);
