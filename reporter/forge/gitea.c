/* Gitea and Forgejo. */
#include "reporter/forge/dialect.h"

/* The list by commit knows only merge commits. */
static void list_pulls(rs_text *path, const char *sha, const char *source) {
    (void)sha;
    (void)source;
    rs_text_add(path, "pulls?state=open&limit=50");
}

/* Gitea takes no name here. */
static rs_status remove_label(rs_forge *forge, long number, const json_t *label, rs_error *err) {
    return rs_forge_call(NULL, forge, "DELETE", NULL, err, "issues/%ld/labels/%" JSON_INTEGER_FORMAT, number,
                         json_integer_value(json_object_get(label, "id")));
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
    .list_pulls = list_pulls,
    .remove_label = remove_label,
};
