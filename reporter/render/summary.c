#include "reporter/render/summary.h"

#include <math.h>
#include <string.h>

#include "reporter/judge/hardware.h"
#include "reporter/render/columns.h"
#include "reporter/render/findings.h"

enum { MAX_LABEL_BYTES = 40, SHORT_COMMIT = 10 };

const char *rs_word_context(const rs_report *report) {
    const char *line = report->hardware ? report->hardware : "";
    for (size_t i = 0; i < report->context.count; i++)
        line = rs_pool_format(report->pool, "%s%s%s", line, *line ? " · " : "", report->context.items[i]);
    return line;
}

static const char *plural(size_t count) { return count == 1 ? "" : "s"; }

/* A shared GPU's speed is not that of the case's name, so it stays out of the mean. */
static void find_overall(rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    double logs = 0;
    report->overall.least = INFINITY;
    for (size_t i = 0; i < judgement->n_cases; i++) {
        const rs_test *test = &judgement->cases[i].tests[judgement->against];
        if (!test->measured || judgement->cases[i].shared_gpu) continue;
        logs += log(test->value);
        report->overall.least = fmin(report->overall.least, test->value);
        report->overall.most = fmax(report->overall.most, test->value);
        report->overall.count++;
    }
    report->overall.speed = report->overall.count ? exp(logs / (double)report->overall.count) : NAN;
}

static const char *overall_speed(const rs_report *report) {
    if (!report->overall.count) return NULL;
    const char *speed = rs_pool_format(report->pool, "%s runs at %.2fx the speed of %s", report->labels[RS_HEAD],
                                       report->overall.speed, report->labels[rs_test_side(report->judgement->against)]);
    if (report->overall.count == 1) return speed;
    return rs_pool_format(report->pool, "%s (geometric mean of %zu cases, %.2f to %.2f)", speed, report->overall.count,
                          report->overall.least, report->overall.most);
}

static void word_gains(rs_report *report) {
    rs_test_kind against = report->judgement->against;
    size_t count = 0;
    double best = 0;
    for (size_t i = 0; i < report->n_rows && !rs_report_broken(report); i++) {
        const rs_test *test = &report->rows[i].judged->tests[against];
        if (!rs_case_gains(report, report->rows[i].judged)) continue;
        count++;
        if (test->value > best) report->best = &report->rows[i];
        best = fmax(best, test->value);
    }
    if (!report->best) return;
    const char *others = count == 1 ? ""
                         : count == 2
                             ? ", and one more case is surely faster"
                             : rs_pool_format(report->pool, ", and %zu more cases are surely faster", count - 1);
    report->praise = rs_pool_format(report->pool, "%s is %s%s", report->best->cells[RS_COLUMN_CASE],
                                    rs_word_gap(report, best, against), others);
}

/* Such a case is compared with another, which a reader must know. */
static void word_renamed(rs_report *report) {
    const rs_judged_case *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < report->judgement->n_cases; i++)
        if (report->judgement->cases[i].old_name && !count++) first = &report->judgement->cases[i];
    if (!first) return;
    const char *others = count > 1 ? rs_pool_format(report->pool, ", and %zu more likewise", count - 1) : "";
    rs_report_add(report, &report->remarks,
                  rs_pool_format(report->pool, "%.240s is compared with %.240s, as the config's renamed says%s",
                                 first->name, first->old_name, others));
}

static const char *passing_headline(const rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    size_t n_gated = 0;
    for (size_t i = 0; i < judgement->n_cases; i++) n_gated += judgement->cases[i].standing == RS_CASE_GATED;
    const char *gated = n_gated < judgement->n_cases ? "gated " : "", *speed = overall_speed(report);
    const char *unused = judgement->comparison->unused_change;
    if (n_gated && unused)
        return rs_pool_format(report->pool,
                              "no case shows a loss, and the benchmark does not use what changed (%.200s)", unused);
    if (n_gated > 1) return rs_pool_format(report->pool, "all %zu %scases meet their thresholds", n_gated, gated);
    if (n_gated) return rs_pool_format(report->pool, "the one %scase meets its threshold", gated);
    return speed ? speed : "no case has a speed to hold to a threshold";
}

