#include "reporter/forge/forge.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "reporter/forge/dialect.h"
#include "reporter/forge/url.h"

/* The tightest limits among the forges: GitHub's and GitLab's. */
enum { MAX_DESCRIPTION = 140, MAX_STATUS_URL = 255 };

static const rs_dialect *const dialects[] = {
    [RS_GITHUB] = &rs_github, [RS_GITLAB] = &rs_gitlab, [RS_GITEA] = &rs_gitea};

const char *rs_forge_name(rs_forge_kind kind) { return dialects[kind]->name; }

static bool is_segment(const char *name, size_t length) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return strspn(name, allowed) == length && strspn(name, ".") < length;
}

static rs_status set_repo(rs_forge *forge, const char *repo, rs_error *err) {
    const char *slash = strchr(repo, '/');
    bool plain = slash && is_segment(repo, (size_t)(slash - repo)) && is_segment(slash + 1, strlen(slash + 1));
    if (!plain && !forge->dialect->encodes_repo)
        return rs_fail(err, RS_INVALID, "the repository is \"%s\"; give --repo as OWNER/NAME", repo);
    rs_text url = {0};
    rs_text_addf(&url, "%s/%s/", forge->api_url, forge->dialect->repos);
    (forge->dialect->encodes_repo ? rs_url_add_encoded : rs_text_add)(&url, repo);
    char *repo_url;
    RS_TRY(rs_text_take(&repo_url, &url, err));
    free(forge->repo_url);
    forge->repo_url = repo_url;
    return RS_OK;
}

static rs_status set_api_url(rs_forge *forge, const char *url, rs_error *err) {
    if (!url) return rs_fail(err, RS_INVALID, "the forge's address is unknown; give --api-url https://HOST/api/v1");
    RS_TRY(rs_url_check_base(url, err));
    size_t length = strlen(url);
    while (url[length - 1] == '/') length--;
    return rs_string_format(&forge->api_url, err, "%.*s", (int)length, url);
}

rs_status rs_forge_open(rs_forge **out, rs_forge_kind kind, const char *api_url, const char *repo,
                        const rs_http_options *http, rs_error *err) {
    rs_status status;
    rs_forge *forge = calloc(1, sizeof *forge);
    if (!forge) return rs_fail_memory(err);
    forge->dialect = dialects[kind];
    rs_http_options options = *http;
    options.headers = forge->dialect->headers;
    RS_CHECK(set_api_url(forge, api_url ? api_url : forge->dialect->public_api_url, err));
    RS_CHECK(set_repo(forge, repo, err));
    RS_CHECK(rs_http_create(&forge->http, &options, err));
    *out = forge;
    return RS_OK;
done:
    rs_forge_close(forge);
    return status;
}

void rs_forge_close(rs_forge *forge) {
    if (!forge) return;
    rs_http_destroy(forge->http);
    free(forge->api_url);
    free(forge->repo_url);
    free(forge);
}

void rs_forge_set_patient(rs_forge *forge, bool patient) { rs_http_set_patient(forge->http, patient); }

const char *rs_forge_advice(const rs_forge *forge) {
    switch (rs_http_last(forge->http).code) {
    case 401: return "the token is wrong or has expired";
    case 403: return forge->dialect->permissions;
    case 404: return "check --api-url, --repo and --pr, and that the token can see the repository";
    default: return NULL;
    }
}

rs_status rs_forge_call(json_t **reply, rs_forge *forge, const char *method, json_t *body, rs_error *err,
                        const char *format, ...) {
    char *path = NULL, *url = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&path, format, arguments) < 0) path = NULL;
    va_end(arguments);
    rs_status status = path ? rs_string_format(&url, err, "%s/%s", forge->repo_url, path) : rs_fail_memory(err);
    if (status == RS_OK)
        status = rs_http_send(reply, forge->http, &(rs_http_request){.method = method, .url = url, .body = body}, err);
    json_decref(body);
    free(url);
    free(path);
    return status;
}

static rs_pull view_pull(const rs_dialect *dialect, const json_t *json) {
    rs_pull pull = {.number = json_integer_value(json_object_get(json, dialect->number_key)), .json = (json_t *)json};
    dialect->read_pull(&pull);
    return pull;
}

