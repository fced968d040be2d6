#include "reporter/forge/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *either(const char *first, const char *second) { return first ? first : second; }

static const char *keep(rs_job *job, json_t *text) {
    return text && rs_json_push(&job->strings, text, &(rs_error){0}) == RS_OK ? json_string_value(text) : NULL;
}

/* The value at a path such as "head.repo.full_name". */
static const json_t *value_at(const json_t *value, const char *path) {
    while (value && *path) {
        char key[32];
        size_t length = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        value = json_object_get(value, key);
        path += length + (path[length] == '.');
    }
    return value;
}

static const char *text_at(const json_t *value, const char *path) { return json_string_value(value_at(value, path)); }

static long leading_number(const char *text) { return text ? strtol(text, NULL, 10) : 0; }

/* The payload leaves the pull request out, but the branch is called gh-readonly-queue/TARGET/pr-NUMBER-SHA. */
static void read_queue(rs_change *change, const char *branch) {
    const char *last = branch ? strrchr(branch, '/') : NULL;
    change->queued = true;
    change->pull = last ? leading_number(rs_after(last, "/pr-")) : 0;
}

static bool is_fork(const rs_job *job, const char *head_repo) {
    return !head_repo || !job->repo || strcmp(head_repo, job->repo) != 0;
}

static void read_workflow_run(rs_job *job, const json_t *run) {
    const char *owner = text_at(run, "head_repository.owner.login"), *branch = text_at(run, "head_branch");
    job->relays = true;
    job->trusts_fork = is_fork(job, text_at(run, "head_repository.full_name"));
    job->run_url = either(text_at(run, "html_url"), job->run_url);
    job->change.sha = text_at(run, "head_sha");
    if (strcmp(either(text_at(run, "event"), ""), "merge_group") == 0)
        read_queue(&job->change, branch);
    else if (owner && branch)
        job->change.source = keep(job, json_sprintf("%s:%s", owner, branch));
}

static void read_payload(rs_job *job) {
    const json_t *pull = value_at(job->payload, "pull_request"), *group = value_at(job->payload, "merge_group");
    const json_t *run = value_at(job->payload, "workflow_run");
    rs_change *change = &job->change;
    change->target = text_at(job->payload, "repository.default_branch");
    if (json_is_object(pull)) {
        change->pull = json_integer_value(value_at(pull, "number"));
        if (!change->pull) change->pull = json_integer_value(value_at(job->payload, "number"));
        change->sha = text_at(pull, "head.sha");
        change->target = either(text_at(pull, "base.ref"), variable("GITHUB_BASE_REF"));
        job->pull = pull;
        job->of_fork = is_fork(job, text_at(pull, "head.repo.full_name"));
        job->trusts_fork = job->of_fork && strcmp(job->event, "pull_request_target") == 0;
        job->on_label = strstr(either(text_at(job->payload, "action"), ""), "label"); /* Gitea's is "label_updated" */
    } else if (json_is_object(group)) {
        change->sha = text_at(group, "head_sha");
        change->base = text_at(group, "base_sha");
        read_queue(change, text_at(group, "head_ref"));
    } else if (json_is_object(run)) {
        read_workflow_run(job, run);
    } else {
        change->sha = variable("GITHUB_SHA");
        change->before = text_at(job->payload, "before");
    }
}

static rs_status read_actions(rs_job *job, rs_forge_kind forge, rs_error *err) {
    job->forge = forge;
    const char *server = variable("GITHUB_SERVER_URL"); /* Gitea's ends in a slash */
    if (server)
        job->server_url = keep(job, json_stringn_nocheck(server, strlen(server) - (server[strlen(server) - 1] == '/')));
    job->api_url = variable("GITHUB_API_URL");
    job->repo = variable("GITHUB_REPOSITORY");
    job->event = either(variable("GITHUB_EVENT_NAME"), "");
    if (!job->api_url && job->server_url && forge == RS_GITEA)
        job->api_url = keep(job, json_sprintf("%s/api/v1", job->server_url));
    /* Forgejo and older Giteas know a run's page by its number. From 1.26 on, Gitea tries it as an id unless told. */
    const char *run = variable(forge == RS_GITEA ? "GITHUB_RUN_NUMBER" : "GITHUB_RUN_ID");
    const char *query = forge == RS_GITEA ? "?by_index=1" : "";
    if (job->server_url && job->repo && run)
        job->run_url = keep(job, json_sprintf("%s/%s/actions/runs/%s%s", job->server_url, job->repo, run, query));
    const char *path = variable("GITHUB_EVENT_PATH");
    if (path) RS_TRY(rs_json_load(&job->payload, path, err));
    read_payload(job);
    return RS_OK;
}

static void read_gitlab(rs_job *job) {
    const char *commit = variable("CI_COMMIT_SHA"), *source = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA");
    job->forge = RS_GITLAB;
    job->server_url = variable("CI_SERVER_URL");
    job->api_url = variable("CI_API_V4_URL");
    job->repo = either(variable("CI_MERGE_REQUEST_PROJECT_ID"), variable("CI_PROJECT_ID"));
    job->run_url = variable("CI_JOB_URL");
    job->ca_file = variable("CI_SERVER_TLS_CA_FILE");
    /* A fast-forward merge train makes no merge commit, whose parent would name the base. */
    bool on_target = source || strcmp(either(variable("CI_MERGE_REQUEST_EVENT_TYPE"), ""), "merge_train") == 0;
    job->change = (rs_change){
        .pull = leading_number(variable("CI_MERGE_REQUEST_IID")),
        .sha = either(source, commit), /* the first is set only for merged results and merge trains */
        .merge = source && commit && strcmp(source, commit) != 0 ? commit : NULL,
        .target = either(variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"), variable("CI_DEFAULT_BRANCH")),
        .base = variable(on_target ? "CI_MERGE_REQUEST_TARGET_BRANCH_SHA" : "CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        .before = variable("CI_COMMIT_BEFORE_SHA"),
        .pipeline = variable("CI_PIPELINE_ID"),
        .pipeline_sha = commit,
        .pipeline_project = variable("CI_PROJECT_ID"),
    };
}

rs_status rs_job_detect(rs_job *job, rs_error *err) {
    *job = (rs_job){.detected = true};
    /* Their runners set GitHub's variables too. */
    if (variable("FORGEJO_ACTIONS") || variable("GITEA_ACTIONS")) return read_actions(job, RS_GITEA, err);
    if (variable("GITHUB_ACTIONS")) return read_actions(job, RS_GITHUB, err);
    if (variable("GITLAB_CI"))
        read_gitlab(job);
    else
        job->detected = false;
    return RS_OK;
}

void rs_job_free(rs_job *job) {
    json_decref(job->payload);
    json_decref(job->strings);
    *job = (rs_job){0};
}

rs_status rs_job_add_summary(const char *markdown, rs_error *err) {
    const char *path = variable("GITHUB_STEP_SUMMARY");
    if (!path) return RS_OK;
    FILE *file = fopen(path, "ae");
    bool written = file && fprintf(file, "%s\n", markdown) >= 0;
    if (file && fclose(file) != 0) written = false;
    return written ? RS_OK : rs_fail(err, RS_IO, "cannot write the job summary %s: %s", path, strerror(errno));
}