static const char *worst_case_headline(const rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    const rs_judged_case *worst = judgement->worst_first[0];
    const char *name = rs_report_worst(report, 0)->cells[RS_COLUMN_CASE], *others = "";
    size_t n_alike = 1;
    while (n_alike < judgement->n_cases && judgement->worst_first[n_alike]->verdict == worst->verdict &&
           judgement->worst_first[n_alike]->leans == worst->leans)
        n_alike++;
    if (n_alike > 1) others = rs_pool_format(report->pool, " (and %zu more case%s)", n_alike - 1, plural(n_alike - 1));
    if (worst->problem) return rs_pool_format(report->pool, "%s%s: %s", name, others, worst->problem);
    rs_test_kind kind = 0;
    while (worst->tests[kind].verdict != worst->verdict || (worst->leans && !worst->tests[kind].leans)) kind++;
    return rs_pool_format(report->pool, "%s %s%s%s", name, rs_word_brief(report, worst, kind), others,
                          worst->leans ? ", which leans to a loss and blocks" : "");
}

static void word_verdict(rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    const rs_comparison *comparison = judgement->comparison;
    rs_lines *problems = &report->problems;
    for (size_t i = 0; i < comparison->n_failures; i++)
        rs_report_add(report, problems, comparison->failures[i].message);
    for (size_t i = 0; i < judgement->n_problems; i++) rs_report_add(report, problems, judgement->problems[i]);
    bool passed = judgement->verdict == RS_VERDICT_PASS;
    report->outcome = rs_report_ungated(report) ? "not gated" : rs_verdict_name(judgement->verdict);
    if (problems->count) {
        report->headline = *problems->items++;
        problems->count--;
    } else if (!rs_pool_failed(report->pool)) {
        const char *headline = passed ? passing_headline(report) : worst_case_headline(report);
        report->headline = rs_report_clean(report, headline, RS_MAX_LINE_BYTES);
        for (size_t i = 0; i < report->n_rows; i++) {
            rs_lines *findings = &report->rows[i].findings;
            if (findings->count == 1 && strcmp(findings->items[0], report->headline) == 0) findings->count = 0;
        }
    }
}

static const char *word_pairs(const rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    double seconds = judgement->comparison->elapsed_s;
    const char *time = seconds < 1     ? ""
                       : seconds < 120 ? rs_pool_format(report->pool, " in %.0f s", seconds)
                                       : rs_pool_format(report->pool, " in %.0f min", seconds / 60);
    return rs_pool_format(report->pool, "%d pair%s%s", judgement->pairs, plural((size_t)judgement->pairs), time);
}

static void word_context(rs_report *report) {
    const rs_comparison *comparison = report->judgement->comparison;
    const rs_side *head = &comparison->sides[RS_HEAD];
    const char *hardware = rs_hardware_used(rs_comparison_environment(comparison, RS_HEAD));
    if (hardware) report->hardware = rs_report_clean(report, hardware, 100);
    if (comparison->suite && strcmp(comparison->suite, "default") != 0)
        rs_report_add(report, &report->context, rs_pool_format(report->pool, "suite %s", comparison->suite));
    const char *change = comparison->pull_request.sha; /* not the head where that is a trial merge */
    if (change && (!head->commit || strcmp(change, head->commit) != 0))
        rs_report_add(report, &report->context, rs_pool_format(report->pool, "commit %.*s", SHORT_COMMIT, change));
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        const char *commit = comparison->sides[role].commit;
        if (!commit) continue;
        size_t hash = strspn(commit, "0123456789abcdef");
        rs_report_add(report, &report->context,
                      rs_pool_format(report->pool, "%s %.*s%s", rs_role_name(role),
                                     hash < SHORT_COMMIT ? (int)hash : SHORT_COMMIT, commit, commit + hash));
    }
    if (report->judgement->pairs) rs_report_add(report, &report->context, word_pairs(report));
}

