/* The checkout's "origin", reached with the bot's token where the checkout has no credentials of its own. */
#pragma once

#include <stdbool.h>

#include "base/text.h"
#include "reporter/git/git.h"

typedef struct {
    const char *url;     /* the token is offered to the server of this address alone */
    const char *token;   /* either may be NULL */
    const char *ca_file; /* for that server; or NULL */
    double max_wait_s;   /* how long a shallow clone, which cannot do without it, waits for a server that is down */
} rs_remote;

/* As rs_git, for a command that talks to the remote: it runs as it is, and if that fails once more with the token. */
rs_status rs_remote_git(char **output, const rs_remote *remote, const char *const *args, rs_error *err);
/* The same in another repository, or with input. */
rs_status rs_remote_git_in(char **output, const rs_remote *remote, rs_git_context context, const char *const *args,
                           rs_error *err);

/* Fetches refs or commits, of which `second` may be NULL; FETCH_HEAD is then the first. A shallow clone gets `depth`
 * commits of each, or with 0 all history. */
rs_status rs_remote_fetch(const rs_remote *remote, const char *first, const char *second, int depth, rs_error *err);

/* The full id of a commit or a tag, which is fetched if the checkout lacks it. The caller frees it. */
rs_status rs_remote_resolve(char **commit, const rs_remote *remote, const char *revision, rs_error *err);

/* Turns https://USER:TOKEN@HOST/PATH.git, ssh://git@HOST:22/PATH and git@HOST:PATH into a page's address, and adds
 * nothing for a folder. What holds the address may be published, so the credentials go. */
void rs_remote_add_web_url(rs_text *out, const char *remote);

/* `folder` may be NULL for the current one. */
bool rs_checkout_is_shallow(const char *folder);
/* Whether the current folder lies in no repository. */
bool rs_checkout_is_absent(void);
