/* The CI job that we run in, as its variables describe it: GitHub, Gitea and Forgejo Actions, and GitLab CI. */
#pragma once

#include "reporter/forge/forge.h"

/* Room for a SHA-256 in hexadecimal, and enough more to tell that a text is too long for one. */
enum { RS_COMMIT_ID_SIZE = 72 };

/* The change under test. NULL and 0 stand for what the CI does not say. */
typedef struct {
    long pull;
    const char *sha;    /* its head, never a trial merge */
    const char *target; /* the branch that it is meant for */
    const char *base;   /* the commit that it starts from */
    const char *before; /* where the branch stood before this push */
    const char *merge;  /* a commit that the CI made by putting the change on top of the target */
    const char *source; /* "OWNER:BRANCH", where the pull request must be looked up */
    bool queued;        /* `sha` is a merge queue's commit, and `pull` only lends its labels */
    /* GitLab shows a status as a job of a pipeline. */
    const char *pipeline, *pipeline_sha, *pipeline_project;
} rs_change;

typedef struct {
    bool detected;
    rs_forge_kind forge;
    const char *api_url, *server_url, *repo, *run_url;
    const char *ca_file; /* of the server, where that has a private CA */
    const char *event;   /* NULL outside the Actions family */
    bool relays;         /* it posts what another workflow measured, so the result is a stranger's data */
    bool trusts_fork;    /* it holds this repository's secrets, though the change comes from a fork */
    bool of_fork;        /* it measures a pull request from a fork, and so has a token that only reads */
    bool on_label;       /* a change of labels started it */
    const json_t *pull;  /* the pull request as the event gives it, or NULL */
    rs_change change;
    json_t *payload, *strings; /* own what the fields point to */
} rs_job;

/* Outside a known CI it succeeds, with `detected` false. Free `*job` either way. */
rs_status rs_job_detect(rs_job *job, rs_error *err);
void rs_job_free(rs_job *job);

/* The most that a job summary may hold; more is dropped whole. */
enum { RS_SUMMARY_MAX_BYTES = 1000000 };

/* Adds to the page that the CI shows for the job, if it has one. */
rs_status rs_job_add_summary(const char *markdown, rs_error *err);
