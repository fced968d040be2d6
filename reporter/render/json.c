/* The report as JSON. docs/reports.md lists its fields. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reporter/render/culprits.h"
#include "reporter/render/findings.h"
#include "reporter/render/formats.h"

/* json_pack takes over each "o" value and gives NULL if any is NULL, so a lack of memory reaches the root. */
static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static json_t *with(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return NULL;
}

static json_t *lines_to_json(const rs_lines *lines) {
    json_t *array = json_array();
    for (size_t i = 0; i < lines->count; i++) array = append(array, rs_json_string(lines->items[i]));
    return array;
}

static json_t *count_or_null(int count) { return count ? json_integer(count) : json_null(); }

/* A ratio has been through a logarithm and back, which leaves 0.49999999999999994 of a half. */
static json_t *ratio_to_json(double ratio) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.13g", ratio);
    return rs_json_number(strtod(digits, NULL));
}

static json_t *test_to_json(const rs_test *test, const char *value_key) {
    static const char *const methods[] = {"paired", "unpaired", "sittings", "single run"};
    if (!test->measured) return json_null();
    return json_pack("{so so so so ss sb ss so so so}", value_key, ratio_to_json(test->value), "low",
                     ratio_to_json(test->low), "high", ratio_to_json(test->high), "limit",
                     rs_json_number(test->gated ? test->limit : NAN), "method", methods[test->method], "robust",
                     test->robust, "step", test->of_mean_steps ? "mean" : "median", "n", count_or_null(test->n),
                     "more_pairs", count_or_null(test->more_pairs), "verdict",
                     rs_json_string(test->gated ? rs_verdict_name(test->verdict) : NULL));
}

static json_t *memory_to_json(const rs_test *test) {
    if (!test->measured) return json_null();
    return json_pack("{so so so so so}", "growth", ratio_to_json(test->value), "base_bytes",
                     rs_json_number(test->other), "head_bytes", rs_json_number(test->head), "limit",
                     rs_json_number(test->gated ? test->limit : NAN), "verdict",
                     rs_json_string(test->gated ? rs_verdict_name(test->verdict) : NULL));
}

static json_t *culprit_to_json(const rs_culprit *c) {
    double ms = c->head_ms - c->base_ms;
    json_t *object =
        json_pack("{so so si so so so so so}", "name", rs_json_string(c->name), "phase", rs_json_string(c->phase),
                  "parts", (int)c->n_parts, "base_ms", rs_json_number(c->base_ms), "head_ms",
                  rs_json_number(c->head_ms), "share", rs_json_number(c->share), "base_kernel",
                  rs_json_string(c->base_kernel), "head_kernel", rs_json_string(c->head_kernel));
    if (!c->change) return object;
    object = with(object, "full_name", rs_json_string(c->full_name));
    object = with(object, "kind", rs_json_string(c->kind));
    object = with(object, "change", json_string(rs_change_name(c->change)));
    object = with(object, "low_ms", rs_json_number(ms - c->margin_ms));
    object = with(object, "high_ms", rs_json_number(ms + c->margin_ms));
    object = with(object, "base_launches", rs_json_number(c->launches[0]));
    object = with(object, "head_launches", rs_json_number(c->launches[1]));
    object = with(object, "base_metrics", c->metrics[0] ? json_deep_copy(c->metrics[0]) : json_null());
    return with(object, "head_metrics", c->metrics[1] ? json_deep_copy(c->metrics[1]) : json_null());
}

static json_t *blame_to_json(const rs_blame *blame) {
    if (blame->problem)
        return json_pack("{sn sn s[] so}", "loss_ms", "unexplained_ms", "culprits", "problem",
                         rs_json_string(blame->problem));
    if (!(blame->loss_ms > 0)) return json_null();
    json_t *culprits = json_array();
    for (const rs_culprit *c = blame->culprits; c && c < blame->culprits + blame->n_culprits; c++)
        culprits = append(culprits, culprit_to_json(c));
    return json_pack("{so so so sn}", "loss_ms", rs_json_number(blame->loss_ms), "unexplained_ms",
                     rs_json_number(blame->unexplained_ms), "culprits", culprits, "problem");
}

