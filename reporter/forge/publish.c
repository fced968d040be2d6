#include "reporter/forge/publish.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "reporter/forge/acceptance.h"
#include "reporter/forge/losses.h"
#include "reporter/render/render.h"

/* For a server, or a proxy before it, that refuses the usual size. */
enum { SHORT_COMMENT_BYTES = 4000, MAX_NOTES = 6 };
/* Each of the memo's two lists may take this share of a comment. */
enum { MEMO_SHARE = 16 };

#define CONTEXT "relspeed"

typedef struct {
    const rs_destination *to;
    const rs_forge_flags *flags;
    const rs_judgement *judgement;
    rs_render_options look;
    char *notes[MAX_NOTES];
    rs_pull pull;
    const char *sha;
    bool is_current; /* `sha` is still the pull request's head */
    rs_acceptance acceptance;
    bool has_label;
    const char *beyond; /* a case whose loss the label does not cover */
    int exit_code;
    bool failed;
    const char *advice; /* the last that was given */
} publication;

rs_status rs_publish_stamp(rs_comparison *comparison, const rs_destination *to, rs_error *err) {
    rs_pull_request *stamp = &comparison->pull_request;
    stamp->number = to->change.pull;
    RS_TRY(rs_string_set(&stamp->forge, to->repo ? rs_forge_name(to->kind) : NULL, err));
    RS_TRY(rs_string_set(&stamp->repo, to->repo, err));
    RS_TRY(rs_string_set(&stamp->sha, to->change.sha, err));
    return rs_string_set(&stamp->run_url, to->run_url, err);
}

/* Adds a line to the comment. `name` is users' text, and stands between the two fixed parts. */
static void add_note(publication *p, const char *before, const char *name, const char *after) {
    size_t size;
    FILE *out = open_memstream(&p->notes[p->look.n_notes], &size);
    if (!out) return;
    fputs(before, out);
    rs_markdown_code(out, name);
    fputs(after, out);
    if (fclose(out) == 0) p->look.n_notes++;
}

static bool succeeded(publication *p, rs_status status, const char *step, const rs_error *err) {
    if (status == RS_OK) return true;
    p->failed = true;
    rs_note("relspeed: could not %s: %s", step, err->message);
    const char *advice = rs_forge_advice(p->to->forge);
    if (advice && advice != p->advice) rs_note("relspeed: %s", p->advice = advice);
    return false;
}

static rs_comment comment_of(const rs_forge_flags *flags, const char *suite, const rs_pull *pull, const char *sha) {
    return (rs_comment){.pull = pull->number, .suite = suite, .sha = sha, .login = flags->bot_login};
}

bool rs_publish_has_accept_label(const rs_destination *to, const rs_forge_flags *flags, const char *suite,
                                 bool only_new) {
    if (!to->forge)
        return !only_new && rs_pull_has_label(&(rs_pull){.json = (json_t *)to->job.pull}, flags->accept_label);
    rs_pull pull;
    rs_error ignored;
    rs_acceptance acceptance = {0};
    bool has = rs_destination_read_pull(&pull, to, &ignored) == RS_OK && rs_pull_has_label(&pull, flags->accept_label);
    rs_comment comment = comment_of(flags, suite, &pull, to->change.sha);
    if (has && only_new)
        has = rs_acceptance_read(&acceptance, to->forge, &comment, flags->accept_label, &ignored) == RS_OK &&
              acceptance.is_new;
    json_decref(acceptance.accepted);
    rs_pull_free(&pull);
    return has;
}

static bool may_be_accepted(const publication *p) {
    return p->judgement->acceptable || p->judgement->verdict == RS_VERDICT_INCONCLUSIVE;
}

/* The cases that were left undecided could hide any loss. */
static bool stopped_early(const publication *p) {
    const char *stopped = p->judgement->comparison->stopped;
    return stopped && rs_after(stopped, RS_STOPPED_WHEN_CERTAIN) && p->judgement->n_undecided;
}

