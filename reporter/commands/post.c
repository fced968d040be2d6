/* relspeed post: publishes a saved comparison. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/progress.h"
#include "reporter/ci/config.h"
#include "reporter/ci/revisions.h"
#include "reporter/ci/waivers.h"
#include "reporter/commands/commands.h"
#include "reporter/flags.h"
#include "reporter/forge/publish.h"
#include "reporter/git/ownership.h"
#include "reporter/secrets/data.h"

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
static rs_status distrust(const rs_comparison *comparison, const rs_destination *to, const post_settings *s,
                          rs_error *err) {
    const rs_pull_request *claim = &comparison->pull_request;
    if (!claim->sha || !to->change.sha || strcasecmp(claim->sha, to->change.sha) != 0)
        return rs_fail(err, RS_INVALID, "it is of commit %.64s, but the workflow that made it ran on %s",
                       or_none(claim->sha), or_none(to->change.sha));
    if (strcasecmp(or_none(claim->repo), to->repo) != 0)
        return rs_fail(err, RS_INVALID, "it is of the repository %.200s, not of %s", or_none(claim->repo), to->repo);
    if (strcmp(or_none(comparison->suite), or_none(s->suite.suite)) != 0)
        return rs_fail(err, RS_INVALID, "it is of the suite %.200s, but this job posts %s; see --suite",
                       or_none(comparison->suite), or_none(s->suite.suite));
    return RS_OK;
}

static rs_status check_origin(const rs_comparison *comparison, const rs_destination *to, const post_settings *s,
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
static bool is_checkout_of(rs_git_commit *checkout, const rs_comparison *comparison, const char *sha) {
    if (rs_commit_read(checkout, "HEAD", &(rs_error){0}) != RS_OK) return false;
    return rs_same_commit(checkout->id, sha) || rs_commit_merges(checkout, sha) ||
           rs_same_commit(checkout->id, comparison->sides[RS_HEAD].commit);
}

static rs_status refuse_job_keys(const post_settings *s, const rs_args *args, rs_error *err) {
    static const char *const job_flags[] = {"pr", "sha", "dry-run"};
    for (size_t i = 0; i < RS_COUNT(job_flags); i++)
        if (rs_args_source(args, job_flags[i]) == RS_FROM_CONFIG)
            return rs_fail(err, RS_INVALID,
                           "%s: --%s is taken only as a flag here, since this is the change's own file",
                           s->suite.config, job_flags[i]);
    return RS_OK;
}

/* `ci` has saved which base it used. For a file of `compare`, that is the job's to say. */
static rs_status use_base_config(rs_ci_config *config, const rs_comparison *comparison, const rs_git_commit *checkout,
                                 const rs_destination *to, rs_error *err) {
    const char *saved_base = comparison->pull_request.sha ? comparison->sides[RS_BASE].commit : NULL;
    rs_remote remote = rs_destination_remote(to);
    rs_git_range range = {0};
    char *tip = NULL;
    rs_status status;
    RS_CHECK(rs_config_use_head(config, err));
    status = saved_base ? rs_remote_resolve(&range.from, &remote, saved_base, err)
                        : rs_find_revisions(&range, &tip, checkout, &to->change, &remote, err);
    if (status == RS_OK) status = rs_config_use_base(config, range.from, tip, err);
    if (status != RS_OK) rs_error_prefix(err, "cannot read the base's config");
done:
    rs_git_range_free(&range);
    free(tip);
    return status;
}

/* Puts the config's rules in place of the file's. Its names for cases stay, and need the label if they are its own. */
static rs_status replace_rules(rs_comparison *comparison, const json_t *trusted_names, const post_settings *s,
                               const rs_args *args, rs_error *err) {
    json_t *names = json_incref(comparison->rules.renamed);
    rs_rules_free(&comparison->rules);
    comparison->rules = RS_DEFAULT_RULES;
    rs_status status = rs_flags_apply(comparison, &s->suite, &s->gate, args, RS_FROM_CONFIG, err);
    if (status == RS_OK && names) status = rs_rules_set_renamed(&comparison->rules, names, err);
    json_decref(names);
    return status == RS_OK ? rs_waive_renaming(comparison, trusted_names, s->forge.accept_label, err) : status;
}

/* `ci` took its rules from the base commit, and `compare` from the checkout, which may be the pull request's. */
static rs_status choose_rules(rs_comparison *comparison, rs_ci_config *config, rs_destination *to,
                              const post_settings *s, rs_args *args, rs_error *err) {
    if (to->job.relays) return replace_rules(comparison, s->gate.renamed, s, args, err);
    bool of_ci = comparison->pull_request.sha, in_pull_job = to->job.detected && to->change.pull;
    rs_git_commit checkout;
    if (of_ci || in_pull_job) RS_TRY(rs_destination_check_route(to, s->suite.config, args, err));
    if ((of_ci || in_pull_job) && is_checkout_of(&checkout, comparison, to->change.sha)) {
        RS_TRY(refuse_job_keys(s, args, err));
        RS_TRY(use_base_config(config, comparison, &checkout, to, err));
        RS_TRY(rs_destination_connect(to, &s->forge, args, err));
    }
    if (of_ci || !config->remark.size)
        return rs_flags_apply(comparison, &s->suite, &s->gate, args, of_ci ? RS_FROM_FLAG : RS_FROM_CONFIG, err);
    RS_TRY(rs_comparison_add_note(comparison, err, "%s", config->remark.data));
    return replace_rules(comparison, config->renamed, s, args, err);
}

static rs_status run(int *exit_code, void *settings, rs_args *args, rs_error *err) {
    const post_settings *s = settings;
    if (rs_args_source(args, "anchor") == RS_FROM_FLAG)
        return rs_fail(err, RS_INVALID, "`post` adds no side; give --anchor to `compare` or `ci`");
    rs_status status;
    rs_destination to;
    rs_comparison comparison = {0};
    rs_ci_config config = {.args = args, .suite = &s->suite, .gate = &s->gate};
    rs_scratch git_config = {0};
    char sha[RS_COMMIT_ID_SIZE];
    RS_CHECK(rs_destination_find(&to, &s->forge, args, err));
    RS_CHECK(rs_destination_connect(&to, &s->forge, args, err));
    if (to.job.detected) RS_CHECK(rs_git_trust_checkout(&git_config, err));
    RS_CHECK(rs_comparison_load(&comparison, s->file, err));
    status = check_origin(&comparison, &to, s, err);
    if (status == RS_OK && !to.change.sha) status = adopt_commit(sha, &to, &comparison, err);
    if (status != RS_OK) {
        rs_error_prefix(err, "%s", s->file);
        goto done;
    }
    RS_CHECK(rs_hide_secrets_in_runs(&comparison, err));
    RS_CHECK(choose_rules(&comparison, &config, &to, s, args, err));
    RS_CHECK(rs_publish_stamp(&comparison, &to, err));
    RS_CHECK(rs_hide_secrets_in_comparison(&comparison, err));
    if (rs_print_verdict(exit_code, &comparison, &s->print, s->gate.strict, err) != RS_OK)
        rs_note("relspeed: %s", err->message);
    status = rs_publish(exit_code, &comparison, &to, &s->forge, s->gate.strict, err);
done:
    rs_comparison_free(&comparison);
    rs_destination_free(&to);
    rs_ci_config_free(&config);
    rs_scratch_close(&git_config);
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
