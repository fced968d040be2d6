/* What the bot does on GitHub, GitLab and Gitea or Forgejo, in one set of words. A merge request is a pull request. */
#pragma once

#include "reporter/forge/http.h"
#include "reporter/forge/terms.h"

typedef enum { RS_GITHUB, RS_GITLAB, RS_GITEA } rs_forge_kind;

/* The values of --forge, in the order of the enum. */
#define RS_FORGE_NAMES "github|gitlab|gitea"

const char *rs_forge_name(rs_forge_kind kind);

/* `repo` is OWNER/NAME or, on GitLab, any project path or id. `api_url` may be NULL for the forge's public service.
 * Sends nothing. */
rs_status rs_forge_open(rs_forge **out, rs_forge_kind kind, const char *api_url, const char *repo,
                        const rs_http_options *http, rs_error *err);
void rs_forge_close(rs_forge *forge);

/* After a failed request: what a user can do about a refusal, or NULL if it was none. */
const char *rs_forge_advice(const rs_forge *forge);

/* For requests that are not worth waiting for: see rs_http_set_patient. */
void rs_forge_set_patient(rs_forge *forge, bool patient);

rs_status rs_pull_read(rs_pull *pull, rs_forge *forge, long number, rs_error *err);

/* Finds the open pull request whose head is `sha`, if any. `source` is NULL or, for a fork, "OWNER:BRANCH". */
rs_status rs_pull_find(rs_pull *pull, rs_forge *forge, const char *sha, const char *source, rs_error *err);

/* Finds the pull request whose merging made the commit `sha`, if any. */
rs_status rs_pull_find_merged(rs_pull *pull, rs_forge *forge, const char *sha, rs_error *err);

bool rs_pull_has_label(const rs_pull *pull, const char *label);
/* The label must be on `pull`. That someone else has removed it since is no failure. */
rs_status rs_pull_remove_label(rs_forge *forge, const rs_pull *pull, const char *label, rs_error *err);

typedef struct {
    json_int_t id; /* 0: it was never added */
    char time[40]; /* as the forge writes it */
} rs_label_event;

/* The last time that `label` was added to the pull request. */
rs_status rs_pull_find_labelling(rs_label_event *event, rs_forge *forge, long number, const char *label, rs_error *err);

void rs_pull_free(rs_pull *pull);

typedef struct {
    const char *sha;
    rs_commit_state state;
    const char *context;     /* the name that branch protection requires */
    const char *description; /* made to fit */
    const char *url;         /* may be NULL, like the next two */
    const char *pipeline;    /* GitLab: the id of the pipeline that the status joins */
    const char *project;     /* GitLab: the id of that pipeline's project, which may be a fork */
} rs_commit_status;

/* A state that the forge does not have is not sent. */
rs_status rs_forge_set_status(rs_forge *forge, const rs_commit_status *commit, rs_error *err);

/* Gitea only: whether a status whose context starts with `prefix` had failed on the commit by the time of `event`. */
rs_status rs_gitea_had_failed(bool *failed, rs_forge *forge, const char *sha, const char *prefix,
                              const rs_label_event *event, rs_error *err);
