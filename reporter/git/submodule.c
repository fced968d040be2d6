#include "reporter/git/submodule.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/progress.h"

/* As for `git submodule`, the URL is the repository's word and not the user's, so git allows only safe protocols. */
static const char *const own_repository[] = {RS_GIT_OWN_REPOSITORY, "GIT_PROTOCOL_FROM_USER=0", NULL};

#define IN(path) (&(rs_git_context){.folder = (path), .environment = own_repository})

static bool is_repository(const char *folder) {
    rs_path path;
    return rs_path_join(&path, folder, ".git", &(rs_error){0}) == RS_OK && access(path.text, F_OK) == 0;
}

static bool has_commit(const char *folder, const char *commit) {
    return rs_git(NULL, IN(folder), RS_GIT_ARGS("cat-file", "-e", commit), &(rs_error){0}) == RS_OK;
}

static bool is_in_users_commit(const rs_submodule *submodule) {
    char *entry = NULL;
    rs_git(&entry, IN(submodule->checkout), RS_GIT_ARGS("ls-tree", "HEAD", "--", submodule->path), &(rs_error){0});
    bool found = entry && rs_after(entry, "160000 ");
    free(entry);
    return found;
}

/* "../NAME" starts at the superproject's origin. */
static rs_status make_absolute(char **url, const char *checkout, rs_error *err) {
    const char *rest = *url;
    if (!rs_after(rest, "./") && !rs_after(rest, "../")) return RS_OK;
    char *origin;
    if (rs_git(&origin, IN(checkout), RS_GIT_ARGS("remote", "get-url", "origin"), err) != RS_OK &&
        !(origin = strdup(checkout)))
        return rs_fail_memory(err);
    int length = (int)strlen(origin) - rs_ends_with(origin, "/");
    char separator = '/';
    for (; rs_after(rest, "./") || rs_after(rest, "../"); rest = strchr(rest, '/') + 1) {
        if (rest[1] != '.') continue;
        while (length > 0 && !strchr("/:", origin[--length])) continue;
        separator = origin[length];
    }
    rs_status status = rs_string_format(url, err, "%.*s%c%s", length, origin, separator, rest);
    free(origin);
    return status;
}

static rs_status read_url(char **url, const rs_submodule *submodule, rs_error *err) {
    char *key = NULL;
    rs_status status;
    RS_CHECK(rs_git(&key, IN(submodule->tree),
                    RS_GIT_ARGS("config", "--file", ".gitmodules", "--name-only", "--fixed-value", "--get-regexp",
                                "\\.path$", submodule->path),
                    err));
    RS_CHECK(rs_string_format(&key, err, "%.*surl", (int)(strcspn(key, "\n") - strlen("path")), key));
    RS_CHECK(rs_git(url, IN(submodule->tree), RS_GIT_ARGS("config", "--file", ".gitmodules", "--get", key), err));
    status = make_absolute(url, submodule->checkout, err);
done:
    free(key);
    return status;
}

/* A server need not hand out a commit by its id, but then one of its branches or tags must lead to it. */
static rs_status fetch_from(const char *folder, const char *url, bool may_cut, const rs_submodule *submodule,
                            rs_error *err) {
    const rs_remote *remote = submodule->remote;
    rs_status status = rs_remote_git_in(NULL, remote, *IN(folder),
                                        RS_GIT_ARGS("fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
                                                    may_cut ? "--depth=1" : "--quiet", "--", url, submodule->commit),
                                        err);
    if (status != RS_INVALID || !strstr(err->message, "unadvertised object")) return status;
    RS_TRY(rs_remote_git_in(NULL, remote, *IN(folder),
                            RS_GIT_ARGS("fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
                                        may_cut ? "--depth=2147483647" : "--quiet", "--", url,
                                        "+refs/heads/*:refs/relspeed/heads/*", "+refs/tags/*:refs/relspeed/tags/*"),
                            err));
    return has_commit(folder, submodule->commit) ? RS_OK
                                                 : rs_fail(err, RS_INVALID, "its repository has no such commit");
}

/* The copy's own origin has the user's settings. The commit's URL may be another, and a CI has no key for SSH. */
static rs_status fetch(const char *folder, bool is_new, const rs_submodule *submodule, rs_error *err) {
    bool may_cut = is_new || rs_checkout_is_shallow(folder);
    rs_status status = is_new ? RS_INVALID : fetch_from(folder, "origin", may_cut, submodule, err);
    if (status != RS_INVALID) return status;
    char *url = NULL;
    rs_text web = {0};
    RS_CHECK(read_url(&url, submodule, err));
    if (is_new) RS_CHECK(rs_git(NULL, IN(folder), RS_GIT_ARGS("config", "remote.origin.url", url), err));
    status = fetch_from(folder, url, may_cut, submodule, err);
    if (status == RS_INVALID && !rs_after(url, "http")) rs_remote_add_web_url(&web, url);
    if (web.size) status = fetch_from(folder, web.data, may_cut, submodule, err);
done:
    rs_text_free(&web);
    free(url);
    return status;
}

/* It may be a private one that the benchmark never needed. A build that does need it will say so. */
static rs_status fetch_into_tree(rs_path *source, const rs_submodule *submodule, rs_error *err) {
    RS_TRY(rs_path_join(source, submodule->tree, submodule->path, err));
    if (is_repository(source->text) && has_commit(source->text, submodule->commit)) return RS_OK;
    RS_TRY(rs_git(NULL, IN(source->text), RS_GIT_ARGS("init", "--quiet"), err));
    rs_status status = fetch(source->text, true, submodule, err);
    if (status != RS_INVALID) return status;
    rs_note("relspeed: going on without the submodule %s, as %s", submodule->path, err->message);
    source->text[0] = '\0';
    return RS_OK;
}

rs_status rs_submodule_find_source(rs_path *source, const rs_submodule *submodule, rs_error *err) {
    RS_TRY(rs_path_join(source, submodule->checkout, submodule->path, err));
    if (is_repository(source->text))
        return has_commit(source->text, submodule->commit) ? RS_OK : fetch(source->text, false, submodule, err);
    source->text[0] = '\0';
    return is_in_users_commit(submodule) ? RS_OK : fetch_into_tree(source, submodule, err);
}
