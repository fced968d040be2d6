/* relspeed ci: finds the change and its base, compares them, posts the result and gates the merge. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "reporter/ci/base_files.h"
#include "reporter/ci/config.h"
#include "reporter/ci/creep.h"
#include "reporter/ci/kept.h"
#include "reporter/ci/revisions.h"
#include "reporter/ci/waivers.h"
#include "reporter/commands/commands.h"
#include "reporter/forge/publish.h"
#include "reporter/git/ownership.h"
#include "reporter/judge/judge.h"
#include "reporter/measure/compare.h"
#include "reporter/secrets/data.h"

typedef struct {
    const char *target, *keep_dir;
    bool no_post, history;
    rs_forge_flags forge;
    rs_compare_flags compare;
    rs_print_flags print;
} ci_settings;

static const rs_option ci_options[] = {
    {"target", RS_OPTION_TEXT, offsetof(ci_settings, target), .value = "BRANCH",
     .help = "the branch that the change is meant for; else the pull request's, or the default branch"},
    {"no-post", RS_OPTION_FLAG, offsetof(ci_settings, no_post),
     .help = "leave the forge to a later `relspeed post` of what --save wrote"},
    {"history", RS_OPTION_FLAG, offsetof(ci_settings, history),
     .help = "outside a pull request or a merge queue, add the head's runs to the history on origin"},
    {"keep-dir", RS_OPTION_TEXT, offsetof(ci_settings, keep_dir), .value = "FOLDER",
     .help = "where a comparison waits for the job that the label starts; else in the work folder"},
};
static const rs_option_group ci_group = RS_OPTION_GROUP("Change", ci_options);

typedef struct {
    ci_settings *settings;
    rs_args *args;
    rs_scratch git_config;
    rs_ci_config config;
    rs_destination to;
    rs_remote remote;
    rs_git_commit checkout; /* all zero in a job that has none */
    rs_pull pull;           /* as it was before measuring, and only where the CI leaves something open */
    rs_git_range range;
    char *range_text, *tip, *anchor;
    rs_base_files base_files;
    rs_error unusable; /* why git cannot read the checkout, if so */
} ci_run;

static bool builds_nothing(const rs_compare_flags *flags) {
    return flags->side.sides[RS_BASE] || flags->side.sides[RS_HEAD];
}

/* A fork's job on Gitea is itself the status, so it must know of the label though it cannot post. */
static rs_status connect_to_forge(ci_run *ci, rs_error *err) {
    rs_destination *to = &ci->to;
    to->only_reads = ci->settings->no_post && to->job.of_fork && to->kind == RS_GITEA && to->token;
    if (!ci->settings->no_post || to->only_reads)
        RS_TRY(rs_destination_connect(to, &ci->settings->forge, ci->args, err));
    ci->remote = rs_destination_remote(to);
    return RS_OK;
}

/* Settles which commit gets the verdict, and where. Nothing can be posted before that. */
static rs_status identify(ci_run *ci, rs_error *err) {
    const ci_settings *s = ci->settings;
    rs_destination *to = &ci->to;
    RS_TRY(rs_destination_find(to, &s->forge, ci->args, err));
    if (to->job.trusts_fork)
        return rs_fail(err, RS_INVALID,
                       "a fork's code must not run under %s, which holds this repository's secrets; "
                       "measure under pull_request, as docs/bot.md shows under \"Forks\"",
                       to->job.event);
    RS_TRY(rs_destination_check_route(to, s->compare.suite.config, ci->args, err));
    RS_TRY(connect_to_forge(ci, err));

    rs_change *change = &to->change;
    /* A job that a comment or a button starts knows only the default branch's commit. */
    bool names_own_pull = s->forge.pr && !s->forge.sha && !to->job.change.pull && !change->before && !to->job.relays;
    bool has_sha = change->sha && !(names_own_pull && !rs_checkout_is_absent());
    /* Where git only refuses a checkout, going on without it would skip the base's config. */
    bool can_do_without = has_sha && builds_nothing(&s->compare) && rs_checkout_is_absent();
    if (!can_do_without && rs_commit_read(&ci->checkout, "HEAD", err) != RS_OK) {
        if (!has_sha) return RS_INVALID;
        ci->unusable = *err;
    }
    if (!has_sha) change->sha = ci->checkout.id;
    if (!change->queued && (!has_sha || !change->pull || !change->target)) {
        if (rs_destination_read_pull(&ci->pull, to, err) != RS_OK) rs_note("relspeed: %s", err->message);
        if (!has_sha && rs_commit_merges(&ci->checkout, ci->pull.head_sha)) change->sha = ci->pull.head_sha;
        if (ci->pull.target) change->target = ci->pull.target;
        change->pull = ci->pull.number;
    }
    return RS_OK;
}

