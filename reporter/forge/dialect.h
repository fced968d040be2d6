/* What differs between the forges, and the calls that their code shares. Private to this folder. */
#pragma once

#include "reporter/forge/http.h"
#include "reporter/forge/terms.h"

typedef struct {
    const char *name;
    const char *public_api_url; /* NULL: it has no one public service */
    const char *headers[3];     /* up to a NULL, like the next */
    const char *ci_logins[3];   /* who writes with the CI's own token, which cannot ask who it is */
    const char *permissions;    /* advice for a refused token */

    /* Words in paths: REPOS/x/PULLS/1 and REPOS/x/THREADS/1/COMMENTS?PAGING. */
    const char *repos, *pulls, *threads, *comments, *paging;
    const char *label_events;           /* in place of COMMENTS */
    const char *commits, *commit_pulls; /* COMMITS/x/COMMIT_PULLS gives a commit's pull request, or a list of them */
    bool encodes_repo;                  /* the repository is one segment of the path */
    bool nests_comments;                /* a comment's address includes its thread's number */
    const char *edit_verb;              /* of a comment */

    /* Keys of JSON objects. */
    const char *number_key, *author_key, *login_key, *context_key;
    const char *states[RS_N_STATES];
    const char *labelling_key, *labelling_value; /* what marks an event that adds a label */

    /* Sets `head_sha` and `target` from `json`. */
    void (*read_pull)(rs_pull *pull);
    /* Appends the path of a list that holds the pull request whose head is `sha`. */
    void (*list_pulls)(rs_text *path, const char *sha, const char *source);
    /* `label` is an element of the pull request's "labels". */
    rs_status (*remove_label)(rs_forge *forge, long number, const json_t *label, rs_error *err);
} rs_dialect;

extern const rs_dialect rs_github, rs_gitlab, rs_gitea;

struct rs_forge {
    const rs_dialect *dialect;
    rs_http *http;
    char *api_url, *repo_url; /* neither ends in a slash */
};

/* Sends a request to a path below the repository. It takes `body` over; that and `reply` may be NULL. */
rs_status rs_forge_call(json_t **reply, rs_forge *forge, const char *method, json_t *body, rs_error *err,
                        const char *format, ...) __attribute__((format(printf, 6, 7)));

/* What Gitea's API took from GitHub's. */
#define RS_GITHUB_SHAPE                                                                                                \
    .repos = "repos", .pulls = "pulls", .threads = "issues", .comments = "comments", .commits = "commits",             \
    .edit_verb = "PATCH", .number_key = "number", .author_key = "user", .login_key = "login",                          \
    .context_key = "context", .states = {"success", "failure", "error", "pending"}, .read_pull = rs_github_read_pull
void rs_github_read_pull(rs_pull *pull);
