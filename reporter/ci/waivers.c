#include "reporter/ci/waivers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/random.h"
#include "reporter/judge/judge.h"
#include "reporter/measure/baselines.h"
#include "reporter/measure/builds.h"

static rs_status add_waivable(rs_comparison *comparison, const char *waiver, const char *cause, const char *output,
                              const char *label, rs_error *err) {
    RS_TRY(rs_comparison_add_failure(comparison, cause, output, err));
    RS_TRY(rs_string_set(&comparison->failures[comparison->n_failures - 1].waiver, waiver, err));
    return *label ? rs_comparison_add_note(comparison, err, "Such a change passes with the label %s.", label) : RS_OK;
}

/* --- Not compared --- */

/* Why the comparison is invalid, if a sound head could excuse that; else NULL. */
static const char *find_obstacle(const rs_judgement *judgement, const rs_ci_config *config, bool baseline_edited) {
    const rs_comparison *comparison = judgement->comparison;
    if (judgement->verdict != RS_VERDICT_INVALID || judgement->acceptable) return NULL;
    const char *of_case = NULL;
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++) {
        if (c->problem && strstr(c->problem, "wrong output")) return NULL;
        if (c->problem && !of_case) of_case = c->problem;
    }
    const char *failure = comparison->n_failures ? comparison->failures[0].message : NULL;
    const char *obstacle = failure ? failure : judgement->n_problems ? judgement->problems[0] : of_case;
    if (baseline_edited || rs_config_runs_otherwise(config)) return obstacle;
    if (failure && rs_after(failure, "the base's ")) return failure;
    /* A config under which nothing can be compared would else block the change that repairs it. */
    return config->is_edited && !(failure && rs_after(failure, "the head's ")) ? obstacle : NULL;
}

static rs_status check_cases(const rs_result *result, rs_error *err) {
    for (const rs_case *c = result->cases; c < result->cases + result->n_cases; c++) {
        const char *error = c->error ? c->error : c->failed_repetition;
        for (size_t i = 0; i < c->check.n_values; i++)
            if (!isfinite(c->check.values[i])) error = "its check is not a finite number";
        if (error) return rs_fail(err, RS_INVALID, "the head's case %.200s failed: %s", c->name, error);
    }
    return result->n_cases ? RS_OK : rs_fail(err, RS_INVALID, "the head's run gave no case");
}

static rs_status run_head(rs_rig *rig, rs_worktree *worktree, const rs_compare_flags *flags, const char *commit,
                          rs_error *err) {
    const char *given = flags->side.sides[RS_HEAD];
    rs_runner runner = {.role = RS_HEAD, .command = given ? given : flags->runner.run, .commit = commit};
    rs_outcome outcome = {0};
    if (!runner.command) return rs_fail(err, RS_INVALID, "the head does not say what to run");
    if (given && rs_names_baseline(given)) {
        RS_TRY(rs_read_path(&outcome.reading, given, flags->runner.tables, err));
    } else {
        const char *base = flags->side.sides[RS_BASE];
        bool base_runs = base && !rs_names_baseline(base) && !rs_after(base, RS_HISTORY_SIDE);
        if (given ? !base_runs : base != NULL) RS_TRY(rs_build_checkout(rig, &runner, &flags->build, err));
        if (!given && !base) RS_TRY(rs_build_revision(worktree, rig, &runner, &flags->build, err));
        RS_TRY(rs_rig_prepare(rig, &runner, err));
        RS_TRY(rs_rig_take_gpus(rig, err));
        RS_TRY(rs_rig_run(&outcome, rig, &runner, RS_RUN_WARMUP, (rs_text_list){0}, err));
    }
    rig->last.tail[0] = '\0';
    rs_status status = check_cases(&outcome.reading.result, err);
    rs_reading_free(&outcome.reading);
    return status;
}

/* A head that is broken adds its own failure. */
static rs_status try_head(bool *sound, rs_comparison *comparison, const rs_compare_flags *flags, const char *commit,
                          rs_error *err) {
    rs_rig rig;
    rs_worktree worktree = {0};
    rs_error cause;
    rs_note("relspeed: the sides cannot be compared, so the head is tried alone");
    rs_status status = rs_rig_open(&rig, &flags->runner, &cause);
    if (status == RS_OK) status = run_head(&rig, &worktree, flags, commit, &cause);
    *sound = status == RS_OK;
    status = *sound ? RS_OK
                    : rs_comparison_add_failure(comparison, cause.message, *rig.last.tail ? rig.last.tail : NULL, err);
    rs_rig_close(&rig);
    rs_worktree_close(&worktree);
    return status;
}

static rs_status mark_not_compared(rs_comparison *comparison, const char *obstacle, const char *label, rs_error *err) {
    rs_comparison marked;
    rs_comparison_init(&marked);
    char *cause = NULL;
    rs_status status;
    RS_CHECK(rs_string_format(&cause, err, "not compared: the head's benchmark runs, but %s", obstacle));
    RS_CHECK(add_waivable(&marked, RS_NOT_COMPARED, cause,
                          comparison->n_failures ? comparison->failures[0].output : NULL, label, err));
    RS_CHECK(rs_string_set(&marked.suite, comparison->suite, err));
    for (rs_role role = RS_BASE; role <= RS_HEAD; role++)
        RS_CHECK(rs_string_set(&marked.sides[role].commit, comparison->sides[role].commit, err));
done:
    free(cause);
    rs_comparison_free(comparison);
    *comparison = marked;
    return status;
}

rs_status rs_waive_comparing(rs_comparison *comparison, rs_ci_config *config, const rs_compare_flags *flags,
                             const char *head, bool edited, const char *label, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    char *obstacle = NULL;
    rs_status status = rs_string_set(&obstacle, find_obstacle(&judgement, config, edited), err);
    rs_judgement_free(&judgement);
    if (!obstacle) return status;
    bool sound;
    RS_CHECK(rs_config_run_as_head(config, err));
    RS_CHECK(try_head(&sound, comparison, flags, head, err));
    if (sound) status = mark_not_compared(comparison, obstacle, label, err);
done:
    free(obstacle);
    return status;
}

/* --- Renamed cases --- */

/* Sums a hash of each pair of names that only the head vouches for. */
static uint64_t hash_new_names(const rs_judgement *judgement, const json_t *trusted) {
    uint64_t sum = 0;
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++) {
        if (!c->old_name) continue;
        rs_text known = {0};
        rs_rules_old_name(&known, &(rs_rules){.renamed = (json_t *)trusted}, c->name);
        if (strcmp(rs_text_view(&known), c->old_name) != 0)
            sum += rs_hash_text(c->name) * (rs_hash_text(c->old_name) | 1);
        rs_text_free(&known);
    }
    return sum;
}

rs_status rs_waive_renaming(rs_comparison *comparison, const json_t *trusted, const char *label, rs_error *err) {
    if (!comparison->rules.renamed) return RS_OK;
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    uint64_t hash = hash_new_names(&judgement, trusted);
    rs_judgement_free(&judgement);
    char waiver[32];
    snprintf(waiver, sizeof waiver, "renamed %" PRIx64, hash);
    for (size_t i = 0; i < comparison->n_failures; i++)
        if (comparison->failures[i].waiver && !strcmp(comparison->failures[i].waiver, waiver)) return RS_OK;
    return hash ? add_waivable(comparison, waiver, "this change's own config says which cases were renamed", NULL,
                               label, err)
                : RS_OK;
}