static rs_status choose_revisions(ci_run *ci, rs_error *err) {
    const ci_settings *s = ci->settings;
    if (rs_args_source(ci->args, "git") == RS_FROM_FLAG) {
        RS_TRY(rs_git_parse_range(&ci->range, s->compare.build.git, err));
        return ci->range.to ? RS_OK : rs_string_set(&ci->range.to, ci->checkout.id, err);
    }
    rs_change change = ci->to.change;
    if (rs_args_source(ci->args, "target") == RS_FROM_FLAG) {
        change.target = s->target;
        change.base = NULL;
    }
    return rs_find_revisions(&ci->range, &ci->tip, &ci->checkout, &change, &ci->remote, err);
}

/* Finds the two commits, and turns to the base's config. */
static rs_status read_checkout(ci_run *ci, rs_error *err) {
    if (ci->unusable.message[0]) return rs_fail(err, RS_INVALID, "%s", ci->unusable.message);
    if (!*ci->checkout.id) {
        rs_text_add(&ci->config.remark,
                    "The job has no git checkout, so its own thresholds were used, not the base's.");
        return RS_OK;
    }
    RS_TRY(choose_revisions(ci, err));
    rs_note("relspeed: comparing %.12s with its base %.12s", ci->range.to, ci->range.from);
    RS_TRY(rs_string_format(&ci->range_text, err, "%s..%s", ci->range.from, ci->range.to));
    RS_TRY(rs_config_use_base(&ci->config, ci->range.from, ci->tip, err));
    return connect_to_forge(ci, err);
}

static bool is_push(const ci_run *ci) { return !ci->to.change.pull && !ci->to.change.queued; }

static void choose_anchor(rs_compare_flags *flags, ci_run *ci) {
    const char *anchor = is_push(ci) ? rs_creep_anchor_of_push(flags, ci->args, ci->config.head) : NULL;
    flags->gate.anchor = anchor;
    /* A shallow clone lacks the tag of a release. If it cannot be had, rs_compare says so. */
    if (!anchor || rs_after(anchor, RS_HISTORY_SIDE) || access(anchor, F_OK) == 0) return;
    if (rs_remote_resolve(&ci->anchor, &ci->remote, anchor, &(rs_error){0}) != RS_OK) return;
    flags->gate.labels[RS_ANCHOR] = anchor;
    flags->gate.anchor = ci->anchor;
}

/* Completes the settings, and gives a copy whose baselines are the base's. */
static rs_status plan(rs_compare_flags *flags, ci_run *ci, rs_error *err) {
    rs_compare_flags *given = &ci->settings->compare;
    if (!given->history.remote) given->history.remote = "origin"; /* the checkout is thrown away */
    given->history.access = given->build.remote = ci->remote;
    given->runner.private_cache = true;
    *flags = *given;
    flags->build.git = builds_nothing(flags) ? NULL : ci->range_text;
    flags->commits[RS_BASE] = ci->range.from ? ci->range.from : ci->to.change.base;
    flags->commits[RS_HEAD] = ci->range.to ? ci->range.to : ci->to.change.sha;
    flags->pair.keep_going |= ci->settings->history && is_push(ci); /* every case is to be recorded in full */
    choose_anchor(flags, ci);
    /* Only a preparation could fetch another commit's code for a command. */
    if (builds_nothing(flags) && !flags->runner.prepare && ci->range.to && strcmp(ci->range.to, ci->checkout.id) != 0)
        return rs_fail(err, RS_INVALID,
                       "the head would run in the checkout of %.12s, but the change is %.12s; check that out",
                       ci->checkout.id, ci->range.to);
    return ci->range.from ? rs_base_files_use(&ci->base_files, flags, ci->range.from, err) : RS_OK;
}

