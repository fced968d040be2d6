#include "reporter/judge/comparison.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "reporter/judge/measures.h"
#include "reporter/read/devices.h"
#include "reporter/read/letter_case.h"

const char *rs_role_name(rs_role role) {
    static const char *const names[] = {"base", "head", "reference", "anchor"};
    return names[role];
}

void rs_comparison_init(rs_comparison *comparison) {
    *comparison = (rs_comparison){.rules = RS_DEFAULT_RULES, .created = strdup(rs_now_utc().text)};
}

static void free_side(rs_side *side) {
    free(side->label);
    free(side->command);
    free(side->commit);
    free(side->file);
    for (size_t i = 0; i < side->n_runs; i++) {
        rs_result_free(&side->runs[i].result);
        free(side->runs[i].figures);
    }
    free(side->runs);
    for (size_t i = 0; i < side->n_profiles; i++) rs_result_free(&side->profiles[i]);
    free(side->profiles);
}

void rs_comparison_free(rs_comparison *comparison) {
    free(comparison->suite);
    free(comparison->created);
    free(comparison->repeat);
    free(comparison->stopped);
    free(comparison->unused_change);
    rs_rules_free(&comparison->rules);
    for (rs_role role = 0; role < RS_N_ROLES; role++) free_side(&comparison->sides[role]);
    for (size_t i = 0; i < comparison->n_pairs; i++) {
        json_decref(comparison->pairs[i].wanted);
        free(comparison->pairs[i].dropped);
    }
    free(comparison->pairs);
    for (size_t i = 0; i < comparison->n_failures; i++) {
        free(comparison->failures[i].message);
        free(comparison->failures[i].output);
        free(comparison->failures[i].waiver);
    }
    free(comparison->failures);
    for (size_t i = 0; i < comparison->n_notes; i++) free(comparison->notes[i]);
    free(comparison->notes);
    free(comparison->pull_request.forge);
    free(comparison->pull_request.repo);
    free(comparison->pull_request.sha);
    free(comparison->pull_request.run_url);
    *comparison = (rs_comparison){0};
}

rs_status rs_comparison_add_pair(rs_comparison *comparison, const char *const *wanted, size_t n_wanted, rs_error *err) {
    rs_pair *pairs = rs_array_grow(comparison->pairs, comparison->n_pairs, sizeof *pairs);
    if (!pairs) return rs_fail_memory(err);
    comparison->pairs = pairs;
    rs_pair *pair = &pairs[comparison->n_pairs++];
    *pair = (rs_pair){0};
    for (size_t i = 0; wanted && i < n_wanted; i++) RS_TRY(rs_json_push(&pair->wanted, rs_json_string(wanted[i]), err));
    /* All pairs up to the next look ask for the same cases. */
    if (pair > pairs && json_equal(pair->wanted, pair[-1].wanted)) {
        json_decref(pair->wanted);
        pair->wanted = json_incref(pair[-1].wanted);
    }
    return RS_OK;
}

static rs_status check_turn(const rs_comparison *comparison, rs_role role, int pair, rs_error *err) {
    const rs_side *side = &comparison->sides[role];
    const rs_run *last = side->n_runs ? &side->runs[side->n_runs - 1] : NULL;
    bool in_turn = pair == RS_APART ? !last || last->pair == RS_APART
                                    : pair >= 0 && (size_t)pair < comparison->n_pairs &&
                                          (!last || (last->pair != RS_APART && last->pair < pair));
    if (in_turn) return RS_OK;
    return rs_fail(err, RS_INVALID, "run %zu of the %s does not fit the pairs", side->n_runs + 1, rs_role_name(role));
}

/* A runner is asked for cases by the names that it gave, so only a saved run may be given another letter case. */
static rs_status match_names(const rs_comparison *comparison, int pair, rs_result *result, rs_error *err) {
    for (const rs_side *side = comparison->sides; side < comparison->sides + RS_N_ROLES; side++) {
        if (!side->n_runs) continue;
        const rs_run *model = &side->runs[0];
        RS_TRY(rs_match_devices(result, &model->result, err));
        return pair == RS_APART && model->pair == RS_APART ? rs_match_letter_case(result, &model->result, err) : RS_OK;
    }
    return RS_OK;
}

/* A saved file of many processes has one figure in its metrics for all of them, which would give no interval. */
static rs_status apply_measures(rs_result *result, int pair, const rs_rules *rules, rs_error *err) {
    return result->per_process && pair == RS_APART ? RS_OK : rs_result_apply_measures(result, rules, err);
}

rs_status rs_comparison_add_run(rs_comparison *comparison, rs_role role, int pair, rs_result *result, rs_error *err) {
    rs_side *side = &comparison->sides[role];
    rs_status status = check_turn(comparison, role, pair, err);
    if (status == RS_OK) status = match_names(comparison, pair, result, err);
    if (status == RS_OK) status = apply_measures(result, pair, &comparison->rules, err);
    rs_run *runs = status == RS_OK ? rs_array_grow(side->runs, side->n_runs, sizeof *runs) : NULL;
    if (!runs) {
        rs_result_free(result);
        return status == RS_OK ? rs_fail_memory(err) : status;
    }
    side->runs = runs;
    runs[side->n_runs++] = (rs_run){.result = *result, .pair = pair};
    *result = (rs_result){0};
    if (pair != RS_APART) comparison->pairs[pair].order[comparison->pairs[pair].n_sides++] = role;
    return RS_OK;
}

