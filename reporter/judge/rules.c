#include "reporter/judge/rules.h"

#include <fnmatch.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

/* Every case is tried against every threshold. */
enum { MAX_THRESHOLDS = 10000 };

typedef struct {
    const char *key;
    size_t offset;
    double least, most;
    const char *example;
} limit_key;

static const limit_key limit_keys[] = {
    {"min_speed", offsetof(rs_limits, min_speed), 0.01, 10, "0.97 allows a loss of 3%"},
    {"min_vs_anchor", offsetof(rs_limits, min_vs_anchor), 0.01, 10, "0.95 allows a loss of 5% since the anchor"},
    {"min_vs_reference", offsetof(rs_limits, min_vs_reference), 1e-6, 1e6, "1.05 asks for a lead of 5%"},
    {"max_ms", offsetof(rs_limits, max_ms), 1e-9, 1e9, "9 allows 9 ms"},
    {"max_memory_growth", offsetof(rs_limits, max_memory_growth), 0, 10, "0.05 allows 5% more"},
};

const char *rs_measure_name(rs_measure measure) {
    static const char *const names[] = {"runner", "gpu", "cpu"};
    return names[measure];
}

rs_measure rs_measure_from_name(const char *name) {
    rs_measure measure = name ? 0 : RS_N_MEASURES;
    while (measure < RS_N_MEASURES && strcmp(name, rs_measure_name(measure)) != 0) measure++;
    return measure;
}

static const limit_key *find_limit(const char *key) {
    for (size_t i = 0; i < RS_COUNT(limit_keys); i++)
        if (strcmp(key, limit_keys[i].key) == 0) return &limit_keys[i];
    return NULL;
}

static rs_status check_limit(const limit_key *limit, const json_t *value, rs_error *err) {
    double number = rs_json_to_number(value);
    if (json_is_null(value) || (number >= limit->least && number <= limit->most)) return RS_OK;
    return rs_fail(err, RS_INVALID, "\"%s\" must be a number from %g to %g: %s", limit->key, limit->least, limit->most,
                   limit->example);
}

static rs_status check_entry(const char *key, const json_t *value, rs_error *err) {
    const limit_key *limit = find_limit(key);
    if (limit) return check_limit(limit, value, err);
    if (strcmp(key, "cases") == 0 || strcmp(key, "comment") == 0) return RS_OK;
    if (strcmp(key, "report_only") == 0)
        return json_is_boolean(value) ? RS_OK : rs_fail(err, RS_INVALID, "\"report_only\" must be true or false");
    if (strcmp(key, "measure") == 0) {
        bool known = rs_measure_from_name(json_string_value(value)) != RS_N_MEASURES;
        return known ? RS_OK : rs_fail(err, RS_INVALID, "\"measure\" must be \"runner\", \"gpu\" or \"cpu\"");
    }
    if (strcmp(key, "better") == 0) {
        bool known = json_is_string(value) && rs_better_from_name(json_string_value(value)) != RS_BETTER_UNKNOWN;
        return known ? RS_OK : rs_fail(err, RS_INVALID, "\"better\" must be \"lower\" or \"higher\"");
    }
    return rs_fail(err, RS_INVALID,
                   "unknown key \"%.100s\"; the keys are cases, min_speed, min_vs_anchor, min_vs_reference, max_ms, "
                   "max_memory_growth, report_only, measure, better and comment",
                   key);
}

static rs_status check_threshold(json_t *threshold, rs_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach(threshold, key, value) RS_TRY(check_entry(key, value, err));
    const char *pattern = rs_json_get_string(threshold, "cases");
    if (pattern && *pattern) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "it needs \"cases\", a pattern, as in {\"cases\": \"train/*\", \"min_speed\": 0.98}");
}

rs_status rs_rules_set_thresholds(rs_rules *rules, json_t *thresholds, rs_error *err) {
    if (thresholds && !json_is_array(thresholds))
        return rs_fail(err, RS_INVALID,
                       "\"thresholds\" must be a list, as in [{\"cases\": \"train/*\", \"min_speed\": 0.98}]");
    if (json_array_size(thresholds) > MAX_THRESHOLDS)
        return rs_fail(err, RS_INVALID, "more than the limit of %d thresholds; let one pattern cover several cases",
                       MAX_THRESHOLDS);
    for (size_t i = 0; i < json_array_size(thresholds); i++) {
        if (check_threshold(json_array_get(thresholds, i), err) == RS_OK) continue;
        rs_error_prefix(err, "threshold %zu", i + 1);
        return RS_INVALID;
    }
    json_incref(thresholds);
    json_decref(rules->thresholds);
    rules->thresholds = thresholds;
    return RS_OK;
}

rs_status rs_check_minimum(double min_speed, rs_error *err) {
    if (!(min_speed < RS_LEAST_MIN_SPEED)) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "a minimum speed of %g would let the head take %.0f times as long; to allow a loss of %g%%, write "
                   "%g, and to leave a case ungated, give it \"report_only\"",
                   min_speed, 1 / min_speed, 100 * min_speed, 1 - min_speed);
}

rs_status rs_rules_check_minimums(const rs_rules *rules, rs_error *err) {
    RS_TRY(rs_check_minimum(rules->min_speed, err));
    for (size_t i = 0; i < json_array_size(rules->thresholds); i++) {
        const json_t *threshold = json_array_get(rules->thresholds, i);
        double least = fmin(rs_json_get_number(threshold, "min_speed"), rs_json_get_number(threshold, "min_vs_anchor"));
        if (rs_check_minimum(least, err) == RS_OK) continue;
        rs_error_prefix(err, "threshold %zu", i + 1);
        return RS_INVALID;
    }
    return RS_OK;
}

