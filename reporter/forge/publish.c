#include "reporter/forge/publish.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "reporter/forge/comment.h"
#include "reporter/render/render.h"

/* For a server, or a proxy before it, that refuses the usual size. */
enum { SHORT_COMMENT_BYTES = 4000, MAX_NOTES = 4 };

typedef struct {
    const rs_destination *to;
    const rs_forge_flags *flags;
    const rs_judgement *judgement;
    rs_render_options look;
    char *notes[MAX_NOTES];
    rs_pull pull;
    const char *sha;
    bool is_current; /* `sha` is still the pull request's head */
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

static void read_pull(publication *p) {
    rs_error err;
    succeeded(p, rs_destination_read_pull(&p->pull, p->to, &err), "read the pull request", &err);
    p->is_current = rs_same_commit(p->pull.head_sha, p->sha);
    if (p->is_current) p->sha = p->pull.head_sha; /* in full */

    bool acceptable = p->judgement->acceptable || p->judgement->verdict == RS_VERDICT_INCONCLUSIVE;
    if (p->exit_code && acceptable && rs_pull_has_label(&p->pull, p->flags->accept_label)) {
        p->look.accepted_label = p->flags->accept_label;
        p->exit_code = 0;
        rs_note("relspeed: the label \"%s\" accepts this result", p->flags->accept_label);
    }
}

static rs_status set_status(const publication *p, rs_error *err) {
    const rs_change *change = &p->to->change;
    const char *suite = p->judgement->comparison->suite;
    char *context = NULL, description[140];
    RS_TRY(rs_string_format(&context, err, "relspeed%s%s", suite ? "/" : "", suite ? suite : ""));
    size_t used = (size_t)snprintf(description, sizeof description, "%s", p->look.accepted_label ? "accepted " : "");
    rs_render_summary(description + used, sizeof description - used, p->judgement);
    bool joins = change->pipeline && change->pipeline_sha;
    rs_commit_state blocked = p->judgement->verdict == RS_VERDICT_INVALID ? RS_STATE_ERROR : RS_STATE_FAILURE;
    rs_commit_status commit = {.sha = joins ? change->pipeline_sha : p->sha,
                               .state = p->exit_code ? blocked : RS_STATE_SUCCESS,
                               .context = context,
                               .description = description,
                               .url = p->to->run_url,
                               .pipeline = change->pipeline,
                               .project = joins ? change->pipeline_project : NULL};
    rs_status status = rs_forge_set_status(p->to->forge, &commit, err);
    if (status == RS_OK && !p->to->dry_run) rs_note("relspeed: set the status %s of %.12s", context, commit.sha);
    free(context);
    return status;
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

static rs_status write_comment(publication *p, size_t max_bytes, rs_error *err) {
    static const char *const outcomes[] = {
        [RS_COMMENT_CREATED] = "wrote the comment",
        [RS_COMMENT_EDITED] = "edited the comment",
        [RS_COMMENT_UNCHANGED] = "the comment is up to date",
        [RS_COMMENT_SUPERSEDED] = "left the comment alone, as this commit is not known to be the newest",
    };
    char *markdown;
    RS_TRY(render(&markdown, p, max_bytes, err));
    rs_comment comment = {.pull = p->pull.number,
                          .suite = p->judgement->comparison->suite,
                          .sha = p->sha,
                          .is_current = p->is_current,
                          .login = p->flags->bot_login,
                          .markdown = markdown};
    rs_comment_fate fate;
    rs_status status = rs_comment_write(&fate, p->to->forge, &comment, err);
    if (status == RS_OK && !p->to->dry_run) rs_note("relspeed: pull request %ld: %s", comment.pull, outcomes[fate]);
    free(markdown);
    return status;
}

static void tell_pull_request(publication *p) {
    remove_label(p);
    if (p->pull.head_sha && !p->is_current)
        add_note(p, "The pull request has moved on to ", p->pull.head_sha, " since this was measured.");
    else if (p->exit_code && p->judgement->acceptable && *p->flags->accept_label)
        add_note(p, "If this is intended, a maintainer can add the label ", p->flags->accept_label,
                 " and run the job again.");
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
    rs_pull_free(&p.pull);
    rs_judgement_free(&judgement);
    return RS_OK;
}
