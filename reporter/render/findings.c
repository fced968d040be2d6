#include "reporter/render/findings.h"

#include <math.h>
#include <string.h>

#include "reporter/render/figure.h"

enum { MAX_PAIRS_NAMED = 1000, MAX_OUTPUT_LINES = 26, MAX_OUTPUT_LINE_BYTES = 300 };

/* Frees `text`. */
static const char *into_pool(const rs_report *report, rs_text *text) {
    const char *copy = rs_pool_format(report->pool, "%s", rs_text_view(text));
    rs_text_free(text);
    return copy;
}

const char *rs_word_figure(const rs_report *report, double value, const char *unit, double like) {
    if (isnan(value)) return "";
    rs_text figure = {0};
    rs_add_figure(&figure, value, unit, like);
    return into_pool(report, &figure);
}

int rs_speed_decimals(const rs_test *test) {
    double nearest = isnan(test->low) ? fabs(test->value - test->limit)
                                      : fmin(fabs(test->low - test->limit), fabs(test->high - test->limit));
    int decimals = 3;
    while (test->gated && decimals < 6 && nearest > 1e-9 && nearest < 0.5 * pow(10, -decimals)) decimals++;
    return decimals;
}

bool rs_case_has_verdict(const rs_judged_case *judged) { return judged->problem || judged->standing == RS_CASE_GATED; }

bool rs_case_gains(const rs_report *report, const rs_judged_case *judged) {
    const rs_test *test = &judged->tests[report->judgement->against];
    return judged->verdict == RS_VERDICT_PASS && test->gated && test->gains;
}

static const char *figure(const rs_report *report, double value, const char *unit) {
    return rs_word_figure(report, value, unit, value);
}

const char *rs_word_span(const rs_report *report, double ms) {
    double us = fabs(ms) * 1000;
    if (us >= 999.5 || (us < 0.1 && us > 0)) return figure(report, ms, "ms");
    return rs_pool_format(report->pool, "%.*f us", us < 9.95, ms * 1000);
}

const char *rs_word_gap(const rs_report *report, double speed, rs_test_kind kind) {
    rs_text gap = {0};
    rs_add_gap(&gap, speed, report->labels[rs_test_side(kind)]);
    return into_pool(report, &gap);
}

static const char *word_loss(const rs_report *report, double speed, rs_test_kind kind) {
    if (speed >= 1 || !rs_gap_is_factor(speed))
        return rs_pool_format(report->pool, "is %s%s", speed >= 1 ? "only " : "", rs_word_gap(report, speed, kind));
    rs_text words = {0};
    rs_text_add(&words, "takes ");
    rs_add_factor(&words, 1 / speed);
    rs_text_addf(&words, " times as long as %s", report->labels[rs_test_side(kind)]);
    return into_pool(report, &words);
}

static const char *word_speed(const rs_report *report, const rs_test *test, rs_test_kind kind) {
    if (test->verdict == RS_VERDICT_FAIL) return word_loss(report, test->value, kind);
    if (test->leans || isnan(test->low))
        return rs_pool_format(report->pool, "seems %s", rs_word_gap(report, test->value, kind));
    return rs_pool_format(report->pool, "may be %s %s", test->low < 1 ? "up to" : "only",
                          rs_word_gap(report, test->low, kind));
}

const char *rs_word_brief(const rs_report *report, const rs_judged_case *judged, rs_test_kind kind) {
    const rs_test *test = &judged->tests[kind];
    const char *other = report->labels[rs_test_side(kind)];
    rs_pool *pool = report->pool;
    if (kind == RS_MEMORY && test->other == 0) return rs_pool_format(pool, "uses memory where %s used none", other);
    if (kind == RS_MEMORY) return rs_pool_format(pool, "uses %.1f%% more memory than %s", 100 * test->value, other);
    if (kind == RS_MAX_MS)
        return rs_pool_format(pool, "takes %s, %s its limit of %g ms", figure(report, test->value, "ms"),
                              test->verdict == RS_VERDICT_FAIL ? "over" : "which may be over", test->limit);
    return rs_pool_format(pool, "%s%s", word_speed(report, test, kind),
                          test->of_mean_steps ? ", once its slow steps are counted" : "");
}

static const char *word_bytes(const rs_report *report, double bytes) {
    return bytes < 0x1p16 ? rs_pool_format(report->pool, "%g B", bytes) : figure(report, bytes / 0x1p20, "MiB");
}