rs_status rs_rules_set_renamed(rs_rules *rules, json_t *renamed, rs_error *err) {
    const char *name;
    json_t *old;
    bool good = !renamed || json_is_object(renamed);
    json_object_foreach(renamed, name, old) good &= *name && json_string_length(old) > 0;
    if (!good)
        return rs_fail(
            err, RS_INVALID,
            "\"renamed\" must give each case's old name under its new one, as in {\"sort/new\": \"sort/old\"}");
    if (json_object_size(renamed) > MAX_THRESHOLDS)
        return rs_fail(err, RS_INVALID, "\"renamed\" has more than the limit of %d names; let a * cover several",
                       MAX_THRESHOLDS);
    json_incref(renamed);
    json_decref(rules->renamed);
    rules->renamed = renamed;
    return RS_OK;
}

/* Where `name` fits a `pattern` such as "new_*.py", adds `old` with what the star stood for in place of its own. */
static bool substitute(rs_text *out, const char *pattern, const char *old, const char *name) {
    const char *star = strchr(pattern, '*'), *old_star = strchr(old, '*');
    if (!star || !old_star || strlen(name) + 1 < strlen(pattern)) return false;
    size_t before = (size_t)(star - pattern);
    if (strncmp(name, pattern, before) != 0 || !rs_ends_with(name, star + 1)) return false;
    rs_text_add_bytes(out, old, (size_t)(old_star - old));
    rs_text_add_bytes(out, name + before, strlen(name) + 1 - strlen(pattern));
    rs_text_add(out, old_star + 1);
    return true;
}

bool rs_rules_old_name(rs_text *out, const rs_rules *rules, const char *case_name) {
    const char *pattern, *exact = rs_json_get_string(rules->renamed, case_name);
    if (exact) {
        rs_text_add(out, exact);
        return true;
    }
    json_t *old;
    json_object_foreach(rules->renamed, pattern, old) {
        if (substitute(out, pattern, json_string_value(old), case_name)) return true;
    }
    return false;
}

bool rs_pattern_matches(const char *pattern, const char *case_name) {
    /* With a threshold for each case, nearly all differ before their first wildcard. */
    for (; *pattern != '*' && *pattern != '?' && *pattern != '[' && *pattern != '\\'; pattern++, case_name++)
        if (*pattern != *case_name || !*pattern) return *pattern == *case_name;
    return strcmp(pattern, case_name) == 0 || fnmatch(pattern, case_name, 0) == 0;
}

static void apply_threshold(rs_limits *limits, const json_t *threshold) {
    for (size_t i = 0; i < RS_COUNT(limit_keys); i++) {
        const json_t *value = json_object_get(threshold, limit_keys[i].key);
        if (value) *(double *)((char *)limits + limit_keys[i].offset) = rs_json_to_number(value);
        if (value && !json_is_null(value)) limits->report_only = false;
    }
    const json_t *report_only = json_object_get(threshold, "report_only");
    if (report_only) limits->report_only = json_is_true(report_only);
    const char *better = rs_json_get_string(threshold, "better");
    if (better) limits->better = rs_better_from_name(better);
    const char *measure = rs_json_get_string(threshold, "measure");
    if (measure) limits->measure = rs_measure_from_name(measure);
}

static rs_limits find_limits(const rs_rules *rules, const char *case_name, const char *old_name) {
    const double as_min_speed = -1;
    rs_limits limits = {.min_speed = rules->min_speed,
                        .min_vs_anchor = as_min_speed,
                        .min_vs_reference = NAN,
                        .max_ms = NAN,
                        .max_memory_growth = NAN,
                        .measure = rules->measure};
    for (size_t i = 0; i < json_array_size(rules->thresholds); i++) {
        const json_t *threshold = json_array_get(rules->thresholds, i);
        const char *pattern = rs_json_get_string(threshold, "cases");
        if (rs_pattern_matches(pattern, case_name) || (old_name && rs_pattern_matches(pattern, old_name)))
            apply_threshold(&limits, threshold);
    }
    if (limits.min_vs_anchor == as_min_speed) limits.min_vs_anchor = limits.min_speed;
    if (limits.measure != RS_MEASURE_RUNNER) limits.better = RS_BETTER_LOWER;
    return limits;
}

rs_limits rs_rules_limits(const rs_rules *rules, const char *case_name) { return find_limits(rules, case_name, NULL); }

rs_limits rs_rules_limits_inherited(const rs_rules *rules, const char *case_name, const char *old_name) {
    rs_limits limits = find_limits(rules, case_name, old_name);
    limits.measure = rs_rules_limits(rules, case_name).measure;
    return limits;
}

bool rs_rules_select(const rs_rules *rules, const char *case_name) {
    return !rules->cases || rs_pattern_matches(rules->cases, case_name);
}

bool rs_rules_gate_reference(const rs_rules *rules) {
    for (size_t i = 0; i < json_array_size(rules->thresholds); i++)
        if (!isnan(rs_json_get_number(json_array_get(rules->thresholds, i), "min_vs_reference"))) return true;
    return false;
}

bool rs_rules_use(const rs_rules *rules, rs_measure measure) {
    for (size_t i = 0; i < json_array_size(rules->thresholds); i++)
        if (rs_measure_from_name(rs_json_get_string(json_array_get(rules->thresholds, i), "measure")) == measure)
            return true;
    return rules->measure == measure;
}

void rs_rules_free(rs_rules *rules) {
    free(rules->cases);
    json_decref(rules->thresholds);
    json_decref(rules->renamed);
    *rules = (rs_rules){0};
}
