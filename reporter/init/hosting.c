#include "reporter/init/hosting.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "reporter/forge/http.h"
#include "reporter/init/search.h"

enum { PROBE_TIMEOUT_S = 5 };

/* Forgejo answers as Gitea too, and a repository that has moved often keeps its .github. */
static const struct {
    rs_workflow_kind kind;
    const char *name, *host_word, *api, *file;
} forges[] = {
    {RS_WORKFLOW_FORGEJO, "Forgejo", "codeberg", NULL, NULL},
    {RS_WORKFLOW_FORGEJO, "Forgejo", "forgejo", "/api/forgejo/v1/version", ".forgejo"},
    {RS_WORKFLOW_GITEA, "Gitea", "gitea", "/api/v1/version", ".gitea"},
    {RS_WORKFLOW_GITLAB, "GitLab", "gitlab", "/api/v4/version", ".gitlab-ci.yml"},
    {RS_WORKFLOW_GITHUB, "GitHub", "github", "/api/v3/meta", ".github"},
};
enum { UNKNOWN = RS_COUNT(forges) };

int rs_server_length(const char *url) {
    const char *slashes = strstr(url, "://");
    return slashes ? (int)(slashes + 3 + strcspn(slashes + 3, "/") - url) : 0;
}

static size_t by_name(const char *origin) {
    size_t i = 0;
    while (i < UNKNOWN &&
           !memmem(origin, (size_t)rs_server_length(origin), forges[i].host_word, strlen(forges[i].host_word)))
        i++;
    return i;
}

/* No token is sent, so a server may also show an API by refusing it. One that refuses them all shows nothing. */
static size_t by_answer(const char *origin) {
    rs_http *http;
    rs_error ignored;
    if (!*origin || rs_http_create(&http, &(rs_http_options){.timeout_s = PROBE_TIMEOUT_S}, &ignored) != RS_OK)
        return UNKNOWN;
    size_t answers = UNKNOWN, refuses = UNKNOWN, n_refusing = 0;
    for (size_t i = 0; i < UNKNOWN && answers == UNKNOWN; i++) {
        char url[1024];
        json_t *reply = NULL;
        if (!forges[i].api) continue;
        snprintf(url, sizeof url, "%.*s%s", rs_server_length(origin), origin, forges[i].api);
        if (rs_http_send(&reply, http, &(rs_http_request){.method = "GET", .url = url}, &ignored) == RS_OK) answers = i;
        json_decref(reply);
        long code = rs_http_last(http).code;
        if ((code == 401 || code == 403) && n_refusing++ == 0) refuses = i;
        if (!code) break;
    }
    rs_http_destroy(http);
    return answers < UNKNOWN ? answers : n_refusing <= 2 ? refuses : UNKNOWN;
}

/* Beside an origin that is not GitHub, a .github is more likely left over than not. */
static size_t by_files(const char *origin) {
    size_t i = 0;
    while (i < UNKNOWN && !(forges[i].file && rs_is_present(forges[i].file))) i++;
    return i < UNKNOWN && forges[i].kind == RS_WORKFLOW_GITHUB && *origin ? UNKNOWN : i;
}

rs_status rs_guess_hosting(rs_workflow_kind *kind, const char *origin, rs_error *err) {
    int length = rs_server_length(origin);
    size_t i;
    if ((i = by_name(origin)) < UNKNOWN)
        printf("The forge is %s, since origin is on %.*s", forges[i].name, length, origin);
    else if ((i = by_answer(origin)) < UNKNOWN)
        printf("The forge is %s, since origin's server %.*s answers as one", forges[i].name, length, origin);
    else if ((i = by_files(origin)) < UNKNOWN)
        printf("The forge is %s, since origin does not tell and there is a %s", forges[i].name, forges[i].file);
    else
        return rs_fail(err, RS_INVALID,
                       "cannot tell which forge this repository is on; give --forge " RS_WORKFLOW_KINDS);
    puts("; --forge overrides that.");
    *kind = forges[i].kind;
    return RS_OK;
}