static const char *word_next_step(const rs_report *report, const rs_test *test) {
    const char *samples = test->method == RS_PAIRED ? "pair" : test->method == RS_SITTINGS ? "sitting" : "run";
    if (test->method == RS_SINGLE_RUN && test->wants_more) return "one pair decides nothing, so measure more";
    if (test->leans && test->slack > 0 && !report->judgement->comparison->rules.own_slack)
        return "another day may be the cause, so measure both sides in live pairs (--git), record more sittings "
               "(record --append), or set an unpaired_slack of your own";
    if (!test->more_pairs) return "measure both sides in pairs to decide";
    if (test->more_pairs > MAX_PAIRS_NAMED)
        return rs_pool_format(report->pool, "it lies so near the threshold that over %d more %ss would be needed",
                              MAX_PAIRS_NAMED, samples);
    return rs_pool_format(report->pool, "about %d more %s%s would decide", test->more_pairs, samples,
                          test->more_pairs == 1 ? "" : "s");
}

/* The figures behind a brief, with the limit in the case's own unit. */
static const char *word_evidence(const rs_report *report, const rs_judged_case *judged, rs_test_kind kind) {
    const rs_test *test = &judged->tests[kind];
    rs_pool *pool = report->pool;
    if (kind == RS_MEMORY)
        return rs_pool_format(pool, ": %s against %s, where %g%% more is allowed", word_bytes(report, test->head),
                              word_bytes(report, test->other), 100 * test->limit);
    if (kind == RS_MAX_MS)
        return isnan(test->low) ? ""
                                : rs_pool_format(pool, " (%s to %s)", figure(report, test->low, "ms"),
                                                 figure(report, test->high, "ms"));
    int decimals = rs_speed_decimals(test);
    const char *speed = isnan(test->low)
                            ? rs_pool_format(pool, "%.*f", decimals, test->value)
                            : rs_pool_format(pool, "%.*f to %.*f", decimals, test->low, decimals, test->high);
    double bound = judged->higher_is_better ? test->other * test->limit : test->other / test->limit;
    return rs_pool_format(pool, ": speed %s, minimum %g (%s)", speed, test->limit,
                          rs_word_figure(report, bound, judged->unit, test->head));
}

void rs_word_findings(const rs_report *report, rs_row *row) {
    const rs_judged_case *judged = row->judged;
    const char *name = row->cells[RS_COLUMN_CASE];
    if (judged->problem)
        rs_report_add(report, &row->findings, rs_pool_format(report->pool, "%s: %s", name, judged->problem));
    for (rs_test_kind kind = 0; kind < RS_N_TESTS; kind++) {
        const rs_test *test = &judged->tests[kind];
        if (test->verdict == RS_VERDICT_PASS || test->verdict != judged->verdict) continue;
        const char *next = test->verdict == RS_VERDICT_FAIL ? "" : word_next_step(report, test);
        rs_report_add(report, &row->findings,
                      rs_pool_format(report->pool, "%s %s%s%s%s", name, rs_word_brief(report, judged, kind),
                                     word_evidence(report, judged, kind), *next ? "; " : "", next));
    }
}

const char *rs_word_reason(const rs_row *row) {
    return row->judged->problem ? row->judged->problem : row->findings.count ? row->findings.items[0] : NULL;
}

const char *rs_word_place(const rs_report *report, const rs_difference *difference) {
    const char *what = rs_report_clean(report, difference->what, 100);
    if (!difference->first_case || report->n_rows == 1) return what;
    if (difference->n_cases == report->n_rows) return rs_pool_format(report->pool, "%s in all cases", what);
    const char *others =
        difference->n_cases > 1 ? rs_pool_format(report->pool, " and %zu more", difference->n_cases - 1) : "";
    return rs_pool_format(report->pool, "%s in %s%s", what, rs_report_clean(report, difference->first_case, 100),
                          others);
}

const char *rs_word_difference(const rs_report *report, const rs_difference *difference) {
    const char *line = rs_pool_format(report->pool, "%s:", rs_word_place(report, difference)), *comma = "";
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        const char *value = difference->values[role];
        const char *ours = difference->values[RS_HEAD];
        if (role != RS_HEAD && value && ours && strcmp(value, ours) == 0) continue;
        if (!value && (role >= RS_REFERENCE || !rs_comparison_has(report->judgement->comparison, role))) continue;
        const char *shown = "absent";
        if (value) shown = *value ? rs_report_clean(report, value, 200) : "empty";
        line = rs_pool_format(report->pool, "%s%s %s on %s", line, comma, shown, report->labels[role]);
        comma = ",";
    }
    return line;
}

const char *rs_word_output(const rs_report *report, const char *output) {
    const char *end = output + strlen(output), *lines = "";
    while (end > output && (end[-1] == '\n' || end[-1] == '\r')) end--;
    for (int count = 0; count < MAX_OUTPUT_LINES && end > output; count++) {
        const char *start = end;
        while (start > output && start[-1] != '\n') start--;
        const char *line = rs_pool_format(report->pool, "%.*s", (int)(end - start), start);
        lines = rs_pool_format(report->pool, "%s\n%s", rs_report_clean(report, line, MAX_OUTPUT_LINE_BYTES), lines);
        end = start > output ? start - 1 : output;
    }
    return lines;
}