/* GitLab redirects only reads of a renamed project, so writes go by the id that a read gave. */
static rs_status learn_project_id(rs_forge *forge, const rs_pull *pull, rs_error *err) {
    json_int_t id = json_integer_value(json_object_get(pull->json, "project_id"));
    if (!forge->dialect->encodes_repo || id <= 0) return RS_OK;
    char digits[24];
    snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, id);
    return set_repo(forge, digits, err);
}

rs_status rs_pull_read(rs_pull *pull, rs_forge *forge, long number, rs_error *err) {
    json_t *json;
    *pull = (rs_pull){.number = number};
    RS_TRY(rs_forge_call(&json, forge, "GET", NULL, err, "%s/%ld", forge->dialect->pulls, number));
    *pull = view_pull(forge->dialect, json);
    pull->number = number;
    if (json && !pull->head_sha) return rs_fail(err, RS_IO, "the forge names no head for pull request %ld", number);
    return learn_project_id(forge, pull, err);
}

typedef struct {
    const rs_dialect *dialect;
    const char *sha;
} pull_search;

static bool is_open_at(const json_t *item, const void *context) {
    const pull_search *search = context;
    const char *state = rs_json_get_string(item, "state"), *head = view_pull(search->dialect, item).head_sha;
    return state && rs_after(state, "open") && head && strcmp(head, search->sha) == 0;
}

rs_status rs_pull_find(rs_pull *pull, rs_forge *forge, const char *sha, const char *source, rs_error *err) {
    rs_status status;
    json_t *found = NULL;
    char *url = NULL;
    rs_text text = {0};
    *pull = (rs_pull){0};
    rs_text_addf(&text, "%s/", forge->repo_url);
    forge->dialect->list_pulls(&text, sha, source);
    RS_CHECK(rs_text_take(&url, &text, err));
    RS_CHECK(rs_http_list(&found, forge->http, url, is_open_at, &(pull_search){forge->dialect, sha}, err));
    *pull = view_pull(forge->dialect, json_incref(json_array_get(found, 0)));
    status = learn_project_id(forge, pull, err);
done:
    json_decref(found);
    free(url);
    return status;
}

rs_status rs_pull_find_merged(rs_pull *pull, rs_forge *forge, const char *sha, rs_error *err) {
    const rs_dialect *dialect = forge->dialect;
    json_t *reply;
    *pull = (rs_pull){0};
    RS_TRY(rs_forge_call(&reply, forge, "GET", NULL, err, "%s/%s/%s", dialect->commits, sha, dialect->commit_pulls));
    for (size_t i = 0; !pull->json && i < (json_is_array(reply) ? json_array_size(reply) : 1); i++) {
        json_t *item = json_is_array(reply) ? json_array_get(reply, i) : reply;
        if (rs_json_get_string(item, "merged_at")) *pull = view_pull(dialect, json_incref(item));
    }
    json_decref(reply);
    return RS_OK;
}

/* A label is an object, or on GitLab just its name. */
static const json_t *find_label(const rs_pull *pull, const char *wanted) {
    const json_t *labels = json_object_get(pull->json, "labels");
    for (size_t i = 0; i < json_array_size(labels); i++) {
        const json_t *label = json_array_get(labels, i);
        const char *name = json_is_string(label) ? json_string_value(label) : rs_json_get_string(label, "name");
        if (name && strcasecmp(name, wanted) == 0) return label;
    }
    return NULL;
}

bool rs_pull_has_label(const rs_pull *pull, const char *label) { return label && *label && find_label(pull, label); }

rs_status rs_pull_remove_label(rs_forge *forge, const rs_pull *pull, const char *label, rs_error *err) {
    rs_status status = forge->dialect->remove_label(forge, pull->number, find_label(pull, label), err);
    if (status == RS_OK || rs_http_last(forge->http).code != 404) return status;
    /* 404 is the answer for a label that is gone, and also for a token that may not remove it. */
    rs_pull now;
    bool gone = rs_pull_read(&now, forge, pull->number, &(rs_error){0}) == RS_OK && !find_label(&now, label);
    rs_pull_free(&now);
    return gone ? RS_OK : status;
}