static json_t *case_to_json(const rs_report *report, const rs_row *row) {
    const rs_judged_case *judged = row->judged;
    const rs_test *test = &judged->tests[report->judgement->against];
    json_t *object =
        json_pack("{so so so so so ss}", "name", rs_json_string(judged->name), "speed", ratio_to_json(test->value),
                  "low", ratio_to_json(test->low), "high", ratio_to_json(test->high), "pairs",
                  count_or_null(test->method == RS_PAIRED ? test->n : 0), "verdict", row->cells[RS_COLUMN_VERDICT]);
    object = with(object, "gated", json_boolean(judged->standing == RS_CASE_GATED));
    object = with(object, "measure", json_string(rs_measure_name(judged->measure)));
    object = with(object, "leans", json_boolean(judged->leans));
    object = with(object, "gains", json_boolean(rs_case_gains(report, judged)));
    object = with(object, "old_name", rs_json_string(judged->old_name));
    object = with(object, "min_speed", rs_json_number(test->gated ? test->limit : NAN));
    object = with(object, "more_pairs", count_or_null(test->more_pairs));
    object = with(object, "reason", rs_json_string(rs_word_reason(row)));
    object = with(object, "unit", rs_json_string(judged->unit));
    object = with(object, "better", json_string(judged->higher_is_better ? "higher" : "lower"));
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        object = with(object, rs_role_name(role), rs_json_number(judged->values[role]));
    for (rs_test_kind kind = RS_VS_BASE; kind <= RS_VS_ANCHOR; kind++)
        object = with(object, rs_pool_format(report->pool, "vs_%s", rs_role_name(rs_test_side(kind))),
                      test_to_json(&judged->tests[kind], "speed"));
    object = with(object, "max_ms", test_to_json(&judged->tests[RS_MAX_MS], "ms"));
    object = with(object, "memory", memory_to_json(&judged->tests[RS_MEMORY]));
    return with(object, "blame", blame_to_json(&judged->blame));
}

static json_t *sides_to_json(const rs_comparison *comparison) {
    json_t *sides = json_object();
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        const rs_side *side = &comparison->sides[role];
        if (!rs_comparison_has(comparison, role)) continue;
        sides = with(sides, rs_role_name(role),
                     json_pack("{so so so so sO?}", "label", rs_json_string(rs_comparison_label(comparison, role)),
                               "commit", rs_json_string(side->commit), "command", rs_json_string(side->command), "file",
                               rs_json_string(side->file), "environment",
                               side->n_runs ? side->runs[0].result.environment : NULL));
    }
    return sides;
}

static json_t *differences_to_json(const rs_differences *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const rs_difference *difference = &list->items[i];
        json_t *object = json_pack("{so so so}", "name", rs_json_string(difference->what), "first_case",
                                   rs_json_string(difference->first_case), "cases",
                                   count_or_null(difference->first_case ? (int)difference->n_cases : 0));
        for (rs_role role = 0; role < RS_N_ROLES; role++)
            object = with(object, rs_role_name(role), rs_json_string(difference->values[role]));
        array = append(array, object);
    }
    return array;
}

static json_t *problems_to_json(const rs_judgement *judgement) {
    const rs_comparison *comparison = judgement->comparison;
    json_t *array = json_array();
    for (size_t i = 0; i < comparison->n_failures + judgement->n_problems; i++) {
        const rs_failure *failure = i < comparison->n_failures ? &comparison->failures[i] : NULL;
        const char *message = failure ? failure->message : judgement->problems[i - comparison->n_failures];
        array = append(array, json_pack("{so so}", "message", rs_json_string(message), "output",
                                        rs_json_string(failure ? failure->output : NULL)));
    }
    return array;
}

static json_t *report_to_json(const rs_report *report) {
    const rs_judgement *judgement = report->judgement;
    const rs_comparison *comparison = judgement->comparison;
    json_t *cases = json_array();
    for (size_t i = 0; i < report->n_rows; i++) cases = append(cases, case_to_json(report, &report->rows[i]));
    json_t *root =
        json_pack("{si ss so sb ss so si si so}", "relspeed", 1, "verdict", rs_verdict_name(judgement->verdict),
                  "summary", rs_json_string(report->headline), "gated", judgement->gated, "against",
                  rs_role_name(rs_test_side(judgement->against)), "suite", rs_json_string(comparison->suite), "pairs",
                  judgement->pairs, "dropped_pairs", judgement->dropped_pairs, "cases", cases);
    root = with(root, "leans", json_boolean(judgement->leans));
    root = with(root, "geometric_mean", rs_json_number(report->overall.speed));
    root = with(root, "problems", problems_to_json(judgement));
    root = with(root, "notes", lines_to_json(&report->remarks));
    root =
        with(root, "differences",
             json_pack("{so so so}", "environment", differences_to_json(&judgement->environment), "settings",
                       differences_to_json(&judgement->settings), "kernels", differences_to_json(&judgement->kernels)));
    root = with(root, "sides", sides_to_json(comparison));
    return with(root, "repeat", rs_json_string(comparison->repeat));
}

void rs_write_json(rs_text *out, const rs_report *report) {
    json_t *root = report_to_json(report);
    rs_text text = {.failed = !root};
    if (root) rs_json_write(&text, root);
    rs_escape_json(out, rs_text_view(&text));
    out->failed |= text.failed;
    rs_text_free(&text);
    json_decref(root);
}