/* Says how a side that could not be paired was judged. */
static void word_method(rs_report *report, rs_test_kind kind) {
    const rs_judgement *judgement = report->judgement;
    const rs_side *side = &judgement->comparison->sides[rs_test_side(kind)];
    const rs_test *test = NULL;
    for (size_t i = 0; i < judgement->n_cases; i++)
        if (judgement->cases[i].tests[kind].measured && !(test && test->gated)) test = &judgement->cases[i].tests[kind];
    if (!test || test->method == RS_PAIRED) return;
    bool apart = side->runs[0].pair == RS_APART || judgement->comparison->sides[RS_HEAD].runs[0].pair == RS_APART;
    if (!apart && test->method != RS_SINGLE_RUN) return;
    const char *method = test->method == RS_SITTINGS     ? "each sitting is one sample"
                         : test->method == RS_SINGLE_RUN ? "a single run gives no interval"
                                                         : "the interval cannot see what changes from day to day";
    const char *slack =
        apart && test->gated && test->slack > 0
            ? rs_pool_format(report->pool, ". A case therefore fails only once it is %g below its minimum%s",
                             test->slack,
                             judgement->comparison->rules.own_slack ? "" : "; live pairs decide smaller losses")
            : "";
    rs_report_add(report, &report->remarks,
                  rs_pool_format(report->pool, "%s and %s%s: %s%s", report->labels[rs_test_side(kind)],
                                 report->labels[RS_HEAD], apart ? " were measured apart, not in pairs" : "", method,
                                 slack));
}

static void word_measure(rs_report *report, rs_measure measure, const char *what) {
    const char *first = NULL;
    size_t count = 0;
    for (const rs_row *row = report->rows; row < report->rows + report->n_rows; row++)
        if (row->judged->measure == measure && !count++) first = row->cells[RS_COLUMN_CASE];
    if (!count) return;
    const char *others = count > 1 ? rs_pool_format(report->pool, " and %zu more", count - 1) : "";
    const char *whose = count < report->n_rows ? rs_pool_format(report->pool, " of %s%s", first, others) : "";
    rs_report_add(report, &report->remarks, rs_pool_format(report->pool, "the times%s are %s", whose, what));
}

static void word_remarks(rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    const rs_comparison *comparison = judgement->comparison;
    if (comparison->stopped)
        rs_report_add(report, &report->remarks, rs_pool_format(report->pool, "stopped early: %s", comparison->stopped));
    for (size_t i = 0; i < judgement->n_warnings; i++) rs_report_add(report, &report->remarks, judgement->warnings[i]);
    for (size_t i = 0; i < comparison->n_notes; i++) rs_report_add(report, &report->remarks, comparison->notes[i]);
    word_measure(report, RS_MEASURE_GPU, "the GPU's busy time in a step, so the host's time is not judged");
    word_measure(report, RS_MEASURE_CPU, "CPU time, so waiting is not judged");
    word_renamed(report);
    for (rs_test_kind kind = RS_VS_BASE; kind <= RS_VS_ANCHOR; kind++) word_method(report, kind);
}

static void word_legend(rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    if (!report->titles[RS_COLUMN_SPEED]) return;
    report->legend = rs_pool_format(report->pool, "Relative speed is %s time over %s time: above 1 is faster.",
                                    report->labels[rs_test_side(judgement->against)], report->labels[RS_HEAD]);
}

void rs_report_build(rs_report *report) {
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        report->labels[role] =
            rs_report_clean(report, rs_comparison_label(report->judgement->comparison, role), MAX_LABEL_BYTES);
    rs_report_build_table(report);
    find_overall(report);
    word_gains(report);
    word_verdict(report);
    word_context(report);
    word_remarks(report);
    word_legend(report);
}
