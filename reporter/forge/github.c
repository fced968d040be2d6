/* GitHub and GitHub Enterprise Server. */
#include "reporter/forge/dialect.h"
#include "reporter/forge/url.h"

void rs_github_read_pull(rs_pull *pull) {
    pull->head_sha = rs_json_get_string(json_object_get(pull->json, "head"), "sha");
    pull->target = rs_json_get_string(json_object_get(pull->json, "base"), "ref");
}

/* The list by commit misses the commits of forks. */
static void list_pulls(rs_text *path, const char *sha, const char *source) {
    if (source) {
        rs_text_add(path, "pulls?per_page=100&state=open&head=");
        rs_url_add_encoded(path, source);
    } else {
        rs_text_addf(path, "commits/%s/pulls?per_page=100", sha);
    }
}

static rs_status remove_label(rs_forge *forge, long number, const json_t *label, rs_error *err) {
    rs_text name = {0};
    rs_url_add_encoded(&name, rs_json_get_string(label, "name"));
    if (name.failed) return rs_fail_memory(err);
    rs_status status = rs_forge_call(NULL, forge, "DELETE", NULL, err, "issues/%ld/labels/%s", number, name.data);
    rs_text_free(&name);
    return status;
}

const rs_dialect rs_github = {
    .name = "github",
    .public_api_url = "https://api.github.com",
    .headers = {"Accept: application/vnd.github+json"},
    .ci_logins = {"github-actions[bot]"},
    .permissions = "the token needs \"pull-requests: write\" and \"statuses: write\". That of a pull request from a "
                   "fork is read-only: post from a second workflow, as docs/bot.md shows under \"Forks\"",
    RS_GITHUB_SHAPE,
    .paging = "?per_page=100",
    .commit_pulls = "pulls",
    .label_events = "events?per_page=100",
    .labelling_key = "event",
    .labelling_value = "labeled",
    .list_pulls = list_pulls,
    .remove_label = remove_label,
};