/* Whatever keeps us from measuring is a result too: it must block, and say why in the pull request. */
static rs_status record_failure(rs_comparison *comparison, const ci_run *ci, const rs_error *cause, rs_error *err) {
    rs_comparison_free(comparison);
    rs_comparison_init(comparison);
    RS_TRY(rs_string_set(&comparison->suite, ci->settings->compare.suite.suite, err));
    return rs_comparison_add_failure(comparison, cause->message, NULL, err);
}

static rs_path kept_path(const ci_run *ci) {
    const ci_settings *s = ci->settings;
    return rs_kept_path(&(rs_kept_key){.folder = s->keep_dir,
                                       .work_dir = s->compare.build.work_dir,
                                       .repo = ci->to.repo,
                                       .suite = s->compare.suite.suite,
                                       .pull = ci->to.change.queued || s->forge.dry_run ? 0 : ci->to.change.pull,
                                       .sha = ci->to.change.sha,
                                       .config = ci->config.applied});
}

/* Any other job that is run again is meant to measure again. */
static bool reuse(rs_comparison *comparison, const rs_path *kept, const ci_run *ci) {
    const ci_settings *s = ci->settings;
    if (!kept->text[0] || access(kept->text, F_OK) != 0) return false;
    if (!ci->to.job.on_label && !rs_publish_has_accept_label(&ci->to, &s->forge, s->compare.suite.suite, true))
        return false;
    if (rs_comparison_load(comparison, kept->text, &(rs_error){0}) != RS_OK) return false;
    rs_note("relspeed: only the labels have changed, so the comparison of %s is reused", comparison->created);
    return true;
}

/* The label must not carry the cases along that an early stop left undecided. */
static rs_status finish_for_label(rs_comparison *comparison, const rs_compare_flags *flags, const ci_run *ci,
                                  rs_error *err) {
    if (!comparison->stopped || !rs_after(comparison->stopped, RS_STOPPED_WHEN_CERTAIN) || rs_interrupt_signal())
        return RS_OK;
    if (!rs_publish_has_accept_label(&ci->to, &ci->settings->forge, flags->suite.suite, false)) return RS_OK;
    rs_status status = rs_compare_resume(comparison, flags, ci->args, err);
    if (status != RS_INVALID) return status;
    /* The sides are no longer the same, as when a trial merge was made anew. */
    rs_compare_flags to_the_end = *flags;
    to_the_end.pair.keep_going = true;
    rs_comparison_free(comparison);
    return rs_compare(comparison, &to_the_end, ci->args, err);
}

static rs_status compare_or_reuse(rs_comparison *comparison, rs_compare_flags *flags, const rs_path *kept, ci_run *ci,
                                  rs_error *err) {
    rs_status planned = plan(flags, ci, err);
    if (!reuse(comparison, kept, ci)) RS_TRY(planned == RS_OK ? rs_compare(comparison, flags, ci->args, err) : planned);
    return planned == RS_OK ? finish_for_label(comparison, flags, ci, err) : RS_OK;
}

/* What is broken is worth another try. */
static rs_status keep(const rs_comparison *comparison, const rs_path *kept, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    bool finished = !rs_interrupt_signal() && (judgement.verdict != RS_VERDICT_INVALID || judgement.acceptable);
    rs_judgement_free(&judgement);
    rs_kept_save(kept, finished ? comparison : NULL);
    return RS_OK;
}

static rs_status measure(rs_comparison *comparison, ci_run *ci, rs_error *err) {
    const ci_settings *s = ci->settings;
    const char *label = s->forge.accept_label;
    rs_compare_flags flags;
    rs_error cause;
    rs_path kept = kept_path(ci);
    if (compare_or_reuse(comparison, &flags, &kept, ci, &cause) != RS_OK)
        RS_TRY(record_failure(comparison, ci, &cause, err));
    RS_TRY(rs_base_files_name(comparison, &ci->base_files, err));
    if (!rs_interrupt_signal())
        RS_TRY(rs_waive_comparing(comparison, &ci->config, &s->compare, flags.commits[RS_HEAD], ci->base_files.edited,
                                  label, err));
    RS_TRY(rs_hide_secrets_in_comparison(comparison, err));
    RS_TRY(keep(comparison, &kept, err));
    RS_TRY(rs_waive_renaming(comparison, ci->config.renamed, label, err));
    if (ci->to.change.pull && !ci->to.change.queued && ci->range.from)
        RS_TRY(rs_creep_tell(comparison, &s->compare.history, ci->range.from, s->compare.gate.anchor, err));
    return ci->config.remark.size ? rs_comparison_add_note(comparison, err, "%s", ci->config.remark.data) : RS_OK;
}