/* A merge queue's commit stands for the pull request's head. */
static const char *judged_commit(const publication *p) {
    return p->to->change.queued && p->pull.head_sha ? p->pull.head_sha : p->sha;
}

/* A job that cannot comment has shown its loss only by failing, and so for this commit alone. */
static rs_status failed_before_label(bool *failed, const publication *p, rs_error *err) {
    rs_label_event event;
    RS_TRY(rs_pull_find_labelling(&event, p->to->forge, p->pull.number, p->flags->accept_label, err));
    return rs_gitea_had_failed(failed, p->to->forge, p->sha, CONTEXT, &event, err);
}

static void accept_result(publication *p) {
    p->look.accepted_label = p->flags->accept_label;
    p->exit_code = 0;
    rs_note("relspeed: the label \"%s\" accepts this result", p->flags->accept_label);
}

static void weigh_label(publication *p) {
    const char *label = p->flags->accept_label;
    rs_error err;
    bool covered = false;
    p->has_label = rs_pull_has_label(&p->pull, label);
    if (!p->has_label) return;
    if (p->to->only_reads) {
        succeeded(p, failed_before_label(&covered, p, &err), "find out when the label was added", &err);
    } else {
        rs_comment comment = comment_of(p->flags, p->judgement->comparison->suite, &p->pull, p->sha);
        succeeded(p, rs_acceptance_read(&p->acceptance, p->to->forge, &comment, label, &err),
                  "read what the label accepts", &err);
        covered = rs_losses_cover(&p->beyond, p->acceptance.accepted, p->judgement, judged_commit(p));
    }
    if (!p->exit_code || !may_be_accepted(p)) return;
    if (!covered)
        rs_note("relspeed: the label \"%s\" was added before this result was shown; add it anew to accept it", label);
    if (covered && !stopped_early(p)) accept_result(p);
}

/* A loss that was accepted must not turn the branch red once it is merged. Only the anchor still holds against it. */
static void weigh_merged_label(publication *p) {
    const rs_judgement *judgement = p->judgement;
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++)
        if (c->tests[RS_VS_ANCHOR].verdict == RS_VERDICT_FAIL || c->tests[RS_VS_ANCHOR].leans) return;
    if (!p->exit_code || !may_be_accepted(p)) return;
    rs_pull merged;
    if (rs_pull_find_merged(&merged, p->to->forge, p->sha, &(rs_error){0}) == RS_OK &&
        rs_pull_has_label(&merged, p->flags->accept_label))
        accept_result(p);
    rs_pull_free(&merged);
}

static void read_pull(publication *p) {
    rs_error err;
    succeeded(p, rs_destination_read_pull(&p->pull, p->to, &err), "read the pull request", &err);
    p->is_current = rs_same_commit(p->pull.head_sha, p->sha);
    if (p->is_current) p->sha = p->pull.head_sha; /* in full */
    if (p->pull.number)
        weigh_label(p);
    else
        weigh_merged_label(p);
}

/* Fills in what the destination knows. */
static rs_status send_status(const rs_destination *to, const char *suite, rs_commit_status commit, rs_error *err) {
    const rs_change *change = &to->change;
    char *context = NULL;
    RS_TRY(rs_string_format(&context, err, CONTEXT "%s%s", suite ? "/" : "", suite ? suite : ""));
    commit.context = context;
    commit.url = to->run_url;
    commit.pipeline = change->pipeline;
    if (change->pipeline && change->pipeline_sha) {
        commit.sha = change->pipeline_sha;
        commit.project = change->pipeline_project;
    }
    rs_status status = rs_forge_set_status(to->forge, &commit, err);
    if (status == RS_OK && !to->dry_run && commit.state < RS_STATE_PENDING)
        rs_note("relspeed: set the status %s of %.12s", context, commit.sha);
    free(context);
    return status;
}

