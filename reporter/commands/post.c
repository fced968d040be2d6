/* relspeed post: publishes a saved comparison. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/progress.h"
#include "reporter/ci/config.h"
#include "reporter/ci/revisions.h"
#include "reporter/commands/commands.h"
#include "reporter/flags.h"
#include "reporter/forge/publish.h"

typedef struct {
    const char *file;
    rs_forge_flags forge;
    rs_gate_flags gate;
    rs_suite_flags suite;
    rs_print_flags print;
} post_settings;

static const rs_option file_options[] = {
    {"file", RS_OPTION_TEXT, offsetof(post_settings, file), .value = "FILE", .positional = true, .required = true,
     .help = "a comparison, as `compare` and `ci` write it with --save"},
};
static const rs_option_group file_group = RS_OPTION_GROUP("Input", file_options);

static const char *or_none(const char *text) { return text ? text : "(none)"; }

/* Another workflow ran a stranger's code to make this file. Of all that it says, only the measurements count. */
static rs_status distrust(rs_comparison *comparison, const rs_destination *to, const post_settings *s, rs_error *err) {
    const rs_pull_request *claim = &comparison->pull_request;
    if (!claim->sha || !to->change.sha || strcasecmp(claim->sha, to->change.sha) != 0)
        return rs_fail(err, RS_INVALID, "it is of commit %.64s, but the workflow that made it ran on %s",
                       or_none(claim->sha), or_none(to->change.sha));
    if (strcasecmp(or_none(claim->repo), to->repo) != 0)
        return rs_fail(err, RS_INVALID, "it is of the repository %.200s, not of %s", or_none(claim->repo), to->repo);
    if (strcmp(or_none(comparison->suite), or_none(s->suite.suite)) != 0)
        return rs_fail(err, RS_INVALID, "it is of the suite %.200s, but this job posts %s; see --suite",
                       or_none(comparison->suite), or_none(s->suite.suite));
    rs_rules_free(&comparison->rules);
    comparison->rules = RS_DEFAULT_RULES;
    return RS_OK;
}

static rs_status check_origin(rs_comparison *comparison, const rs_destination *to, const post_settings *s,
                              rs_error *err) {
    if (to->job.relays) return distrust(comparison, to, s, err);
    const char *measured = comparison->pull_request.sha;
    if (!measured || !to->change.sha || rs_same_commit(measured, to->change.sha)) return RS_OK;
    return rs_fail(err, RS_INVALID, "it is of commit %.64s, not of %s; measure again", measured, to->change.sha);
}

/* Copies into `sha` the commit that the file names, for a post that names none. */
static rs_status adopt_commit(char sha[static RS_COMMIT_ID_SIZE], rs_destination *to, const rs_comparison *comparison,
                              rs_error *err) {
    const char *named = comparison->pull_request.sha ? comparison->pull_request.sha : comparison->sides[RS_HEAD].commit;
    if (!named) return rs_fail(err, RS_INVALID, "the commit that was measured is unknown; give --sha");
    snprintf(sha, RS_COMMIT_ID_SIZE, "%s", named);
    return rs_destination_set_sha(to, sha, err);
}

/* Whether the current folder holds the change that was measured, and so a config that the change may have edited. */
static bool is_checkout_of(const rs_comparison *comparison) {
    const char *sha = comparison->pull_request.sha;
    rs_git_commit checkout;
    if (!comparison->sides[RS_BASE].commit || rs_commit_read(&checkout, "HEAD", &(rs_error){0}) != RS_OK) return false;
    return rs_same_commit(checkout.id, sha) || rs_commit_merges(&checkout, sha) ||
           rs_same_commit(checkout.id, comparison->sides[RS_HEAD].commit);
}

/* The file holds the base's thresholds, but not its labels or `strict`. The report of `ci` has said what differs. */
static rs_status use_base_config(const char *base, const rs_destination *to, const post_settings *s, rs_args *args,
                                 rs_error *err) {
    static const char *const job_flags[] = {"pr", "sha", "dry-run"};
    for (size_t i = 0; i < RS_COUNT(job_flags); i++)
        if (rs_args_source(args, job_flags[i]) == RS_FROM_CONFIG)
            return rs_fail(err, RS_INVALID,
                           "%s: --%s is taken only as a flag here, since this is the change's own file",
                           s->suite.config, job_flags[i]);
    char *fetched;
    rs_remote remote = rs_destination_remote(to);
    rs_status status = rs_remote_resolve(&fetched, &remote, base, err);
    if (status != RS_OK) return rs_fail(err, status, "cannot read the base's config: %s", err->message);
    rs_text remark = {0};
    status = rs_config_use_base(&remark, args, &s->suite, &s->gate, NULL, fetched, err);
    rs_text_free(&remark);
    free(fetched);
    return status;
}

static rs_status run(int *exit_code, void *settings, rs_args *args, rs_error *err) {
    const post_settings *s = settings;
    if (rs_args_source(args, "anchor") == RS_FROM_FLAG)
        return rs_fail(err, RS_INVALID, "`post` adds no side; give --anchor to `compare` or `ci`");
    rs_status status;
    rs_destination to;
    rs_comparison comparison = {0};
    char sha[RS_COMMIT_ID_SIZE];
    RS_CHECK(rs_destination_find(&to, &s->forge, args, err));
    RS_CHECK(rs_destination_connect(&to, &s->forge, args, err));
    RS_CHECK(rs_comparison_load(&comparison, s->file, err));
    status = check_origin(&comparison, &to, s, err);
    if (status == RS_OK && !to.change.sha) status = adopt_commit(sha, &to, &comparison, err);
    if (status != RS_OK) {
        rs_error_prefix(err, "%s", s->file);
        goto done;
    }
    /* `ci` took its rules from the base commit, and the config in this checkout may be the pull request's. */
    bool keeps_rules = comparison.pull_request.sha && !to.job.relays;
    if (keeps_rules) RS_CHECK(rs_destination_check_route(&to, s->suite.config, args, err));
    if (keeps_rules && is_checkout_of(&comparison))
        RS_CHECK(use_base_config(comparison.sides[RS_BASE].commit, &to, s, args, err));
    RS_CHECK(rs_flags_apply(&comparison, &s->suite, &s->gate, args, keeps_rules ? RS_FROM_FLAG : RS_FROM_CONFIG, err));
    RS_CHECK(rs_publish_stamp(&comparison, &to, err));
    if (rs_print_verdict(exit_code, &comparison, &s->print, s->gate.strict, err) != RS_OK)
        rs_note("relspeed: %s", err->message);
    status = rs_publish(exit_code, &comparison, &to, &s->forge, s->gate.strict, err);
done:
    rs_comparison_free(&comparison);
    rs_destination_free(&to);
    return status;
}

const rs_command rs_post_command = {
    .name = "post",
    .summary = "Publish a saved comparison: a commit status, and a comment on the pull request",
    .details = "The token comes from RELSPEED_TOKEN, or else from GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN.\n"
               "The exit code is the verdict's, or 4 if that is 0 and publishing failed.",
    .examples = "relspeed post result.json\n"
                "relspeed post result.json --forge github --repo OWNER/NAME --pr 12 --sha \"$COMMIT\" --dry-run",
    .settings_size = sizeof(post_settings),
    .groups = {{&file_group, 0},
               {&rs_forge_options, offsetof(post_settings, forge)},
               {&rs_gate_options, offsetof(post_settings, gate)},
               {&rs_suite_options, offsetof(post_settings, suite)},
               {&rs_print_options, offsetof(post_settings, print)}},
    .run = run,
};
