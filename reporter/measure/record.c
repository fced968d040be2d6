#include "reporter/measure/record.h"

#include "base/clock.h"
#include "base/progress.h"
#include "reporter/judge/measures.h"
#include "reporter/measure/baseline_file.h"
#include "reporter/measure/builds.h"
#include "reporter/measure/names.h"
#include "reporter/measure/tracing.h"

typedef struct {
    const rs_sitting_plan *plan;
    rs_rig rig;
    rs_runner runner;
    rs_worktree worktree;
    rs_rules rules;
    rs_names wanted;
} sitting;

/* Leaves in `run` only the cases that --cases selects. */
static rs_status keep_selected(rs_result *run, const rs_rules *rules, rs_error *err) {
    if (!rules->cases) return RS_OK;
    rs_result kept = {.label = run->label, .environment = run->environment, .notes = run->notes};
    run->label = NULL;
    run->environment = run->notes = NULL;
    rs_status status = RS_OK;
    for (rs_case *c = run->cases; c < run->cases + run->n_cases; c++)
        if (rs_rules_select(rules, c->name)) RS_CHECK(rs_result_take_case(&kept, c, err));
    if (kept.n_cases == 0) status = rs_fail(err, RS_INVALID, "--cases \"%s\" matches no case", rules->cases);
done:
    rs_result_free(run);
    *run = kept;
    return status;
}

static rs_status check_run(const rs_result *run, const rs_result *baseline, rs_error *err) {
    size_t n_failed = 0;
    for (const rs_case *c = run->cases; c < run->cases + run->n_cases; c++) {
        const rs_case *earlier = rs_result_find(baseline, c->name);
        const char *error = c->error ? c->error : earlier ? earlier->error : NULL;
        bool never_runs = rs_case_could_not_run(c) && (!earlier || earlier->error);
        if (error && (!never_runs || ++n_failed == run->n_cases))
            return rs_fail(err, RS_INVALID, "case %s failed: %s", c->name, error);
    }
    return RS_OK;
}

static rs_status run_once(sitting *s, rs_result *baseline, int *n_done, rs_run_purpose purpose, rs_error *err) {
    rs_outcome outcome;
    if (purpose == RS_RUN_WARMUP)
        RS_TRY(rs_rig_run(&outcome, &s->rig, &s->runner, purpose, s->wanted.list, err));
    else
        RS_TRY(rs_rig_measure(&outcome, &s->rig, &s->runner, &s->rules, s->wanted.list, false, err));
    s->rig.last.tail[0] = '\0';
    rs_result *run = &outcome.reading.result;
    rs_status status;
    RS_CHECK(keep_selected(run, &s->rules, err));
    RS_CHECK(check_run(run, baseline, err));
    if (s->plan->joins) RS_CHECK(rs_baseline_check_hardware(s->plan->joins, run->environment, err));
    RS_CHECK(rs_names_add_selected(&s->wanted, run, &s->rules, err));
    if (purpose == RS_RUN_WARMUP) goto done;
    RS_CHECK(rs_result_check_measures(run, &s->rules, err));
    if (outcome.disturbed[0]) {
        status = rs_rig_drop(&s->rig, outcome.disturbed, err);
    } else {
        RS_CHECK(rs_baseline_add_run(baseline, run, err));
        ++*n_done;
    }
done:
    rs_reading_free(&outcome.reading);
    return status;
}

static rs_status run_all(sitting *s, rs_result *baseline, int *n_done, rs_error *err) {
    RS_TRY(rs_string_set(&s->rules.cases, s->plan->cases, err));
    s->rules.measure = s->plan->measure;
    RS_TRY(rs_rules_set_thresholds(&s->rules, s->plan->thresholds, err));
    RS_TRY(rs_baseline_begin_sitting(baseline, err));
    if (s->plan->commit)
        RS_TRY(rs_build_revision(&s->worktree, &s->rig, &s->runner, s->plan->build, err));
    else
        RS_TRY(rs_build_checkout(&s->rig, &s->runner, s->plan->build, err));
    RS_TRY(rs_rig_prepare(&s->rig, &s->runner, err));
    RS_TRY(rs_rig_take_gpus(&s->rig, err));
    if (!s->plan->runner->no_warmup) RS_TRY(run_once(s, baseline, n_done, RS_RUN_WARMUP, err));
    snprintf(s->rig.progress, sizeof s->rig.progress, "run 1 of %d; ", s->plan->runs);
    while (*n_done < s->plan->runs) {
        double start_s = rs_now_s();
        RS_TRY(run_once(s, baseline, n_done, RS_RUN_TIMED, err));
        snprintf(s->rig.progress, sizeof s->rig.progress, "run %d of %d, about %s left; ", *n_done + 1, s->plan->runs,
                 rs_duration((rs_now_s() - start_s) * (s->plan->runs - *n_done)).text);
    }
    return RS_OK;
}

rs_status rs_record_sitting(rs_result *baseline, int *n_done, const rs_sitting_plan *plan, rs_error *err) {
    *n_done = 0;
    sitting s = {.plan = plan,
                 .runner = {.role = RS_BASE, .command = plan->runner->run, .commit = plan->commit, .alone = true}};
    rs_status status = rs_rig_open(&s.rig, plan->runner, err);
    if (status == RS_OK) status = run_all(&s, baseline, n_done, err);
    if (status != RS_OK && status != RS_INTERRUPTED) rs_process_quote_tail(s.rig.last.tail, err);
    rs_rig_close(&s.rig);
    rs_worktree_close(&s.worktree);
    rs_names_free(&s.wanted);
    rs_rules_free(&s.rules);
    return status;
}