static void send_interim_status(const rs_destination *to, const char *suite, rs_commit_state state,
                                const char *description) {
    if (!to->forge || to->only_reads || (!to->token && !to->dry_run)) return;
    rs_error err;
    rs_forge_set_patient(to->forge, false);
    if (send_status(to, suite, (rs_commit_status){.sha = to->change.sha, .state = state, .description = description},
                    &err) != RS_OK)
        rs_note("relspeed: the status does not say \"%s\": %s", description, err.message);
    rs_forge_set_patient(to->forge, true);
}

void rs_publish_pending(const rs_destination *to, const char *suite) {
    send_interim_status(to, suite, RS_STATE_PENDING, "measuring");
}

void rs_publish_cancelled(const rs_destination *to, const char *suite) {
    send_interim_status(to, suite, RS_STATE_CANCELLED, "cancelled");
}

static rs_status set_status(const publication *p, rs_error *err) {
    char description[140];
    size_t used = (size_t)snprintf(description, sizeof description, "%s", p->look.accepted_label ? "accepted " : "");
    rs_render_summary(description + used, sizeof description - used, p->judgement);
    rs_commit_state blocked = p->judgement->verdict == RS_VERDICT_INVALID ? RS_STATE_ERROR : RS_STATE_FAILURE;
    rs_commit_status commit = {
        .sha = p->sha, .state = p->exit_code ? blocked : RS_STATE_SUCCESS, .description = description};
    return send_status(p->to, p->judgement->comparison->suite, commit, err);
}

static void remove_label(publication *p) {
    const char *label = p->flags->remove_label;
    if (!rs_judgement_exit_code(p->judgement, false) || p->look.accepted_label || !*label) return;
    if (p->to->dry_run) rs_note("relspeed: would remove the label \"%s\" if the pull request has it", label);
    if (!p->is_current || !rs_pull_has_label(&p->pull, label)) return;
    rs_error err;
    if (succeeded(p, rs_pull_remove_label(p->to->forge, &p->pull, label, &err), "remove the label", &err)) {
        rs_note("relspeed: removed the label \"%s\"", label);
        add_note(p, "The label ", label,
                 p->judgement->verdict != RS_VERDICT_INVALID ? " was removed, because this change misses a threshold."
                                                             : " was removed, because the speed could not be checked.");
    } else {
        add_note(p, "The label ", label, " could not be removed: the job's log says why.");
    }
}

static rs_status render(char **markdown, publication *p, size_t max_bytes, rs_error *err) {
    p->look.notes = (const char *const *)p->notes;
    p->look.max_bytes = max_bytes;
    return rs_render_text(markdown, RS_RENDER_MARKDOWN, p->judgement, &p->look, err);
}

static rs_status write_memo(json_t **memo, const publication *p, size_t max_bytes, rs_error *err) {
    json_t *shown = NULL;
    bool shows_losses = (p->exit_code || p->look.accepted_label) && may_be_accepted(p);
    rs_status status = shows_losses ? rs_losses_list(&shown, p->judgement, p->sha, max_bytes / MEMO_SHARE, err) : RS_OK;
    if (status == RS_OK) status = rs_acceptance_write_memo(memo, &p->acceptance, shown, err);
    json_decref(shown);
    return status;
}

