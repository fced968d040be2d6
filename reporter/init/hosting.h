/* Which forge a repository is on, and so which CI runs its jobs. */
#pragma once

#include "base/error.h"

#define RS_WORKFLOW_KINDS "github|gitlab|gitea|forgejo|none"
typedef enum {
    RS_WORKFLOW_GITHUB,
    RS_WORKFLOW_GITLAB,
    RS_WORKFLOW_GITEA,
    RS_WORKFLOW_FORGEJO,
    RS_WORKFLOW_NONE
} rs_workflow_kind;

/* `origin` is the repository's web address, or "". Its host's name decides, then what that server says of itself, and
 * last the CI's files in the current folder. Prints the guess and the reason. */
rs_status rs_guess_hosting(rs_workflow_kind *kind, const char *origin, rs_error *err);

/* The length of "https://HOST" in a web address. */
int rs_server_length(const char *url);