/* A loss is recorded too: that is what a history is for. */
static void add_to_history(int *exit_code, const rs_comparison *comparison, const ci_run *ci) {
    const ci_settings *s = ci->settings;
    rs_error cause;
    if (!s->history || s->forge.dry_run || !is_push(ci)) return;
    if (!ci->range.to || !comparison->sides[RS_HEAD].n_runs) return;
    if (rs_history_append_head(&s->compare.history, ci->range.to, comparison, &cause) == RS_OK) return;
    rs_note("relspeed: %s", cause.message);
    if (!*exit_code) *exit_code = RS_EXIT_UNPUBLISHED;
}

/* Neither a full disk nor a closed stdout keeps the verdict from the forge. */
static rs_status deliver(int *exit_code, const rs_comparison *comparison, const ci_run *ci, rs_error *err) {
    const ci_settings *s = ci->settings;
    rs_error unsaved;
    bool saved = !s->compare.pair.save || rs_comparison_save(comparison, s->compare.pair.save, &unsaved) == RS_OK;
    if (rs_print_verdict(exit_code, comparison, &s->print, s->compare.gate.strict, err) != RS_OK)
        rs_note("relspeed: %s", err->message);
    if (rs_interrupt_signal()) rs_publish_cancelled(&ci->to, comparison->suite);
    RS_TRY(rs_interrupt_check(err)); /* a cancelled job is often inconclusive, which would open the gate */
    RS_TRY(rs_publish(exit_code, comparison, &ci->to, &s->forge, s->compare.gate.strict, err));
    add_to_history(exit_code, comparison, ci);
    return saved ? RS_OK : rs_fail(err, RS_IO, "%s", unsaved.message);
}

static rs_status run(int *exit_code, void *settings, rs_args *args, rs_error *err) {
    rs_status status;
    ci_run ci = {.settings = settings, .args = args};
    rs_comparison comparison = {0};
    rs_error cause;
    const rs_compare_flags *flags = &ci.settings->compare;
    ci.config = (rs_ci_config){.args = args, .suite = &flags->suite, .gate = &flags->gate};
    RS_CHECK(rs_git_trust_checkout(&ci.git_config, err));
    rs_status of_head = rs_config_use_head(&ci.config, &cause);
    RS_CHECK(identify(&ci, err));
    rs_status measured = read_checkout(&ci, of_head == RS_OK ? &cause : err); /* the base names the status and labels */
    if (of_head != RS_OK) measured = of_head;
    if (measured == RS_OK) {
        rs_publish_pending(&ci.to, flags->suite.suite);
        measured = measure(&comparison, &ci, &cause);
    }
    if (measured != RS_OK) RS_CHECK(record_failure(&comparison, &ci, &cause, err));
    RS_CHECK(rs_publish_stamp(&comparison, &ci.to, err));
    RS_CHECK(rs_hide_secrets_in_comparison(&comparison, err));
    status = deliver(exit_code, &comparison, &ci, err);
done:
    rs_comparison_free(&comparison);
    rs_base_files_free(&ci.base_files);
    free(ci.range_text);
    free(ci.tip);
    free(ci.anchor);
    rs_git_range_free(&ci.range);
    rs_pull_free(&ci.pull);
    rs_destination_free(&ci.to);
    rs_ci_config_free(&ci.config);
    rs_scratch_close(&ci.git_config);
    return status;
}

const rs_command rs_ci_command = {
    .name = "ci",
    .summary = "Compare a pull request with its base, post the result and gate the merge",
    .details = "Run it in a checkout, which may be shallow. The config is read from the base commit.\n"
               "It builds both commits, unless --base says what to compare with. Posting is as for `relspeed post`.",
    .examples = "relspeed ci --build make --run ./bench\n"
                "relspeed ci --forge gitea --api-url https://git.example.com/api/v1 --repo OWNER/NAME --pr 12",
    .settings_size = sizeof(ci_settings),
    .groups = {{&ci_group, 0},
               {&rs_forge_options, offsetof(ci_settings, forge)},
               RS_COMPARE_GROUPS(offsetof(ci_settings, compare)),
               {&rs_print_options, offsetof(ci_settings, print)}},
    .run = run,
    .loads_config_itself = true,
};
