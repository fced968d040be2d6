#include "reporter/forge/token.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define FOR(forge) (1u << (forge))

/* In order of preference. */
static const struct {
    const char *name;
    unsigned forges;
    bool for_any_actions; /* Gitea's and Forgejo's runners call their own token so */
} sources[] = {
    {"RELSPEED_TOKEN", ~0u, false},         {"GITLAB_TOKEN", FOR(RS_GITLAB), false},
    {"GITEA_TOKEN", FOR(RS_GITEA), false},  {"FORGEJO_TOKEN", FOR(RS_GITEA), false},
    {"GITHUB_TOKEN", FOR(RS_GITHUB), true}, {"GH_TOKEN", FOR(RS_GITHUB), false},
};

/* unsetenv alone would leave the value in /proc/PID/environ, where a child can read it. */
static void wipe(const char *name) {
    char *value = getenv(name);
    if (value) memset(value, 0, strlen(value));
    unsetenv(name);
}

static void wipe_holders(const char *secret) {
    if (strlen(secret) < RS_SHORTEST_TOKEN) return;
    for (size_t i = 0; environ[i];) {
        char name[256];
        const char *entry = environ[i];
        size_t length = strcspn(entry, "=");
        snprintf(name, sizeof name, "%.*s", (int)length, entry);
        if (strstr(entry + length, secret)) wipe(name);
        i += environ[i] == entry; /* a removal moves the next entry here */
    }
}

static rs_status check_characters(const char *name, const char *token, rs_error *err) {
    for (; *token; token++)
        if (*token <= ' ' || *token > '~')
            return rs_fail(err, RS_INVALID, "%s holds a space, a line break or the like; set it to the token alone",
                           name);
    return RS_OK;
}

rs_status rs_token_take(char **token, rs_forge_kind forge, const rs_job *job, rs_error *err) {
    char *values[RS_COUNT(sources)] = {0};
    rs_status status = RS_OK;
    for (size_t i = 0; i < RS_COUNT(sources); i++) RS_CHECK(rs_string_set(&values[i], getenv(sources[i].name), err));
    for (size_t i = 0; i < RS_COUNT(sources); i++) {
        if (!values[i]) continue;
        const char *value = rs_trim(values[i]);
        wipe(sources[i].name);
        wipe_holders(value);
        bool fits =
            (sources[i].forges & FOR(forge)) || (sources[i].for_any_actions && job->event && job->forge == forge);
        if (*token || !*value || !fits) continue;
        RS_CHECK(check_characters(sources[i].name, value, err));
        RS_CHECK(rs_string_set(token, value, err));
    }
done:
    for (size_t i = 0; i < RS_COUNT(sources); i++) free(values[i]);
    return status;
}
