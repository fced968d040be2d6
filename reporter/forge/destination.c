#include "reporter/forge/destination.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "reporter/forge/token.h"

#define FIELD(name) offsetof(rs_forge_flags, name)

static const rs_option forge_options[] = {
    {"forge", RS_OPTION_CHOICE, FIELD(forge), .choices = RS_FORGE_NAMES,
     .help = "gitea serves Forgejo too; this and the next five come from the CI's variables when absent"},
    {"api-url", RS_OPTION_TEXT, FIELD(api_url), .value = "URL", .help = "the root of the forge's API"},
    {"repo", RS_OPTION_TEXT, FIELD(repo), .value = "OWNER/NAME", .help = "on GitLab, the project's path or id"},
    {"pr", RS_OPTION_INT, FIELD(pr), .min = 1, .max = INT_MAX, .help = "the pull request; else found by its head"},
    {"sha", RS_OPTION_TEXT, FIELD(sha), .value = "SHA", .help = "the head commit, which gets the status"},
    {"run-url", RS_OPTION_TEXT, FIELD(run_url), .value = "URL", .help = "the job's page, which the status links to"},
    {"remove-label", RS_OPTION_TEXT, FIELD(remove_label), .value = "LABEL", .fallback = "automerge",
     .help = "taken off the pull request on fail or invalid; \"\" for none"},
    {"accept-label", RS_OPTION_TEXT, FIELD(accept_label), .value = "LABEL", .fallback = "speed-accepted",
     .help = "accepts what the comment showed when it was added; \"\" for none"},
    {"bot-login", RS_OPTION_TEXT, FIELD(bot_login), .value = "NAME",
     .help = "the author of the bot's comments, for a token that cannot ask who it is"},
    {"ca-file", RS_OPTION_TEXT, FIELD(ca_file), .value = "FILE", .help = "the certificates of a private CA"},
    {"http-timeout", RS_OPTION_SECONDS, FIELD(http_timeout_s), .fallback = "30s", .min = 0.001, .max = 3600,
     .help = "for one request"},
    {"retries", RS_OPTION_INT, FIELD(retries), .max = 1000,
     .help = "of a request that failed; else as many as --max-wait allows"},
    {"max-wait", RS_OPTION_SECONDS, FIELD(max_wait_s), .fallback = "5m",
     .help = "how long to keep trying while the forge is down or limits our rate"},
    {"dry-run", RS_OPTION_FLAG, FIELD(dry_run), .help = "print what would be sent, and leave the API alone"},
};
const rs_option_group rs_forge_options = RS_OPTION_GROUP("Forge", forge_options);

static bool kind_from_url(rs_forge_kind *kind, const char *url) {
    static const struct {
        const char *mark;
        rs_forge_kind kind;
    } marks[] = {{"/api/v1", RS_GITEA}, {"/api/v3", RS_GITHUB}, {"/api/v4", RS_GITLAB}, {"://api.", RS_GITHUB}};
    for (size_t i = 0; url && i < RS_COUNT(marks); i++) {
        if (!strstr(url, marks[i].mark)) continue;
        *kind = marks[i].kind;
        return true;
    }
    return false;
}

static bool is_typed(const rs_args *args, const char *name) { return rs_args_source(args, name) == RS_FROM_FLAG; }

/* Returns false if nothing tells. */
static bool choose_kind(rs_forge_kind *kind, const rs_job *job, const rs_forge_flags *flags, const rs_args *args) {
    *kind = job->detected && !is_typed(args, "forge") ? job->forge : flags->forge;
    return job->detected || rs_args_source(args, "forge") != RS_FROM_DEFAULT || kind_from_url(kind, flags->api_url);
}

static const char *choose(const char *from_ci, const char *given, const rs_args *args, const char *name) {
    return from_ci && !is_typed(args, name) ? from_ci : given;
}

bool rs_same_commit(const char *a, const char *b) {
    return a && b && *a && *b && strncasecmp(a, b, strnlen(a, strlen(b))) == 0;
}

rs_status rs_destination_set_sha(rs_destination *to, const char *sha, rs_error *err) {
    size_t length = strlen(sha);
    if (length < 4 || length > 64 || strspn(sha, "0123456789abcdefABCDEF") != length)
        return rs_fail(err, RS_INVALID, "\"%s\" is no commit id; give --sha in hexadecimal", sha);
    to->change.sha = sha;
    return RS_OK;
}

