/* GitLab. */
#include "reporter/forge/dialect.h"

static void read_pull(rs_pull *pull) {
    pull->head_sha = rs_json_get_string(pull->json, "sha");
    pull->target = rs_json_get_string(pull->json, "target_branch");
}

static void list_pulls(rs_text *path, const char *sha, const char *source) {
    (void)source;
    rs_text_addf(path, "repository/commits/%s/merge_requests?per_page=100", sha);
}

static rs_status remove_label(rs_forge *forge, long number, const json_t *label, rs_error *err) {
    json_t *body = json_pack("{s:s}", "remove_labels", json_string_value(label));
    if (!body) return rs_fail_memory(err);
    return rs_forge_call(NULL, forge, "PUT", body, err, "merge_requests/%ld", number);
}

const rs_dialect rs_gitlab = {
    .name = "gitlab",
    .public_api_url = "https://gitlab.com/api/v4",
    .headers = {"Accept: application/json"},
    .permissions = "RELSPEED_TOKEN must hold an access token with the scope \"api\" and the Developer role, or "
                   "on a protected branch a role that may merge into it; CI_JOB_TOKEN cannot post",
    .repos = "projects",
    .pulls = "merge_requests",
    .threads = "merge_requests",
    .comments = "notes",
    .paging = "?per_page=100&sort=asc",
    .encodes_repo = true,
    .nests_comments = true,
    .edit_verb = "PUT",
    .number_key = "iid",
    .author_key = "author",
    .login_key = "username",
    .context_key = "name",
    .states = {"success", "failed", "failed", "running",
               "canceled"}, /* a status left running holds its pipeline open */
    .commits = "repository/commits",
    .commit_pulls = "merge_requests",
    .label_events = "resource_label_events?per_page=100",
    .labelling_key = "action",
    .labelling_value = "add",
    .read_pull = read_pull,
    .list_pulls = list_pulls,
    .remove_label = remove_label,
};
