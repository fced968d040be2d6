#include "reporter/init/workflow.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/init/project.h"

static const char github_template[] = {
#include "templates/github/speed.yml.bytes"
};
static const char gitlab_template[] = {
#include "templates/gitlab/speed.yml.bytes"
};

/* In the order in which files decide: a mirror on Gitea often keeps its .github. */
static const struct {
    rs_workflow_kind kind;
    const char *host_word, *file;
} signs[] = {
    {RS_WORKFLOW_FORGEJO, "forgejo", ".forgejo"}, {RS_WORKFLOW_FORGEJO, "codeberg", ".forgejo"},
    {RS_WORKFLOW_GITEA, "gitea", ".gitea"},       {RS_WORKFLOW_GITLAB, "gitlab", ".gitlab-ci.yml"},
    {RS_WORKFLOW_GITHUB, "github", ".github"},
};

static const char *host_of(const char *url) {
    const char *slashes = strstr(url, "://");
    return slashes ? slashes + 3 : url;
}

rs_status rs_workflow_guess(rs_workflow_kind *kind, const char *origin, rs_error *err) {
    const char *host = host_of(origin);
    for (size_t i = 0; i < RS_COUNT(signs); i++) {
        *kind = signs[i].kind;
        if (memmem(host, strcspn(host, "/"), signs[i].host_word, strlen(signs[i].host_word))) return RS_OK;
    }
    for (size_t i = 0; i < RS_COUNT(signs); i++) {
        *kind = signs[i].kind;
        if (rs_is_present(signs[i].file)) return RS_OK;
    }
    return rs_fail(err, RS_INVALID, "cannot tell which forge this repository is on; give --forge " RS_WORKFLOW_KINDS);
}

const char *rs_workflow_path(rs_workflow_kind kind) {
    static const char *const paths[] = {[RS_WORKFLOW_GITHUB] = ".github/workflows/speed.yml",
                                        [RS_WORKFLOW_GITLAB] = ".gitlab/speed.yml",
                                        [RS_WORKFLOW_GITEA] = ".gitea/workflows/speed.yml",
                                        [RS_WORKFLOW_FORGEJO] = ".forgejo/workflows/speed.yml",
                                        [RS_WORKFLOW_NONE] = NULL};
    return paths[kind];
}

static rs_status replace(char **text, const char *old, const char *new, rs_error *err) {
    const char *found = strstr(*text, old);
    assert(found && "a template has changed");
    return rs_string_format(text, err, "%.*s%s%s", (int)(found - *text), *text, new, found + strlen(old));
}

static rs_status fit_gitea(char **text, rs_error *err) {
    RS_TRY(replace(text, ", merge_group", "", err));
    RS_TRY(replace(text, "checkout@v5", "checkout@v4", err)); /* runners that predate Node 24 refuse v5 */
    return replace(text, "{contents: read, pull-requests: write, statuses: write}",
                   "{contents: write, pull-requests: write} # setting a commit's status counts as writing contents",
                   err);
}

static rs_status fit_action(char **text, rs_workflow_kind kind, const char *source, rs_error *err) {
    bool github = kind == RS_WORKFLOW_GITHUB;
    RS_TRY(rs_string_set(text, strchr(github_template, '\n') + 1, err)); /* its first line says where to save it */
    if (!github) RS_TRY(fit_gitea(text, err));
    RS_TRY(replace(text, "- {uses: OWNER/relspeed@main, with: {build: make, run: ./bench}}",
                   "# Install here what the build and the benchmark need. Their commands are in relspeed.json.\n"
                   "      - uses: OWNER/relspeed@main",
                   err));
    return replace(text, "OWNER/relspeed", github ? strchr(host_of(source), '/') + 1 : source, err);
}

static rs_status fit_gitlab(char **text, const char *source, rs_error *err) {
    RS_TRY(rs_string_set(text, gitlab_template, err));
    RS_TRY(replace(text, "Paste into .gitlab-ci.yml, or include it.", "Include this in .gitlab-ci.yml.", err));
    RS_TRY(replace(text, "    RELSPEED_BUILD: make\n    RELSPEED_RUN: ./bench\n", "", err));
    RS_TRY(replace(text, " --build \"$RELSPEED_BUILD\" --run \"$RELSPEED_RUN\"", "", err));
    RS_TRY(replace(text, "  script:\n",
                   "    # Install here what the build and the benchmark need. Their commands are in relspeed.json.\n"
                   "  script:\n",
                   err));
    return replace(text, "https://HOST/OWNER/relspeed", source, err);
}

rs_status rs_workflow_make(char **out, rs_workflow_kind kind, const char *source, rs_error *err) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.~%:/-";
    *out = NULL;
    if (!strchr(host_of(source), '/') || source[strspn(source, plain)])
        return rs_fail(err, RS_INVALID, "--source must be a repository's address, such as https://HOST/OWNER/relspeed");
    return kind == RS_WORKFLOW_GITLAB ? fit_gitlab(out, source, err) : fit_action(out, kind, source, err);
}