rs_status rs_comparison_apply_measures(rs_comparison *comparison, rs_error *err) {
    for (rs_side *side = comparison->sides; side < comparison->sides + RS_N_ROLES; side++) {
        bool condensed = side->n_runs && side->runs[side->n_runs - 1].figures; /* then only one measure is left */
        for (size_t i = 0; i < side->n_runs && !condensed; i++)
            RS_TRY(apply_measures(&side->runs[i].result, side->runs[i].pair, &comparison->rules, err));
    }
    return RS_OK;
}

rs_status rs_comparison_add_profile(rs_comparison *comparison, rs_role role, rs_result *result, rs_error *err) {
    rs_side *side = &comparison->sides[role];
    rs_result *profiles = rs_array_grow(side->profiles, side->n_profiles, sizeof *profiles);
    if (!profiles) {
        rs_result_free(result);
        return rs_fail_memory(err);
    }
    side->profiles = profiles;
    profiles[side->n_profiles++] = *result;
    *result = (rs_result){0};
    return RS_OK;
}

rs_status rs_comparison_add_failure(rs_comparison *comparison, const char *message, const char *output, rs_error *err) {
    /* `message` is often the text of `err` itself, so it is copied before anything can fail. */
    rs_failure failure = {.message = strdup(message), .output = output && *output ? strdup(output) : NULL};
    rs_failure *failures =
        failure.message ? rs_array_grow(comparison->failures, comparison->n_failures, sizeof *failures) : NULL;
    if (!failures) {
        free(failure.message);
        free(failure.output);
        return rs_fail_memory(err);
    }
    comparison->failures = failures;
    failures[comparison->n_failures++] = failure;
    return RS_OK;
}

rs_status rs_comparison_add_note(rs_comparison *comparison, rs_error *err, const char *format, ...) {
    char **notes = rs_array_grow(comparison->notes, comparison->n_notes, sizeof *notes);
    if (!notes) return rs_fail_memory(err);
    comparison->notes = notes;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&notes[comparison->n_notes], format, arguments);
    va_end(arguments);
    if (size < 0) return rs_fail_memory(err);
    comparison->n_notes++;
    return RS_OK;
}

bool rs_run_counts(const rs_comparison *comparison, const rs_run *run) {
    return run->pair == RS_APART || !comparison->pairs[run->pair].dropped;
}

const rs_case *rs_run_next_case(rs_run_walk *walk) {
    const rs_result *own = &walk->run->result, *first = &walk->side->runs[0].result;
    if (walk->next < own->n_cases) return walk->lasting = &own->cases[walk->next++];
    while (walk->run->figures && walk->next < own->n_cases + first->n_cases) {
        size_t i = walk->next++ - own->n_cases;
        rs_figures *figures = &walk->run->figures[i];
        if (isnan(figures->median)) continue;
        walk->lasting = &first->cases[i];
        walk->view = *walk->lasting;
        walk->view.samples = &figures->median;
        walk->view.means = &figures->mean;
        walk->view.n_samples = 1;
        walk->view.memory_bytes = fmax(0, figures->memory_bytes);
        walk->view.uses_no_memory = figures->memory_bytes == 0;
        return &walk->view;
    }
    return NULL;
}

bool rs_comparison_has(const rs_comparison *comparison, rs_role role) {
    const rs_side *side = &comparison->sides[role];
    return side->command || side->file || side->n_runs;
}

rs_role rs_comparison_older_side(const rs_comparison *comparison) {
    return rs_comparison_has(comparison, RS_BASE) ? RS_BASE : RS_ANCHOR;
}

json_t *rs_comparison_environment(const rs_comparison *comparison, rs_role role) {
    const rs_side *side = &comparison->sides[role];
    json_t *environment = side->n_runs ? side->runs[0].result.environment : NULL;
    return json_object_size(environment) ? environment : NULL;
}

static const char *own_label(const rs_side *side) { return side->n_runs ? side->runs[0].result.label : NULL; }

const char *rs_comparison_label(const rs_comparison *comparison, rs_role role) {
    const rs_side *side = &comparison->sides[role];
    if (side->label && *side->label) return side->label;
    const char *label = own_label(side);
    if (!label || !*label || role == RS_ANCHOR) return rs_role_name(role);
    /* Two builds of one program give the same label, which would not tell them apart. */
    for (rs_role other = 0; other < RS_ANCHOR; other++) {
        const char *taken = own_label(&comparison->sides[other]);
        if (other != role && taken && strcmp(taken, label) == 0) return rs_role_name(role);
    }
    return label;
}
