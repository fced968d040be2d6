#include "reporter/render/calibration.h"

#include <math.h>
#include <string.h>

#include "reporter/judge/measure_advice.h"
#include "reporter/judge/measures.h"
#include "reporter/judge/noise.h"
#include "reporter/render/escape.h"

enum { MAX_NAME_BYTES = 80, MAX_PROBLEM_BYTES = 400, MAX_TRIALS = 2000, MAX_CASES_REPLAYED = 100000 };

static rs_status add_case(json_t **cases, json_t **thresholds, const rs_judgement *judgement, const rs_judged_case *c,
                          rs_error *err) {
    const rs_test *test = &c->tests[RS_VS_BASE];
    rs_measure_advice best = rs_measure_advise(judgement, c);
    const char *measure = rs_measure_name(best.measure);
    bool is_plain = best.measure == RS_MEASURE_RUNNER && c->measure == RS_MEASURE_RUNNER;
    RS_TRY(rs_json_push(thresholds,
                        json_pack("{s:s, s:s*, s:f}", "cases", c->name, "measure", is_plain ? NULL : measure,
                                  "min_speed", best.advice.min_speed),
                        err));
    json_t *noises = json_object();
    for (rs_measure m = 0; m < RS_N_MEASURES; m++)
        json_object_set_new(noises, rs_measure_name(m), rs_json_number(best.noises[m]));
    json_t *row = json_pack("{s:s, s:i, s:f, s:s, s:f, s:o, s:f, s:i, s:f, s:o}", "name", c->name, "pairs", test->n,
                            "speed", test->value, "measure", measure, "noise", best.noises[best.measure],
                            "noise_by_measure", noises, "min_speed", best.advice.min_speed, "pairs_to_pass",
                            best.advice.pairs, "detectable_loss", best.advice.detectable_loss, "trace_problem",
                            rs_json_string(rs_case_trace_problem(c->example[RS_HEAD])));
    return rs_json_push(cases, row, err);
}

/* Null where the pairs are too few to draw from. "fail" counts every false alarm, a lean to a loss too. */
static rs_status add_replay(json_t **root, const rs_judgement *judgement, rs_error *err) {
    rs_rates rates;
    int trials = (int)fmin(MAX_TRIALS, ceil(MAX_CASES_REPLAYED / (double)judgement->n_cases));
    rs_status status = rs_noise_resample(&rates, judgement->comparison, 1, trials, err);
    if (status == RS_INVALID) return rs_json_put(root, "replay", json_null(), err);
    RS_TRY(status);
    json_t *replay = json_pack("{s:i, s:f, s:f, s:f, s:f}", "trials", trials, "mean_pairs", rates.mean_pairs, "pass",
                               (double)rates.verdicts[RS_VERDICT_PASS] / trials, "inconclusive",
                               (double)(rates.verdicts[RS_VERDICT_INCONCLUSIVE] - rates.leaned) / trials, "fail",
                               (double)(rates.verdicts[RS_VERDICT_FAIL] + rates.leaned) / trials);
    return rs_json_put(root, "replay", replay, err);
}

static rs_status describe(json_t **root, const rs_judgement *judgement, rs_error *err) {
    *root = json_pack("{s:i, s:s, s:i, s:[], s:[]}", "relspeed", RS_RESULT_VERSION, "kind", "calibration", "max_pairs",
                      judgement->comparison->max_pairs, "cases", "thresholds");
    if (!*root) return rs_fail_memory(err);
    json_t *cases = json_object_get(*root, "cases"), *thresholds = json_object_get(*root, "thresholds");
    for (const rs_judged_case *c = judgement->cases; c < judgement->cases + judgement->n_cases; c++)
        if (c->tests[RS_VS_BASE].method == RS_PAIRED) RS_TRY(add_case(&cases, &thresholds, judgement, c, err));
    if (json_array_size(cases) == 0)
        return rs_fail(err, RS_INVALID,
                       "noise shows only in two or more pairs of a base and a head, and no case has them");
    return add_replay(root, judgement, err);
}

/* Pads the name to `width` columns, and returns the columns that it takes itself. */
static size_t add_name(rs_text *out, const char *name, size_t width) {
    size_t start = out->size;
    rs_escape_line(out, name, MAX_NAME_BYTES);
    size_t used = rs_text_width(rs_text_view(out) + start, out->size - start);
    rs_text_addf(out, "%*s", used < width ? (int)(width - used) : 0, "");
    return used;
}

static double noise_of(const json_t *row, rs_measure measure) {
    return rs_json_get_number(json_object_get(row, "noise_by_measure"), rs_measure_name(measure));
}

