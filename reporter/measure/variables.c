#include "reporter/measure/variables.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "reporter/git/git.h"
#include "reporter/read/case_names.h"
#include "reporter/secrets/text.h"

enum {
    MAX_VALUE_BYTES = 120000, /* Linux starts no program with a variable of 128 KiB */
    MAX_FILTER_BYTES = 30000, /* libstdc++'s std::regex, which Google Benchmark uses, refuses much more */
};

void rs_variables_init(rs_variables *variables, bool in_worktree) {
    static const char *const tokens[] = {"RELSPEED_TOKEN", "GITHUB_TOKEN",          "GH_TOKEN",
                                         "GITLAB_TOKEN",   "CI_JOB_TOKEN",          "GITEA_TOKEN",
                                         "FORGEJO_TOKEN",  "ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"};
    static const char *const ours[] = {"RELSPEED_OUTPUT",      "RELSPEED_CASES",  "RELSPEED_FILTER", "RELSPEED_PROFILE",
                                       "RELSPEED_SIDE",        "RELSPEED_COMMIT", "RELSPEED_DIR",    "RELSPEED_TRACE",
                                       "RELSPEED_TRACE_PROBE", "RELSPEED_TRACER"};
    static const char *const git[] = {RS_GIT_OWN_REPOSITORY};
    *variables = (rs_variables){0};
    for (size_t i = 0; i < RS_COUNT(tokens); i++) variables->changes[variables->count++] = tokens[i];
    for (size_t i = 0; i < RS_COUNT(ours); i++) variables->changes[variables->count++] = ours[i];
    for (size_t i = 0; in_worktree && i < RS_COUNT(git); i++) variables->changes[variables->count++] = git[i];
    variables->n_borrowed = variables->count;
}

void rs_variables_free(rs_variables *variables) {
    while (variables->count > variables->n_borrowed) free((char *)variables->changes[--variables->count]);
}

void rs_variables_add(rs_variables *variables, const char *format, ...) {
    assert(variables->count < RS_MAX_VARIABLES);
    char *change;
    va_list args;
    va_start(args, format);
    if (vasprintf(&change, format, args) >= 0)
        variables->changes[variables->count++] = change;
    else
        variables->failed = true;
    va_end(args);
}

void rs_variables_add_decimal_point(rs_variables *variables) {
    static const char *const overridden[] = {
        "LC_ALL",      "LC_ADDRESS",  "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
        "LC_MESSAGES", "LC_MONETARY", "LC_NAME",    "LC_PAPER", "LC_TELEPHONE",      "LC_TIME"};
    rs_variables_add(variables, "LC_NUMERIC=C");
    const char *locale = getenv("LC_ALL");
    if (!locale || !*locale || strcmp(locale, "C") == 0 || strcmp(locale, "POSIX") == 0) return;
    /* LC_ALL would win over LC_NUMERIC. LANG says the same for the other categories, once they are unset. */
    rs_variables_add(variables, "LANG=%s", locale);
    for (size_t i = 0; i < RS_COUNT(overridden); i++) rs_variables_add(variables, "%s", overridden[i]);
}

/* What is escaped here means itself in POSIX extended, ECMAScript, Python and Go expressions alike. */
static void add_literal(rs_text *pattern, const char *name, size_t size) {
    for (; size--; name++) {
        if (strchr("\\^$.|?*+()[{", *name)) rs_text_add_char(pattern, '\\');
        rs_text_add_char(pattern, *name);
    }
}

static void add_wanted(rs_text *lines, rs_text *pattern, const char *name, size_t size) {
    rs_text_addf(lines, "%s%.*s", lines->size ? "\n" : "", (int)size, name);
    if (pattern->size) rs_text_add_char(pattern, '|');
    add_literal(pattern, name, size);
}

/* A runner does not know what the reader added to tell its cases apart, so it is asked for its own name as well. */
void rs_variables_add_cases(rs_variables *variables, rs_text_list names) {
    rs_text lines = {0}, pattern = {0};
    bool fits = names.count > 0;
    for (size_t i = 0; fits && i < names.count; i++) {
        const char *name = names.items[i];
        size_t stem_size = rs_name_stem_size(name);
        add_wanted(&lines, &pattern, name, strlen(name));
        if (name[stem_size]) add_wanted(&lines, &pattern, name, stem_size);
        fits = stem_size && lines.size < MAX_VALUE_BYTES && !strchr(name, '\n') && !strstr(name, RS_HIDDEN);
    }
    if (fits) rs_variables_add(variables, "RELSPEED_CASES=%s", rs_text_view(&lines));
    if (fits && pattern.size + strlen("^()$") <= MAX_FILTER_BYTES)
        rs_variables_add(variables, "RELSPEED_FILTER=^(%s)$", rs_text_view(&pattern));
    variables->failed |= lines.failed || pattern.failed;
    rs_text_free(&lines);
    rs_text_free(&pattern);
}

void rs_variables_add_gpus(rs_variables *variables, const rs_gpu_lease *lease) {
    if (lease->count == 0) return;
    rs_text uuids = {0};
    for (size_t i = 0; i < lease->count; i++) rs_text_addf(&uuids, "%s%s", i ? "," : "", lease->gpus[i].uuid);
    rs_variables_add(variables, "CUDA_VISIBLE_DEVICES=%s", rs_text_view(&uuids));
    variables->failed |= uuids.failed;
    rs_text_free(&uuids);
}
