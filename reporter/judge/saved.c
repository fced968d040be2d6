/* The saved comparison. It holds measurements and rules but no verdict, so a forged file can claim none. */
#include "reporter/judge/comparison.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAVED_VERSION = 1 };

/* Many runs that each keep within the limits of JSON could add up to a file that we cannot read. */
enum { MAX_SAVED_SAMPLES = RS_JSON_MAX_VALUES / 4 };

/* Stands in a pair for a long list of cases that the pair before wanted too. */
#define WANTED_AS_BEFORE "as before"
enum { MAX_REPEATED_NAMES = 200 };

/* A condensed run has a list for each of its figures, unless none of the cases has that figure. */
static const struct {
    const char *key;
    size_t offset;
} figure_lists[] = {{"medians", offsetof(rs_figures, median)},
                    {"means", offsetof(rs_figures, mean)},
                    {"memory_bytes", offsetof(rs_figures, memory_bytes)}};

static double *figure_in(rs_figures *figures, size_t list) {
    return (double *)((char *)figures + figure_lists[list].offset);
}

/* A string field of a struct, and its key. A table of them ends with a NULL key. */
typedef struct {
    const char *key;
    size_t offset;
} string_field;

#define FIELD(type, name)                                                                                              \
    { #name, offsetof(type, name) }
static const string_field top_strings[] = {FIELD(rs_comparison, suite),         FIELD(rs_comparison, created),
                                           FIELD(rs_comparison, repeat),        FIELD(rs_comparison, stopped),
                                           FIELD(rs_comparison, unused_change), {0}};
static const string_field rules_strings[] = {FIELD(rs_rules, cases), {0}};
static const string_field side_strings[] = {
    FIELD(rs_side, label), FIELD(rs_side, command), FIELD(rs_side, commit), FIELD(rs_side, file), {0}};
static const string_field pair_strings[] = {FIELD(rs_pair, dropped), {0}};
static const string_field failure_strings[] = {
    FIELD(rs_failure, message), FIELD(rs_failure, output), FIELD(rs_failure, waiver), {0}};
static const string_field request_strings[] = {FIELD(rs_pull_request, forge),
                                               FIELD(rs_pull_request, repo),
                                               FIELD(rs_pull_request, sha),
                                               FIELD(rs_pull_request, run_url),
                                               {0}};

/* Writing. Each new object joins its parent at once, so releasing the root releases everything. */

static rs_status put_new(json_t **child, json_t *parent, const char *key, json_t *value, rs_error *err) {
    *child = value;
    return key ? rs_json_put(&parent, key, value, err) : rs_json_push(&parent, value, err);
}

static rs_status put_strings(json_t *object, const void *from, const string_field *fields, rs_error *err) {
    for (; fields->key; fields++) {
        const char *text = *(char *const *)((const char *)from + fields->offset);
        if (text) RS_TRY(rs_json_put(&object, fields->key, rs_json_string(text), err));
    }
    return RS_OK;
}

static rs_status put_rules(json_t *root, const rs_rules *rules, rs_error *err) {
    json_t *object;
    RS_TRY(put_new(&object, root, "rules", json_object(), err));
    RS_TRY(rs_json_put(&object, "min_speed", rs_json_number(rules->min_speed), err));
    RS_TRY(rs_json_put(&object, "unpaired_slack", rs_json_number(rules->unpaired_slack), err));
    RS_TRY(rs_json_put(&object, "allow_unlike_hardware", json_boolean(rules->allow_unlike_hardware), err));
    RS_TRY(rs_json_put(&object, "own_slack", json_boolean(rules->own_slack), err));
    if (rules->measure) RS_TRY(rs_json_put(&object, "measure", json_string(rs_measure_name(rules->measure)), err));
    if (rules->renamed) RS_TRY(rs_json_put(&object, "renamed", json_incref(rules->renamed), err));
    if (rules->thresholds) RS_TRY(rs_json_put(&object, "thresholds", json_incref(rules->thresholds), err));
    return put_strings(object, rules, rules_strings, err);
}

static rs_status put_pair(json_t *pairs, const rs_pair *pair, rs_error *err) {
    bool repeats =
        json_array_size(pairs) && pair->wanted == pair[-1].wanted && json_array_size(pair->wanted) > MAX_REPEATED_NAMES;
    json_t *object, *order;
    RS_TRY(put_new(&object, pairs, NULL, json_object(), err));
    RS_TRY(put_new(&order, object, "order", json_array(), err));
    for (size_t i = 0; i < pair->n_sides; i++)
        RS_TRY(rs_json_push(&order, json_string(rs_role_name(pair->order[i])), err));
    if (pair->wanted)
        RS_TRY(
            rs_json_put(&object, "wanted", repeats ? json_string(WANTED_AS_BEFORE) : json_incref(pair->wanted), err));
    return put_strings(object, pair, pair_strings, err);
}

static bool has_too_many_samples(const rs_comparison *comparison) {
    size_t count = 0;
    for (const rs_side *side = comparison->sides; side < comparison->sides + RS_N_ROLES; side++)
        for (size_t r = 0; r < side->n_runs; r++)
            for (size_t i = 0; i < side->runs[r].result.n_cases; i++) count += side->runs[r].result.cases[i].n_samples;
    return count > MAX_SAVED_SAMPLES;
}

/* The median and the mean are all that the judge takes from a process. */
static rs_status keep_medians(json_t *saved, const rs_run *run, rs_error *err) {
    if (run->result.per_process && run->pair == RS_APART) return RS_OK;
    for (size_t i = 0; i < run->result.n_cases; i++) {
        json_t *entry = json_array_get(json_object_get(saved, "cases"), i);
        const rs_case *c = &run->result.cases[i];
        double median = rs_case_value(c), mean = rs_case_mean(c, c->better);
        if (!isfinite(median) || c->sitting) continue;
        RS_TRY(rs_json_put(&entry, "samples", rs_json_numbers(&median, 1), err));
        if (c->means || isfinite(mean)) RS_TRY(rs_json_put(&entry, "means", rs_json_numbers(&mean, 1), err));
    }
    return RS_OK;
}

static rs_status put_figures(json_t *run, rs_figures *figures, size_t count, rs_error *err) {
    for (size_t k = 0; k < RS_COUNT(figure_lists); k++) {
        json_t *list;
        bool known = false;
        for (size_t i = 0; i < count; i++) known |= !isnan(*figure_in(&figures[i], k));
        if (known) RS_TRY(put_new(&list, run, figure_lists[k].key, json_array(), err));
        for (size_t i = 0; known && i < count; i++)
            RS_TRY(rs_json_push(&list, rs_json_number(*figure_in(&figures[i], k)), err));
    }
    return RS_OK;
}

static rs_status put_side(json_t *sides, const rs_side *side, rs_role role, bool medians_only, rs_error *err) {
    json_t *object, *list, *run, *result;
    RS_TRY(put_new(&object, sides, rs_role_name(role), json_object(), err));
    RS_TRY(put_strings(object, side, side_strings, err));
    RS_TRY(put_new(&list, object, "runs", json_array(), err));
    for (size_t i = 0; i < side->n_runs; i++) {
        RS_TRY(put_new(&run, list, NULL, json_object(), err));
        if (side->runs[i].pair != RS_APART) RS_TRY(rs_json_put(&run, "pair", json_integer(side->runs[i].pair), err));
        RS_TRY(rs_result_to_json(&result, &side->runs[i].result, err));
        RS_TRY(rs_json_put(&run, "result", result, err));
        if (medians_only) RS_TRY(keep_medians(result, &side->runs[i], err));
        if (side->runs[i].figures) RS_TRY(put_figures(run, side->runs[i].figures, side->runs[0].result.n_cases, err));
    }
    if (side->n_profiles) RS_TRY(put_new(&list, object, "profiles", json_array(), err));
    for (size_t i = 0; i < side->n_profiles; i++) {
        RS_TRY(rs_result_to_json(&result, &side->profiles[i], err));
        RS_TRY(rs_json_push(&list, result, err));
    }
    return RS_OK;
}

static rs_status put_remarks(json_t *root, const rs_comparison *comparison, rs_error *err) {
    json_t *list, *object;
    RS_TRY(put_new(&list, root, "failures", json_array(), err));
    for (size_t i = 0; i < comparison->n_failures; i++) {
        RS_TRY(put_new(&object, list, NULL, json_object(), err));
        RS_TRY(put_strings(object, &comparison->failures[i], failure_strings, err));
    }
    RS_TRY(put_new(&list, root, "notes", json_array(), err));
    for (size_t i = 0; i < comparison->n_notes; i++)
        RS_TRY(rs_json_push(&list, rs_json_string(comparison->notes[i]), err));
    const rs_pull_request *request = &comparison->pull_request;
    RS_TRY(put_new(&object, root, "pull_request", json_object(), err));
    if (request->number) RS_TRY(rs_json_put(&object, "number", json_integer(request->number), err));
    return put_strings(object, request, request_strings, err);
}

static rs_status put_comparison(json_t *root, const rs_comparison *comparison, rs_error *err) {
    char seed[24]; /* as text, since JSON numbers hold only 53 bits */
    snprintf(seed, sizeof seed, "%llu", (unsigned long long)comparison->seed);
    RS_TRY(put_strings(root, comparison, top_strings, err));
    RS_TRY(rs_json_put(&root, "max_pairs", json_integer(comparison->max_pairs), err));
    RS_TRY(rs_json_put(&root, "seed", json_string(seed), err));
    RS_TRY(rs_json_put(&root, "elapsed_s", rs_json_number(comparison->elapsed_s), err));
    RS_TRY(put_rules(root, &comparison->rules, err));
    RS_TRY(put_remarks(root, comparison, err));
    json_t *pairs, *sides;
    RS_TRY(put_new(&pairs, root, "pairs", json_array(), err));
    for (size_t i = 0; i < comparison->n_pairs; i++) RS_TRY(put_pair(pairs, &comparison->pairs[i], err));
    RS_TRY(put_new(&sides, root, "sides", json_object(), err));
    bool medians_only = has_too_many_samples(comparison);
    if (medians_only) RS_TRY(rs_json_put(&root, "medians_only", json_true(), err));
    for (rs_role role = 0; role < RS_N_ROLES; role++)
        if (rs_comparison_has(comparison, role) || comparison->sides[role].commit)
            RS_TRY(put_side(sides, &comparison->sides[role], role, medians_only, err));
    return RS_OK;
}

rs_status rs_comparison_save(const rs_comparison *comparison, const char *path, rs_error *err) {
    json_t *root = json_pack("{s:i, s:s}", "relspeed", SAVED_VERSION, "kind", "comparison");
    rs_status status = root ? put_comparison(root, comparison, err) : rs_fail_memory(err);
    if (status == RS_OK) status = rs_json_save(path, root, err);
    json_decref(root);
    return status;
}

/* Reading. Any field may be absent or null, but none may be of another type. */

static rs_status wrong(const char *key, const char *expected, rs_error *err) {
    return rs_fail(err, RS_INVALID, "\"%s\" must be %s; the file is damaged, or was not written by --save", key,
                   expected);
}

static json_t *get(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static rs_status get_object(json_t **out, const json_t *object, const char *key, rs_error *err) {
    *out = get(object, key);
    return !*out || json_is_object(*out) ? RS_OK : wrong(key, "an object", err);
}

static rs_status get_list(json_t **out, const json_t *object, const char *key, json_type of, rs_error *err) {
    *out = get(object, key);
    bool good = !*out || json_is_array(*out);
    for (size_t i = 0; i < json_array_size(*out); i++) good = good && json_typeof(json_array_get(*out, i)) == of;
    return good ? RS_OK : wrong(key, of == JSON_STRING ? "a list of strings" : "a list of objects", err);
}

/* Leaves `*out` as it is where the field is absent. */
static rs_status get_number(double *out, const json_t *object, const char *key, double most, rs_error *err) {
    const json_t *value = get(object, key);
    if (!value) return RS_OK;
    *out = json_number_value(value);
    return json_is_number(value) && *out >= 0 && *out <= most ? RS_OK : wrong(key, "a number in its range", err);
}

static rs_status get_strings(void *to, const json_t *object, const string_field *fields, rs_error *err) {
    for (; fields->key; fields++) {
        const json_t *value = get(object, fields->key);
        if (value && !json_is_string(value)) return wrong(fields->key, "a string", err);
        RS_TRY(rs_string_set((char **)((char *)to + fields->offset), json_string_value(value), err));
    }
    return RS_OK;
}

static rs_status get_rules(rs_rules *rules, const json_t *root, rs_error *err) {
    json_t *object;
    RS_TRY(get_object(&object, root, "rules", err));
    RS_TRY(get_number(&rules->min_speed, object, "min_speed", 1e6, err));
    RS_TRY(get_number(&rules->unpaired_slack, object, "unpaired_slack", 1, err));
    rules->allow_unlike_hardware = json_is_true(get(object, "allow_unlike_hardware"));
    /* Version 0.1 did not say whose the slack was. */
    rules->own_slack = json_is_true(get(object, "own_slack")) || rules->unpaired_slack != RS_DEFAULT_UNPAIRED_SLACK;
    if (get(object, "measure")) rules->measure = rs_measure_from_name(rs_json_get_string(object, "measure"));
    if (rules->measure == RS_N_MEASURES) return wrong("measure", "one of " RS_MEASURES, err);
    RS_TRY(rs_rules_set_renamed(rules, get(object, "renamed"), err));
    RS_TRY(rs_rules_set_thresholds(rules, get(object, "thresholds"), err));
    return get_strings(rules, object, rules_strings, err);
}

static rs_status get_pair(rs_comparison *comparison, const json_t *object, rs_error *err) {
    json_t *wanted;
    const char *word = rs_json_get_string(object, "wanted");
    if (word && strcmp(word, WANTED_AS_BEFORE) == 0 && comparison->n_pairs)
        wanted = comparison->pairs[comparison->n_pairs - 1].wanted;
    else
        RS_TRY(get_list(&wanted, object, "wanted", JSON_STRING, err));
    RS_TRY(rs_comparison_add_pair(comparison, NULL, 0, err));
    rs_pair *pair = &comparison->pairs[comparison->n_pairs - 1];
    pair->wanted = json_incref(wanted);
    return get_strings(pair, object, pair_strings, err);
}

/* The runs were added side by side; this puts the sides that ran back in the order that the file gives. */
static void restore_order(rs_pair *pair, const json_t *order) {
    for (size_t i = 0; i < pair->n_sides; i++) {
        const char *name = json_string_value(json_array_get(order, i));
        for (size_t k = i + 1; name && k < pair->n_sides; k++) {
            rs_role role = pair->order[k];
            if (strcmp(name, rs_role_name(role)) != 0) continue;
            pair->order[k] = pair->order[i];
            pair->order[i] = role;
        }
    }
}

/* For the side's last run, if `object` says that it was condensed. */
static rs_status get_figures(rs_side *side, const json_t *object, rs_error *err) {
    const json_t *medians = get(object, "medians");
    size_t count = side->runs[0].result.n_cases;
    if (!medians) return RS_OK;
    if (side->n_runs < 2 || !count || json_array_size(medians) != count)
        return wrong("medians", "a list with an item for each case of the first run", err);
    rs_run *run = &side->runs[side->n_runs - 1];
    if (!(run->figures = calloc(count, sizeof *run->figures))) return rs_fail_memory(err);
    for (size_t k = 0; k < RS_COUNT(figure_lists); k++) {
        const json_t *list = get(object, figure_lists[k].key);
        for (size_t i = 0; i < count; i++) {
            double *figure = figure_in(&run->figures[i], k);
            if ((*figure = rs_json_to_number(json_array_get(list, i))) < 0)
                return wrong(figure_lists[k].key, "a list of numbers that are not negative", err);
        }
    }
    return RS_OK;
}

static rs_status get_side(rs_comparison *comparison, rs_role role, const json_t *sides, rs_error *err) {
    json_t *object, *list;
    rs_result result = {0};
    RS_TRY(get_object(&object, sides, rs_role_name(role), err));
    RS_TRY(get_strings(&comparison->sides[role], object, side_strings, err));
    RS_TRY(get_list(&list, object, "runs", JSON_OBJECT, err));
    for (size_t i = 0; i < json_array_size(list); i++) {
        double pair = RS_APART;
        RS_TRY(get_number(&pair, json_array_get(list, i), "pair", INT_MAX, err));
        RS_TRY(rs_result_from_json(&result, get(json_array_get(list, i), "result"), err));
        RS_TRY(rs_comparison_add_run(comparison, role, (int)pair, &result, err));
        RS_TRY(get_figures(&comparison->sides[role], json_array_get(list, i), err));
    }
    RS_TRY(get_list(&list, object, "profiles", JSON_OBJECT, err));
    for (size_t i = 0; i < json_array_size(list); i++) {
        RS_TRY(rs_result_from_json(&result, json_array_get(list, i), err));
        RS_TRY(rs_comparison_add_profile(comparison, role, &result, err));
    }
    return RS_OK;
}

static rs_status get_measurements(rs_comparison *comparison, const json_t *root, rs_error *err) {
    json_t *pairs, *sides;
    RS_TRY(get_list(&pairs, root, "pairs", JSON_OBJECT, err));
    for (size_t i = 0; i < json_array_size(pairs); i++) RS_TRY(get_pair(comparison, json_array_get(pairs, i), err));
    RS_TRY(get_object(&sides, root, "sides", err));
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        rs_status status = get_side(comparison, role, sides, err);
        if (status == RS_OK) continue;
        rs_error_prefix(err, "the %s", rs_role_name(role));
        return status;
    }
    for (size_t i = 0; i < comparison->n_pairs; i++)
        restore_order(&comparison->pairs[i], get(json_array_get(pairs, i), "order"));
    return RS_OK;
}

static rs_status get_remarks(rs_comparison *comparison, const json_t *root, rs_error *err) {
    json_t *list, *object;
    RS_TRY(get_list(&list, root, "failures", JSON_OBJECT, err));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *message = rs_json_get_string(json_array_get(list, i), "message");
        if (!message) return wrong("message", "a string", err);
        RS_TRY(
            rs_comparison_add_failure(comparison, message, rs_json_get_string(json_array_get(list, i), "output"), err));
        RS_TRY(
            rs_string_set(&comparison->failures[i].waiver, rs_json_get_string(json_array_get(list, i), "waiver"), err));
    }
    RS_TRY(get_list(&list, root, "notes", JSON_STRING, err));
    for (size_t i = 0; i < json_array_size(list); i++)
        RS_TRY(rs_comparison_add_note(comparison, err, "%s", json_string_value(json_array_get(list, i))));
    double number = 0;
    RS_TRY(get_object(&object, root, "pull_request", err));
    RS_TRY(get_number(&number, object, "number", INT_MAX, err));
    comparison->pull_request.number = (long)number;
    return get_strings(&comparison->pull_request, object, request_strings, err);
}