/* Only where there is a choice of measures, or tracing was tried. */
static void add_measures(rs_text *out, const json_t *cases, size_t width) {
    const json_t *row;
    const char *problem = NULL;
    bool has_choice = false;
    size_t i;
    json_array_foreach(cases, i, row) {
        has_choice |= !isnan(noise_of(row, RS_MEASURE_GPU)) || !isnan(noise_of(row, RS_MEASURE_CPU));
        if (!problem) problem = rs_json_get_string(row, "trace_problem");
    }
    if (has_choice) {
        add_name(out, "case", width);
        rs_text_add(out, "  runner noise     gpu noise     cpu noise  measure to use\n");
    }
    for (i = 0; has_choice && (row = json_array_get(cases, i)); i++) {
        add_name(out, rs_json_get_string(row, "name"), width);
        for (rs_measure m = 0; m < RS_N_MEASURES; m++)
            rs_text_addf(out, isnan(noise_of(row, m)) ? "              " : "  %11.2f%%", 100 * noise_of(row, m));
        rs_text_addf(out, "  %s\n", rs_json_get_string(row, "measure"));
    }
    if (problem) {
        rs_text_add(out, "The GPU's time is not known for every case: ");
        rs_escape_line(out, problem, MAX_PROBLEM_BYTES);
        rs_text_add(out, ".\n");
    }
    if (has_choice || problem) rs_text_add_char(out, '\n');
}

static void add_table(rs_text *out, const json_t *cases) {
    size_t width = strlen("case"), i;
    const json_t *row;
    rs_text measured = {0};
    json_array_foreach(cases, i, row) {
        size_t used = add_name(&measured, rs_json_get_string(row, "name"), 0);
        if (used > width) width = used;
    }
    rs_text_free(&measured);
    add_measures(out, cases, width);
    add_name(out, "case", width);
    rs_text_add(out, "  pairs   noise  min speed  pairs to pass  detectable loss\n");
    json_array_foreach(cases, i, row) {
        add_name(out, rs_json_get_string(row, "name"), width);
        rs_text_addf(out, "  %5.0f  %5.2f%%  %9.3f  %13.0f  %14.1f%%\n", rs_json_get_number(row, "pairs"),
                     100 * rs_json_get_number(row, "noise"), rs_json_get_number(row, "min_speed"),
                     rs_json_get_number(row, "pairs_to_pass"), 100 * rs_json_get_number(row, "detectable_loss"));
    }
}

static void add_text(rs_text *out, const json_t *root, const rs_judgement *judgement) {
    add_table(out, json_object_get(root, "cases"));
    rs_text_addf(out,
                 "\nNoise is the spread of one pair's ratio. Min speed is the tightest threshold that an unchanged\n"
                 "build passes reliably; there, the detectable loss fails 95%% of the time within %d pairs.\n",
                 judgement->comparison->max_pairs);
    const json_t *replay = json_object_get(root, "replay"), *thresholds = json_object_get(root, "thresholds");
    if (json_is_object(replay))
        rs_text_addf(out,
                     "\nThe present thresholds, replayed %.0f times on pairs drawn from these:\n"
                     "%.2f%% false alarms, %.2f%% inconclusive, %.1f pairs a case.\n",
                     rs_json_get_number(replay, "trials"), 100 * rs_json_get_number(replay, "fail"),
                     100 * rs_json_get_number(replay, "inconclusive"), rs_json_get_number(replay, "mean_pairs"));
    if (judgement->comparison->stopped) {
        rs_text_add(out, "\nMeasuring ended early: ");
        rs_escape_line(out, judgement->comparison->stopped, MAX_NAME_BYTES);
        rs_text_add(out, ".\n");
    }
    rs_text_add(out, "\nFor relspeed.json:\n{\"thresholds\": [");
    for (size_t i = 0; i < json_array_size(thresholds); i++) {
        rs_text_add(out, i ? ",\n  " : "\n  ");
        rs_json_write_line(out, json_array_get(thresholds, i));
    }
    rs_text_add(out, "\n]}\n");
}

rs_status rs_render_calibration(FILE *out, const rs_judgement *judgement, bool as_json, rs_error *err) {
    json_t *root;
    rs_text text = {0}, safe = {0};
    rs_status status;
    RS_CHECK(describe(&root, judgement, err));
    if (as_json) {
        rs_json_write(&text, root);
        rs_escape_json(&safe, rs_text_view(&text));
    } else {
        add_text(&text, root, judgement);
        rs_escape_log(&safe, rs_text_view(&text));
    }
    if (text.failed || safe.failed) RS_CHECK(rs_fail_memory(err));
    fputs(rs_text_view(&safe), out);
done:
    rs_text_free(&text);
    rs_text_free(&safe);
    json_decref(root);
    return status;
}
