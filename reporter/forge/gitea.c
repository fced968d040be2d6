/* Gitea and Forgejo. */
#include <stdlib.h>
#include <string.h>

#include "reporter/forge/dialect.h"
#include "reporter/forge/forge.h"

/* The list by commit knows only merge commits. */
static void list_pulls(rs_text *path, const char *sha, const char *source) {
    (void)sha;
    (void)source;
    rs_text_add(path, "pulls?state=open&limit=50");
}

static rs_status set_other_labels(rs_forge *forge, long number, json_int_t unwanted, rs_error *err) {
    json_t *labels = NULL, *label, *kept = json_array();
    rs_status status;
    RS_CHECK(rs_forge_call(&labels, forge, "GET", NULL, err, "issues/%ld/labels", number));
    if (!json_is_array(labels)) RS_CHECK(rs_fail(err, RS_INVALID, "the forge's answer is no list of labels"));
    size_t i;
    json_array_foreach(labels, i, label) {
        json_int_t id = json_integer_value(json_object_get(label, "id"));
        if (id != unwanted) RS_CHECK(rs_json_push(&kept, json_integer(id), err));
    }
    json_t *body = json_pack("{s:O}", "labels", kept);
    status = body ? rs_forge_call(NULL, forge, "PUT", body, err, "issues/%ld/labels", number) : rs_fail_memory(err);
done:
    json_decref(labels);
    json_decref(kept);
    return status;
}

static rs_status delete_label(rs_forge *forge, long number, json_int_t id, rs_error *err) {
    return rs_forge_call(NULL, forge, "DELETE", NULL, err, "issues/%ld/labels/%" JSON_INTEGER_FORMAT, number, id);
}

/* Gitea takes no name here. Its 1.25 answers a workflow's own token with 500 (go-gitea/gitea#37011). Setting the other
 * labels works, but comes second, as it would undo a label that is added at the same moment. */
static rs_status remove_label(rs_forge *forge, long number, const json_t *label, rs_error *err) {
    json_int_t id = json_integer_value(json_object_get(label, "id"));
    rs_forge_set_patient(forge, false);
    rs_status status = delete_label(forge, number, id, err);
    rs_forge_set_patient(forge, true);
    if (status == RS_OK) return RS_OK;
    return rs_http_last(forge->http).code == 500 ? set_other_labels(forge, number, id, err)
                                                 : delete_label(forge, number, id, err);
}

typedef struct {
    const char *prefix, *time;
} failure_search;

/* One server writes all its times in one form, so they compare as text. */
static bool is_earlier_failure(const json_t *status, const void *context) {
    const failure_search *search = context;
    const char *state = rs_json_get_string(status, "status"), *name = rs_json_get_string(status, "context");
    const char *time = rs_json_get_string(status, "created_at");
    return state && name && time && !strcmp(state, "failure") && rs_after(name, search->prefix) &&
           strcmp(time, search->time) <= 0;
}

rs_status rs_gitea_had_failed(bool *failed, rs_forge *forge, const char *sha, const char *prefix,
                              const rs_label_event *event, rs_error *err) {
    char *url = NULL;
    json_t *found = NULL;
    RS_TRY(rs_string_format(&url, err, "%s/commits/%s/statuses?limit=50", forge->repo_url, sha));
    rs_status status =
        rs_http_list(&found, forge->http, url, is_earlier_failure, &(failure_search){prefix, event->time}, err);
    *failed = json_array_size(found) > 0;
    json_decref(found);
    free(url);
    return status;
}

const rs_dialect rs_gitea = {
    .name = "gitea",
    .headers = {"Accept: application/json"},
    .ci_logins = {"gitea-actions", "forgejo-actions"},
    .permissions = "the token's user must be able to write to the repository, with the scopes write:issue, "
                   "write:repository and read:user. A workflow's own token needs \"contents: write\" and "
                   "\"pull-requests: write\", and is read-only for a pull request from a fork",
    RS_GITHUB_SHAPE,
    .paging = "",
    .commit_pulls = "pull",
    .label_events = "timeline",
    .labelling_key = "body",
    .labelling_value = "1",
    .list_pulls = list_pulls,
    .remove_label = remove_label,
};
