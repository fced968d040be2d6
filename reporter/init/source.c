#include "reporter/init/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commit.h"
#include "reporter/git/remote.h"
#include "reporter/init/search.h"

static bool is_commit_id(const char *text) { return strlen(text) >= 40 && !text[strspn(text, "0123456789abcdef")]; }

static rs_status set_url(rs_source *source, const char *remote, rs_error *err) {
    rs_text web = {0};
    rs_remote_add_web_url(&web, remote);
    free(source->url);
    source->url = NULL;
    return rs_text_take(&source->url, &web, err);
}

/* A workflow on GitHub can use only an action that is on its own server, or on github.com. */
static bool can_serve(const char *url, const char *origin, rs_workflow_kind kind) {
    bool same_server = *origin && !strncmp(url, origin, (size_t)rs_server_length(origin) + 1);
    return *url && (kind != RS_WORKFLOW_GITHUB || same_server || rs_after(url, "https://github.com/"));
}

static rs_status choose_url(rs_source *source, const char *origin, rs_workflow_kind kind, rs_error *err) {
    RS_TRY(set_url(source, RELSPEED_ORIGIN, err));
    if (can_serve(source->url, origin, kind)) return RS_OK;
    source->is_guess = true;
    if (!*origin) return rs_string_set(&source->url, "https://HOST/OWNER/relspeed", err);
    return rs_string_format(&source->url, err, "%.*s/relspeed", (int)(strrchr(origin, '/') - origin), origin);
}

/* Of an annotated tag, the last line has the commit. */
static rs_status ask_for_commit(rs_source *source, const char *revision, rs_error *err) {
    char peeled[256], *listing = NULL;
    snprintf(peeled, sizeof peeled, "%s^{}", revision);
    rs_status status = rs_remote_git(&listing, &(rs_remote){0},
                                     RS_GIT_ARGS("ls-remote", "--exit-code", "--", source->url, revision, peeled), err);
    if (status != RS_OK)
        return rs_fail(err, status, "cannot find %s in %s, to pin the job to its commit; give --source URL@COMMIT (%s)",
                       revision, source->url, err->message);
    const char *last = strrchr(listing, '\n') ? strrchr(listing, '\n') + 1 : listing;
    status = rs_string_format(&source->commit, err, "%.*s", (int)strspn(last, "0123456789abcdef"), last);
    free(listing);
    return status;
}

rs_status rs_choose_source(rs_source *source, const char *given, const char *origin, rs_workflow_kind kind,
                           rs_error *err) {
    const char *slash = given ? strrchr(given, '/') : NULL, *at = slash ? strchr(slash, '@') : NULL;
    if (given) {
        char url[1024];
        snprintf(url, sizeof url, "%.*s", (int)(at ? (size_t)(at - given) : strlen(given)), given);
        RS_TRY(set_url(source, url, err));
    } else {
        RS_TRY(choose_url(source, origin, kind, err));
    }
    if (!source->url[rs_server_length(source->url)] || source->url[strspn(source->url, RS_PLAIN_CHARACTERS "~%:/")])
        return rs_fail(err, RS_INVALID, "--source must be a repository's address, such as https://HOST/OWNER/relspeed");
    const char *revision = at ? at + 1 : *RELSPEED_COMMIT_ID ? RELSPEED_COMMIT_ID : "HEAD";
    return is_commit_id(revision) ? rs_string_set(&source->commit, revision, err)
                                  : ask_for_commit(source, revision, err);
}

void rs_source_free(rs_source *source) {
    free(source->url);
    free(source->commit);
}