typedef struct {
    const rs_dialect *dialect;
    const char *label;
} labelling_search;

static bool adds_label(const json_t *event, const void *context) {
    const labelling_search *search = context;
    const char *kind = rs_json_get_string(event, search->dialect->labelling_key);
    const char *name = rs_json_get_string(json_object_get(event, "label"), "name");
    return kind && name && !strcmp(kind, search->dialect->labelling_value) && !strcasecmp(name, search->label);
}

rs_status rs_pull_find_labelling(rs_label_event *event, rs_forge *forge, long number, const char *label,
                                 rs_error *err) {
    const rs_dialect *dialect = forge->dialect;
    char *url = NULL;
    json_t *found = NULL;
    *event = (rs_label_event){0};
    RS_TRY(
        rs_string_format(&url, err, "%s/%s/%ld/%s", forge->repo_url, dialect->threads, number, dialect->label_events));
    rs_status status = rs_http_list(&found, forge->http, url, adds_label, &(labelling_search){dialect, label}, err);
    for (size_t i = 0; i < json_array_size(found); i++) {
        json_int_t id = json_integer_value(json_object_get(json_array_get(found, i), "id"));
        const char *time = rs_json_get_string(json_array_get(found, i), "created_at");
        if (id <= event->id) continue;
        event->id = id;
        snprintf(event->time, sizeof event->time, "%s", time ? time : "");
    }
    json_decref(found);
    free(url);
    return status;
}

void rs_pull_free(rs_pull *pull) {
    json_decref(pull->json);
    *pull = (rs_pull){0};
}

/* GitHub refuses a long description, and one with a character of four bytes. */
static json_t *fit_description(const char *text) {
    rs_text valid = {0}, fitted = {0};
    rs_text_add_utf8(&valid, text, strlen(text));
    const char *at = rs_text_view(&valid);
    for (int count = 0; *at && count < MAX_DESCRIPTION; count++) {
        size_t bytes = 1;
        while ((at[bytes] & 0xc0) == 0x80) bytes++;
        rs_text_add_bytes(&fitted, bytes < 4 ? at : "?", bytes < 4 ? bytes : 1);
        at += bytes;
    }
    json_t *description = json_string(rs_text_view(&fitted));
    rs_text_free(&valid);
    rs_text_free(&fitted);
    return description;
}

static rs_status describe_status(json_t **body, const rs_dialect *dialect, const rs_commit_status *commit,
                                 rs_error *err) {
    RS_TRY(rs_json_put(body, "state", json_string(dialect->states[commit->state]), err));
    RS_TRY(rs_json_put(body, dialect->context_key, rs_json_string(commit->context), err));
    RS_TRY(rs_json_put(body, "description", fit_description(commit->description), err));
    if (commit->url && strlen(commit->url) <= MAX_STATUS_URL)
        RS_TRY(rs_json_put(body, "target_url", rs_json_string(commit->url), err));
    double pipeline;
    if (commit->pipeline && rs_parse_number(&pipeline, commit->pipeline))
        RS_TRY(rs_json_put(body, "pipeline_id", rs_json_number(pipeline), err));
    return RS_OK;
}

/* Only the newest status of a context counts, so one that may have arrived is safe to send again. */
rs_status rs_forge_set_status(rs_forge *forge, const rs_commit_status *commit, rs_error *err) {
    if (!forge->dialect->states[commit->state]) return RS_OK;
    rs_status status;
    json_t *body = NULL;
    rs_forge owner = {.dialect = forge->dialect, .http = forge->http, .api_url = forge->api_url};
    if (commit->project) RS_CHECK(set_repo(&owner, commit->project, err));
    RS_CHECK(describe_status(&body, forge->dialect, commit, err));
    status = rs_forge_call(NULL, commit->project ? &owner : forge, "POST", json_incref(body), err, "statuses/%s",
                           commit->sha);
done:
    json_decref(body);
    free(owner.repo_url);
    return status;
}
