/* Where a verdict goes: the flags of `post` and `ci`, completed from the CI's variables. */
#pragma once

#include "base/options.h"
#include "reporter/forge/job.h"
#include "reporter/git/remote.h"

typedef struct {
    rs_forge_kind forge;
    const char *api_url, *repo, *sha, *run_url, *ca_file, *bot_login, *remove_label, *accept_label;
    int pr, retries;
    double http_timeout_s, max_wait_s;
    bool dry_run;
} rs_forge_flags;
extern const rs_option_group rs_forge_options;

/* It points into the flags' arguments, which must outlive it. */
typedef struct {
    rs_job job;
    rs_forge_kind kind;
    const char *api_url, *repo, *run_url;
    const char *git_url; /* the server whose git repositories the token opens, or NULL */
    const char *ca_file;
    double max_wait_s;
    rs_change change;
    char *token;     /* may be NULL */
    rs_forge *forge; /* NULL until rs_destination_connect */
    bool dry_run;
    bool only_reads; /* it is connected, but nothing is posted */
} rs_destination;

/* A flag wins over the CI, and the CI over the config. Takes the token out of the environment. Free either way. */
rs_status rs_destination_find(rs_destination *to, const rs_forge_flags *flags, const rs_args *args, rs_error *err);

/* For a checkout that may be a pull request's: refuses a `config` that says where the token goes. */
rs_status rs_destination_check_route(const rs_destination *to, const char *config, const rs_args *args, rs_error *err);

/* Checks that enough is known to post. Sends nothing. Call it again after another config was applied. */
rs_status rs_destination_connect(rs_destination *to, const rs_forge_flags *flags, const rs_args *args, rs_error *err);

/* The checkout's origin, with the token for the forge's own server. */
rs_remote rs_destination_remote(const rs_destination *to);

/* Sets the change's head, and refuses what is no commit id. */
rs_status rs_destination_set_sha(rs_destination *to, const char *sha, rs_error *err);

/* Reads the pull request, or looks for it by its head. `pull->number` is 0 if there is none. Free it either way. */
rs_status rs_destination_read_pull(rs_pull *pull, const rs_destination *to, rs_error *err);

void rs_destination_free(rs_destination *to);

/* Whether two commit ids are known and the same. Either may be abbreviated. */
bool rs_same_commit(const char *a, const char *b);
