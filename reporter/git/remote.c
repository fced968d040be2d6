#include "reporter/git/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* printf is built into the shell, so the token is in no argument list. */
#define HELPER "!f() { printf 'username=x-access-token\\npassword=%s\\n' \"$RELSPEED_TOKEN\"; }; f"
#define NO_PROMPT "GIT_TERMINAL_PROMPT=0"

enum { MAX_ARGS = 32 };

bool rs_checkout_is_shallow(void) {
    char *answer = NULL;
    rs_git(&answer, NULL, RS_GIT_ARGS("rev-parse", "--is-shallow-repository"), &(rs_error){0});
    bool shallow = answer && strcmp(answer, "true") == 0;
    free(answer);
    return shallow;
}

bool rs_checkout_is_absent(void) {
    rs_error err;
    rs_git_context in_english = {.environment = RS_GIT_ARGS("LC_ALL=C")};
    return rs_git(NULL, &in_english, RS_GIT_ARGS("rev-parse", "--git-dir"), &err) != RS_OK &&
           strstr(err.message, "not a git repository");
}

/* Other helpers are switched off, since they might store the token, and so are hooks, which would inherit it. */
static rs_status git_with_token(char **output, const rs_remote *remote, const char *const *args, rs_error *err) {
    rs_status status;
    char *helper = NULL, *variable = NULL;
    const char *host = strstr(remote->url, "//");
    int origin_length = host ? (int)(host + 2 + strcspn(host + 2, "/") - remote->url) : (int)strlen(remote->url);
    RS_CHECK(rs_string_format(&helper, err, "credential.%.*s.helper=%s", origin_length, remote->url, HELPER));
    RS_CHECK(rs_string_format(&variable, err, "RELSPEED_TOKEN=%s", remote->token));
    const char *all[MAX_ARGS + 1] = {"-c", "core.hooksPath=/dev/null", "-c", "credential.helper=", "-c", helper};
    for (size_t i = 0; i < MAX_ARGS && *args; i++)
        if (!all[i]) all[i] = *args++;
    RS_CHECK(*args ? rs_fail(err, RS_INVALID, "git: too many arguments") : RS_OK);
    status = rs_git(output, &(rs_git_context){.environment = RS_GIT_ARGS(NO_PROMPT, variable)}, all, err);
done:
    free(helper);
    free(variable);
    return status;
}

rs_status rs_remote_git(char **output, const rs_remote *remote, const char *const *args, rs_error *err) {
    rs_status status = rs_git(output, &(rs_git_context){.environment = RS_GIT_ARGS(NO_PROMPT)}, args, err);
    return status == RS_INVALID && remote->url && remote->token ? git_with_token(output, remote, args, err) : status;
}

rs_status rs_remote_fetch(const rs_remote *remote, const char *first, const char *second, int depth, rs_error *err) {
    char limit[32] = "--quiet"; /* a full clone must stay one */
    if (rs_checkout_is_shallow()) snprintf(limit, sizeof limit, depth ? "--depth=%d" : "--unshallow", depth);
    return rs_remote_git(
        NULL, remote,
        RS_GIT_ARGS("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", limit, "--", "origin", first, second),
        err);
}

rs_status rs_remote_resolve(char **commit, const rs_remote *remote, const char *revision, rs_error *err) {
    if (rs_git_resolve(commit, NULL, revision, err) == RS_OK) return RS_OK;
    RS_TRY(rs_remote_fetch(remote, revision, NULL, 1, err));
    return rs_git_resolve(commit, NULL, "FETCH_HEAD", err);
}

void rs_remote_add_web_url(rs_text *out, const char *remote) {
    const char *scheme_end = strstr(remote, "://"), *host = scheme_end ? scheme_end + 3 : remote;
    for (const char *c = host; *c && *c != '/'; c++)
        if (*c == '@') host = c + 1;
    bool web = rs_after(remote, "https://") || rs_after(remote, "http://");
    size_t host_size = strcspn(host, web ? "/" : ":/");
    const char *path = scheme_end ? strchr(host, '/') : host[host_size] == ':' ? host + host_size + 1 : NULL;
    if (!path || !host_size) return;
    path += *path == '/';
    size_t path_size = strcspn(path, "?#");
    if (path_size && path[path_size - 1] == '/') path_size--;
    if (path_size >= 4 && rs_after(path + path_size - 4, ".git")) path_size -= 4;
    rs_text_addf(out, "%s://%.*s/%.*s", rs_after(remote, "http://") ? "http" : "https", (int)host_size, host,
                 (int)path_size, path);
}