static rs_status write_comment(publication *p, size_t max_bytes, rs_error *err) {
    static const char *const outcomes[] = {
        [RS_COMMENT_CREATED] = "wrote the comment",
        [RS_COMMENT_EDITED] = "edited the comment",
        [RS_COMMENT_UNCHANGED] = "the comment is up to date",
        [RS_COMMENT_SUPERSEDED] = "left the comment alone, as this commit is not known to be the newest",
    };
    char *markdown = NULL;
    json_t *memo = NULL;
    rs_status status;
    RS_CHECK(write_memo(&memo, p, max_bytes, err));
    size_t memo_bytes = memo ? json_dumpb(memo, NULL, 0, JSON_REAL_PRECISION(4)) : 0;
    RS_CHECK(render(&markdown, p, max_bytes - (memo_bytes < max_bytes / 2 ? memo_bytes : max_bytes / 2), err));
    rs_comment comment = comment_of(p->flags, p->judgement->comparison->suite, &p->pull, p->sha);
    comment.is_current = p->is_current;
    comment.markdown = markdown;
    comment.memo = memo;
    rs_comment_fate fate;
    RS_CHECK(rs_comment_write(&fate, p->to->forge, &comment, err));
    if (!p->to->dry_run) rs_note("relspeed: pull request %ld: %s", comment.pull, outcomes[fate]);
done:
    json_decref(memo);
    free(markdown);
    return status;
}

static void explain_label(publication *p) {
    const char *label = p->flags->accept_label;
    if (!p->exit_code || !may_be_accepted(p) || !*label) return;
    if (!p->has_label) {
        add_note(p, "If this is intended, a maintainer can add the label ", label,
                 p->to->job.event ? "." : " and run the job again.");
    } else if (p->acceptance.accepted && !p->beyond && stopped_early(p)) {
        add_note(p, "The label ", label,
                 " cannot cover the cases that were left undecided. Measure again with `--keep-going`.");
    } else {
        if (p->beyond) add_note(p, "The loss of ", p->beyond, " is new, or larger than the one that was accepted.");
        add_note(p, "The label ", label,
                 " was added before this result was shown. To accept it, remove the label and add it again.");
    }
}

static void tell_pull_request(publication *p) {
    remove_label(p);
    if (p->pull.head_sha && !p->is_current)
        add_note(p, "The pull request has moved on to ", p->pull.head_sha, " since this was measured.");
    else
        explain_label(p);
    rs_error err;
    rs_status status = write_comment(p, RS_COMMENT_MAX_BYTES, &err);
    if (status == RS_INVALID) status = write_comment(p, SHORT_COMMENT_BYTES, &err);
    succeeded(p, status, "write the comment", &err);
}

static void tell_forge(publication *p) {
    if (!p->to->token && !p->to->dry_run) {
        p->failed = true;
        rs_note("relspeed: nothing was posted, as there is no token; set RELSPEED_TOKEN");
        return;
    }
    rs_error err;
    read_pull(p);
    if (p->to->only_reads) return;
    if (!succeeded(p, set_status(p, &err), "set the commit status", &err))
        add_note(p, "The commit status of ", p->sha, " could not be set: the job's log says why.");
    if (p->to->change.queued) return; /* the comment speaks of the pull request's own head */
    if (p->pull.number)
        tell_pull_request(p);
    else if (!p->failed)
        rs_note("relspeed: no comment, as no open pull request is known to end in %.12s", p->sha);
}

rs_status rs_publish(int *exit_code, const rs_comparison *comparison, const rs_destination *to,
                     const rs_forge_flags *flags, bool strict, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    publication p = {.to = to,
                     .flags = flags,
                     .judgement = &judgement,
                     .look.strict = strict,
                     .sha = to->change.sha,
                     .exit_code = rs_judgement_exit_code(&judgement, strict)};
    if (to->forge) tell_forge(&p);

    char *summary = NULL;
    if (render(&summary, &p, RS_SUMMARY_MAX_BYTES, err) != RS_OK || rs_job_add_summary(summary, err) != RS_OK)
        rs_note("relspeed: %s", err->message);
    *exit_code = !p.exit_code && p.failed ? RS_EXIT_UNPUBLISHED : p.exit_code;

    free(summary);
    for (size_t i = 0; i < MAX_NOTES; i++) free(p.notes[i]);
    json_decref(p.acceptance.accepted);
    rs_pull_free(&p.pull);
    rs_judgement_free(&judgement);
    return RS_OK;
}