/* What the CI says of its own change holds for no other. */
static rs_status choose_change(rs_destination *to, const rs_change *known, const rs_forge_flags *flags,
                               const rs_args *args, rs_error *err) {
    bool other_pull = is_typed(args, "pr") && known->pull && known->pull != flags->pr;
    bool other_sha = is_typed(args, "sha") && !rs_same_commit(known->sha, flags->sha);
    if (!other_pull) to->change = other_sha ? (rs_change){.pull = known->pull, .target = known->target} : *known;
    if (!to->change.pull) to->change.pull = flags->pr;
    const char *sha = to->change.sha ? to->change.sha : flags->sha;
    return sha ? rs_destination_set_sha(to, sha, err) : RS_OK;
}

rs_status rs_destination_find(rs_destination *to, const rs_forge_flags *flags, const rs_args *args, rs_error *err) {
    *to = (rs_destination){0};
    RS_TRY(rs_job_detect(&to->job, err));
    choose_kind(&to->kind, &to->job, flags, args);
    RS_TRY(rs_token_take(&to->token, to->kind, &to->job, err));
    /* A job on one forge can post to a mirror on another, of which it knows nothing. */
    const rs_job *job = to->job.forge == to->kind ? &to->job : &(rs_job){0};
    to->api_url = choose(job->api_url, flags->api_url, args, "api-url");
    to->repo = choose(job->repo, flags->repo, args, "repo");
    to->run_url = choose(to->job.run_url, flags->run_url, args, "run-url");
    to->ca_file = flags->ca_file ? flags->ca_file : job->ca_file;
    if (!flags->ca_file && job->api_url && strcmp(to->api_url, job->api_url) != 0) to->ca_file = NULL;
    to->max_wait_s = flags->max_wait_s;
    to->git_url = to->api_url == job->api_url ? job->server_url : NULL;
    return choose_change(to, &job->change, flags, args, err);
}

rs_status rs_destination_check_route(const rs_destination *to, const char *config, const rs_args *args, rs_error *err) {
    bool api_from_config = rs_args_source(args, "api-url") == RS_FROM_CONFIG && to->api_url != to->job.api_url;
    if (!api_from_config && rs_args_source(args, "ca-file") != RS_FROM_CONFIG) return RS_OK;
    return rs_fail(err, RS_INVALID, "%s: %s is taken only as a flag here, since a pull request can edit this file",
                   config, api_from_config ? "--api-url" : "--ca-file");
}

rs_status rs_destination_connect(rs_destination *to, const rs_forge_flags *flags, const rs_args *args, rs_error *err) {
    if (!choose_kind(&to->kind, &to->job, flags, args))
        return rs_fail(err, RS_INVALID, "this is no CI that names its forge; give --forge " RS_FORGE_NAMES);
    if (to->repo != to->job.repo && flags->repo) to->repo = flags->repo;
    if (!to->repo) return rs_fail(err, RS_INVALID, "the repository is unknown; give --repo OWNER/NAME");
    /* The token of a private server must not reach the public service for want of a variable. */
    if (!to->api_url && to->job.detected && to->job.forge == to->kind && !flags->dry_run)
        return rs_fail(err, RS_INVALID, "the CI does not name its API; give --api-url");
    rs_http_options http = {.token = to->token,
                            .ca_file = to->ca_file,
                            .timeout_s = flags->http_timeout_s,
                            .max_wait_s = flags->max_wait_s,
                            .retries = rs_args_source(args, "retries") == RS_FROM_DEFAULT ? -1 : flags->retries,
                            .dry_run = flags->dry_run ? stdout : NULL};
    to->dry_run = flags->dry_run;
    rs_forge_close(to->forge);
    to->forge = NULL;
    return rs_forge_open(&to->forge, to->kind, to->api_url, to->repo, &http, err);
}

rs_remote rs_destination_remote(const rs_destination *to) {
    return (rs_remote){to->git_url ? to->git_url : to->api_url, to->token, to->ca_file, to->max_wait_s};
}

rs_status rs_destination_read_pull(rs_pull *pull, const rs_destination *to, rs_error *err) {
    const rs_change *change = &to->change;
    *pull = (rs_pull){.number = change->pull};
    if (!to->forge || !to->token || to->dry_run) return RS_OK;
    if (change->pull) return rs_pull_read(pull, to->forge, change->pull, err);
    return change->queued ? RS_OK : rs_pull_find(pull, to->forge, change->sha, change->source, err);
}

void rs_destination_free(rs_destination *to) {
    rs_forge_close(to->forge);
    free(to->token);
    rs_job_free(&to->job);
    *to = (rs_destination){0};
}