static rs_status get_comparison(rs_comparison *comparison, const json_t *root, rs_error *err) {
    if (!rs_comparison_is_saved(root))
        return rs_fail(err, RS_INVALID, "this is no saved comparison; `relspeed compare --save FILE` writes one");
    double version = rs_json_get_number(root, "relspeed"), max_pairs = 0;
    if (version != SAVED_VERSION)
        return rs_fail(err, RS_UNSUPPORTED, "it is in format %g, and this relspeed reads format %d; use a newer one",
                       version, SAVED_VERSION);
    RS_TRY(get_strings(comparison, root, top_strings, err));
    RS_TRY(get_number(&max_pairs, root, "max_pairs", INT_MAX, err));
    RS_TRY(get_number(&comparison->elapsed_s, root, "elapsed_s", 1e9, err));
    const char *seed = rs_json_get_string(root, "seed");
    comparison->seed = seed ? strtoull(seed, NULL, 10) : 0;
    comparison->max_pairs = (int)max_pairs;
    RS_TRY(get_rules(&comparison->rules, root, err));
    RS_TRY(get_remarks(comparison, root, err));
    return get_measurements(comparison, root, err);
}

bool rs_comparison_is_saved(const json_t *root) {
    const char *kind = rs_json_get_string(root, "kind");
    return get(root, "relspeed") && kind && strcmp(kind, "comparison") == 0;
}

rs_status rs_comparison_from_json(rs_comparison *comparison, json_t *root, rs_error *err) {
    *comparison = (rs_comparison){.rules = RS_DEFAULT_RULES};
    rs_status status = get_comparison(comparison, root, err);
    if (status != RS_OK) rs_comparison_free(comparison);
    return status;
}

rs_status rs_comparison_load(rs_comparison *comparison, const char *path, rs_error *err) {
    json_t *root;
    *comparison = (rs_comparison){0};
    RS_TRY(rs_json_load(&root, path, err));
    rs_status status = rs_comparison_from_json(comparison, root, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", path);
    json_decref(root);
    return status;
}
