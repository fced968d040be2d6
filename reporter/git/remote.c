#include "reporter/git/remote.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"

/* printf is built into the shell, so the token is in no argument list. */
#define HELPER "!f() { printf 'username=x-access-token\\npassword=%s\\n' \"$RELSPEED_TOKEN\"; }; f"

enum { MAX_WORDS = 48, LONGEST_PAUSE_S = 10 };

bool rs_checkout_is_shallow(const char *folder) {
    char *answer = NULL;
    rs_git(&answer,
           &(rs_git_context){.folder = folder, .environment = folder ? RS_GIT_ARGS(RS_GIT_OWN_REPOSITORY) : NULL},
           RS_GIT_ARGS("rev-parse", "--is-shallow-repository"), &(rs_error){0});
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

typedef struct {
    const char *items[MAX_WORDS + 1];
    size_t count;
} word_list;

static void append(word_list *list, const char *const *words) {
    for (; words && *words; words++) {
        assert(list->count < MAX_WORDS);
        list->items[list->count++] = *words;
    }
}

/* Other helpers are switched off, since they might store the token, and so are hooks, which would inherit it. */
static rs_status try_git(char **output, const rs_remote *remote, bool with_token, rs_git_context context,
                         const char *const *args, rs_error *err) {
    rs_status status = RS_OK;
    char *authority = NULL, *helper = NULL, *variable = NULL;
    word_list all = {0}, environment = {0};
    const char *url = remote->url ? remote->url : "", *host = strstr(url, "//");
    int origin_length = host ? (int)(host + 2 + strcspn(host + 2, "/") - url) : (int)strlen(url);
    append(&environment, RS_GIT_ARGS("GIT_TERMINAL_PROMPT=0", "LC_ALL=C"));
    append(&environment, context.environment);
    if (remote->url && remote->ca_file) {
        RS_CHECK(rs_string_format(&authority, err, "http.%.*s.sslCAInfo=%s", origin_length, url, remote->ca_file));
        append(&all, RS_GIT_ARGS("-c", authority));
    }
    if (with_token) {
        RS_CHECK(rs_string_format(&helper, err, "credential.%.*s.helper=%s", origin_length, url, HELPER));
        RS_CHECK(rs_string_format(&variable, err, "RELSPEED_TOKEN=%s", remote->token));
        append(&all, RS_GIT_ARGS("-c", "core.hooksPath=/dev/null", "-c", "credential.helper=", "-c", helper));
        append(&environment, RS_GIT_ARGS(variable));
    }
    append(&all, args);
    context.environment = environment.items;
    status = rs_git(output, &context, all.items, err);
done:
    free(authority);
    free(helper);
    free(variable);
    return status;
}

rs_status rs_remote_git_in(char **output, const rs_remote *remote, rs_git_context context, const char *const *args,
                           rs_error *err) {
    rs_status status = try_git(output, remote, false, context, args, err);
    return status == RS_INVALID && remote->url && remote->token ? try_git(output, remote, true, context, args, err)
                                                                : status;
}

rs_status rs_remote_git(char **output, const rs_remote *remote, const char *const *args, rs_error *err) {
    return rs_remote_git_in(output, remote, (rs_git_context){0}, args, err);
}

static bool tells_of_an_outage(const char *message) {
    static const char *const signs[] = {"returned error: 5",  "returned error: 429", "Failed to connect",
                                        "Connection refused", "Connection reset",    "timed out",
                                        "Empty reply",        "early EOF",           "Could not resolve host"};
    for (size_t i = 0; i < RS_COUNT(signs); i++)
        if (strstr(message, signs[i])) return true;
    return false;
}

rs_status rs_remote_fetch(const rs_remote *remote, const char *first, const char *second, int depth, rs_error *err) {
    char limit[32] = "--quiet"; /* a full clone must stay one */
    bool shallow = rs_checkout_is_shallow(NULL);
    if (shallow) snprintf(limit, sizeof limit, depth ? "--depth=%d" : "--unshallow", depth);
    double deadline_s = rs_now_s() + (shallow ? remote->max_wait_s : 0);
    for (int failed = 0;; failed++) {
        rs_status status = rs_remote_git(NULL, remote,
                                         RS_GIT_ARGS("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", limit,
                                                     "--", "origin", first, second),
                                         err);
        double left_s = deadline_s - rs_now_s();
        if (status != RS_INVALID || left_s <= 0 || !tells_of_an_outage(err->message)) return status;
        if (!failed) rs_note("relspeed: trying again for up to %s, as %s", rs_duration(left_s).text, err->message);
        rs_sleep_s(fmin(left_s, fmin(0.5 * (failed + 1), LONGEST_PAUSE_S)));
    }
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
