#include "reporter/measure/bisect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/interrupt.h"
#include "reporter/git/git.h"
#include "reporter/measure/names.h"

typedef struct {
    rs_bisection *bisection;
    const rs_compare_flags *flags;
    const rs_args *args;
    rs_git_range range;
    rs_names sought;    /* the cases that the last commit fails */
    json_t *thresholds; /* the user's, and then one for each of those cases */
} search;

/* `line` is "ID PARENT [PARENT...]\tSUBJECT". */
static rs_status add_commit(rs_bisection *bisection, char *line, rs_error *err) {
    rs_commit *commits = rs_array_grow(bisection->commits, bisection->n_commits, sizeof *commits);
    if (!commits) return rs_fail_memory(err);
    bisection->commits = commits;
    char *subject = line, *parents = strsep(&subject, "\t");
    const char *id = strsep(&parents, " ");
    commits[bisection->n_commits++] = (rs_commit){
        .id = id, .subject = subject ? subject : "", .is_merge = parents && strchr(parents, ' '), .speed = NAN};
    return RS_OK;
}

static rs_status list_commits(search *s, rs_error *err) {
    rs_bisection *bisection = s->bisection;
    RS_TRY(rs_git_parse_range(&s->range, s->flags->build.git, err));
    const char *good = s->range.from, *bad = s->range.to ? s->range.to : "HEAD";
    rs_status status = rs_git(NULL, NULL, RS_GIT_ARGS("merge-base", "--is-ancestor", good, bad), err);
    if (status == RS_INVALID)
        return rs_fail(err, status, "--git %s: the good commit is no ancestor of the bad one", s->flags->build.git);
    RS_TRY(status);
    RS_TRY(rs_git(&bisection->log, NULL,
                  RS_GIT_ARGS("log", "--no-show-signature", "--first-parent", "--reverse", "--format=%H %P%x09%s", bad,
                              "--not", good, "--"),
                  err));
    for (char *cursor = bisection->log, *line; (line = rs_next_line(&cursor));)
        if (*line) RS_TRY(add_commit(bisection, line, err));
    if (bisection->n_commits) return RS_OK;
    return rs_fail(err, RS_INVALID, "--git %s: the good and the bad commit are the same", s->flags->build.git);
}

static rs_status classify(rs_commit *commit, const search *s, const rs_judgement *judgement, rs_error *err) {
    bool slow = false, good = true;
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++) {
        const rs_test *test = &c->tests[RS_VS_BASE];
        if (s->sought.owner ? !json_object_get(s->sought.owner, c->name) : !test->gated) continue;
        slow |= rs_case_lost_speed(c);
        good &= test->gated && test->verdict == RS_VERDICT_PASS;
        commit->speed = fmin(commit->speed, test->value);
    }
    bool sound = judgement->verdict != RS_VERDICT_INVALID || judgement->acceptable;
    if (sound && (slow || good)) {
        commit->state = slow ? RS_COMMIT_SLOW : RS_COMMIT_GOOD;
        return RS_OK;
    }
    char summary[256];
    rs_render_summary(summary, sizeof summary, judgement);
    commit->state = RS_COMMIT_SKIPPED;
    return rs_string_set(&commit->reason, summary, err);
}

/* A commit is about as fast as the good one or as the bad one, so halfway between them it is easiest to tell which. */
static rs_status aim_at_the_middle(search *s, const rs_judgement *judgement, rs_error *err) {
    json_t *own = judgement->comparison->rules.thresholds;
    if (!(s->thresholds = own ? json_copy(own) : json_array())) return rs_fail_memory(err);
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++) {
        if (!rs_case_lost_speed(c)) continue;
        double middle = fmax(RS_LEAST_MIN_SPEED, round(1000 * sqrt(fmin(c->tests[RS_VS_BASE].value, 1))) / 1000);
        RS_TRY(rs_names_add(&s->sought, c->name, err));
        RS_TRY(rs_json_push(&s->thresholds, json_pack("{ss sf}", "cases", c->name, "min_speed", middle), err));
    }
    return RS_OK;
}

/* Leaves the commit untried if Ctrl-C cut its comparison short. */
static rs_status try_commit(search *s, size_t index, rs_error *err) {
    rs_bisection *bisection = s->bisection;
    rs_commit *commit = &bisection->commits[index];
    char range[160];
    snprintf(range, sizeof range, "%s..%s", s->range.from, commit->id);
    rs_compare_flags flags = *s->flags;
    flags.build.git = range;
    flags.gate.anchor = NULL;
    flags.only_cases = s->sought.list;
    bool is_first = index == bisection->n_commits - 1;
    if (!is_first) {
        flags.gate.thresholds = s->thresholds;
        flags.pair.keep_going = true; /* a runner may also give cases that are not sought, and those may fail */
    }
    rs_comparison comparison;
    rs_judgement judgement = {0};
    rs_status status;
    RS_CHECK(rs_compare(&comparison, &flags, s->args, err));
    RS_CHECK(rs_judge(&judgement, &comparison, err));
    if (!rs_interrupt_signal()) RS_CHECK(classify(commit, s, &judgement, err));
    if (is_first) RS_CHECK(aim_at_the_middle(s, &judgement, err));
    if (!is_first)
        RS_CHECK(
            rs_comparison_add_note(&comparison, err, "Each minimum lies halfway between the good and the bad commit."));
    if (commit->state == RS_COMMIT_GOOD && !is_first) bisection->first = index + 1;
    if (commit->state == RS_COMMIT_SLOW || is_first) {
        bisection->last = index;
        rs_comparison older = bisection->evidence;
        bisection->evidence = comparison;
        comparison = older;
    }
done:
    rs_judgement_free(&judgement);
    rs_comparison_free(&comparison);
    return status;
}

/* The untried commit nearest to the middle of the range; `last` if there is none. */
static size_t choose_next(const rs_bisection *bisection) {
    double middle = ((double)bisection->first + (double)bisection->last - 1) / 2;
    size_t best = bisection->last;
    for (size_t i = bisection->first; i < bisection->last; i++)
        if (bisection->commits[i].state == RS_COMMIT_UNTRIED && fabs((double)i - middle) < fabs((double)best - middle))
            best = i;
    return best;
}

static rs_status narrow(search *s, void (*tried)(const rs_commit *commit), rs_error *err) {
    const rs_bisection *bisection = s->bisection;
    RS_TRY(list_commits(s, err));
    size_t next = bisection->n_commits - 1;
    do {
        RS_TRY(try_commit(s, next, err));
        if (rs_interrupt_signal()) break;
        tried(&bisection->commits[next]);
        next = choose_next(bisection);
    } while (bisection->commits[bisection->last].state == RS_COMMIT_SLOW && next != bisection->last);
    return RS_OK;
}

rs_status rs_bisect(rs_bisection *bisection, const rs_compare_flags *flags, const rs_args *args,
                    void (*tried)(const rs_commit *commit), rs_error *err) {
    *bisection = (rs_bisection){0};
    search s = {.bisection = bisection, .flags = flags, .args = args};
    rs_status status = narrow(&s, tried, err);
    rs_git_range_free(&s.range);
    rs_names_free(&s.sought);
    json_decref(s.thresholds);
    return status;
}

void rs_bisection_free(rs_bisection *bisection) {
    for (size_t i = 0; i < bisection->n_commits; i++) free(bisection->commits[i].reason);
    free(bisection->commits);
    free(bisection->log);
    rs_comparison_free(&bisection->evidence);
    *bisection = (rs_bisection){0};
}
