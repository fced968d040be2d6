#include "base/result.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum { MAX_NOTES = 20 };

static void free_parts(rs_case *c) {
    for (size_t i = 0; i < c->n_parts; i++) {
        rs_part *part = &c->parts[i];
        free(part->name);
        free(part->kernel);
        free(part->kind);
        free(part->phase);
        json_decref(part->metrics);
    }
    free(c->parts);
    c->parts = NULL;
    c->n_parts = 0;
}

static void free_case(rs_case *c) {
    free(c->name);
    free(c->unit);
    free(c->samples);
    free(c->means);
    free(c->sitting);
    json_decref(c->settings);
    json_decref(c->method);
    json_decref(c->kernels);
    json_decref(c->health);
    json_decref(c->metrics);
    free(c->check.name);
    free(c->check.values);
    free_parts(c);
    free(c->error);
    free(c->failed_repetition);
}

void rs_result_free(rs_result *result) {
    for (size_t i = 0; i < result->n_cases; i++) free_case(&result->cases[i]);
    free(result->cases);
    free(result->label);
    json_decref(result->environment);
    json_decref(result->sittings);
    json_decref(result->notes);
    json_decref(result->extra);
    json_decref(result->index);
    *result = (rs_result){0};
}

rs_case *rs_result_find(const rs_result *result, const char *name) {
    const json_t *position = json_object_get(result->index, name);
    return position ? &result->cases[json_integer_value(position)] : NULL;
}

rs_status rs_result_add_case(rs_case **out, rs_result *result, const char *name, const char *unit, rs_error *err) {
    if (!*name) return rs_fail(err, RS_INVALID, "case %zu has an empty name", result->n_cases + 1);
    if (strlen(name) > RS_MAX_NAME_BYTES)
        return rs_fail(err, RS_INVALID, "the name of case %zu is longer than the limit of %d bytes",
                       result->n_cases + 1, RS_MAX_NAME_BYTES);
    if (rs_result_find(result, name))
        return rs_fail(err, RS_INVALID, "two cases are named \"%.200s\"; give each a name of its own", name);
    if (result->n_cases == RS_MAX_CASES)
        return rs_fail(err, RS_INVALID, "more than the limit of %d cases", RS_MAX_CASES);
    rs_case *cases = rs_array_grow(result->cases, result->n_cases, sizeof *cases);
    if (!cases) return rs_fail_memory(err);
    result->cases = cases;
    rs_case *c = &cases[result->n_cases];
    *c = (rs_case){.name = strdup(name), .unit = strdup(unit), .better = rs_unit_better(unit)};
    if (!c->name || !c->unit || rs_json_put(&result->index, name, json_integer((json_int_t)result->n_cases), err)) {
        free_case(c);
        return rs_fail_memory(err);
    }
    result->n_cases++;
    *out = c;
    return RS_OK;
}

rs_status rs_result_take_case(rs_result *result, rs_case *taken, rs_error *err) {
    rs_case *added;
    RS_TRY(rs_result_add_case(&added, result, taken->name, taken->unit, err));
    rs_case empty = *added;
    *added = *taken;
    *taken = empty;
    return RS_OK;
}

rs_status rs_result_note(rs_result *result, rs_error *err, const char *format, ...) {
    if (json_array_size(result->notes) >= MAX_NOTES) return RS_OK;
    char note[512];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    for (size_t i = 0; i < json_array_size(result->notes); i++)
        if (strcmp(json_string_value(json_array_get(result->notes, i)), note) == 0) return RS_OK;
    return rs_json_push(&result->notes, rs_json_string(note), err);
}

rs_status rs_case_add_sample(rs_case *c, double value, rs_error *err) {
    if (!isfinite(value) || value <= 0) {
        if (c->error) return RS_OK;
        if (!isfinite(value)) return rs_string_set(&c->error, RS_BAD_SAMPLE "not a finite number", err);
        return rs_string_format(&c->error, err, RS_BAD_SAMPLE "%g %s; only values above 0 have a ratio", value,
                                c->unit);
    }
    double *samples = rs_array_grow(c->samples, c->n_samples, sizeof *samples);
    if (!samples) return rs_fail_memory(err);
    c->samples = samples;
    if (c->means) {
        double *means = rs_array_grow(c->means, c->n_samples, sizeof *means);
        if (!means) return rs_fail_memory(err);
        c->means = means;
        means[c->n_samples] = NAN;
    }
    samples[c->n_samples++] = value;
    return RS_OK;
}

/* Gives the samples so far an unknown mean each. */
static rs_status start_means(rs_case *c, rs_error *err) {
    for (size_t i = 0; i < c->n_samples; i++) {
        double *means = rs_array_grow(c->means, i, sizeof *means);
        if (!means) {
            free(c->means);
            c->means = NULL;
            return rs_fail_memory(err);
        }
        c->means = means;
        means[i] = NAN;
    }
    return RS_OK;
}

rs_status rs_case_add_summary(rs_case *c, double median, double mean, rs_error *err) {
    size_t index = c->n_samples;
    RS_TRY(rs_case_add_sample(c, median, err));
    if (c->n_samples == index || !isfinite(mean) || mean <= 0) return RS_OK;
    if (!c->means) RS_TRY(start_means(c, err));
    if (c->means) c->means[index] = mean;
    return RS_OK;
}

void rs_case_set_memory(rs_case *c, double bytes) {
    if (!isfinite(bytes) || bytes < c->memory_bytes) return;
    c->memory_bytes = bytes;
    c->uses_no_memory = bytes == 0;
}

double rs_case_memory(const rs_case *c) { return c->memory_bytes > 0 || c->uses_no_memory ? c->memory_bytes : NAN; }

rs_status rs_case_add_part(rs_case *c, const rs_part *part, rs_error *err) {
    rs_part *parts = rs_array_grow(c->parts, c->n_parts, sizeof *parts);
    if (!parts) return rs_fail_memory(err);
    c->parts = parts;
    rs_part *copy = &parts[c->n_parts++];
    *copy = (rs_part){.ms = part->ms, .metrics = json_incref(part->metrics)};
    RS_TRY(rs_string_set(&copy->name, part->name, err));
    RS_TRY(rs_string_set(&copy->kernel, part->kernel, err));
    RS_TRY(rs_string_set(&copy->kind, part->kind, err));
    return rs_string_set(&copy->phase, part->phase, err);
}

rs_status rs_case_set_check(rs_case *c, const char *name, const double *values, size_t n_values, double rtol,
                            rs_error *err) {
    double *copy = calloc(n_values + 1, sizeof *copy);
    if (!copy) return rs_fail_memory(err);
    if (n_values) memcpy(copy, values, n_values * sizeof *copy);
    free(c->check.values);
    c->check = (rs_check){.name = c->check.name, .values = copy, .n_values = n_values, .rtol = rtol};
    return rs_string_set(&c->check.name, name, err);
}

static void share(json_t **to, json_t *from) {
    if (!from) return;
    json_incref(from);
    json_decref(*to);
    *to = from;
}

rs_status rs_case_copy_details(rs_case *to, const rs_case *from, rs_error *err) {
    share(&to->settings, from->settings);
    share(&to->method, from->method);
    share(&to->kernels, from->kernels);
    share(&to->health, from->health);
    share(&to->metrics, from->metrics);
    if (!isnan(rs_case_memory(from))) {
        to->memory_bytes = from->memory_bytes;
        to->uses_no_memory = from->uses_no_memory;
    }
    if (from->failed_repetition) RS_TRY(rs_string_set(&to->failed_repetition, from->failed_repetition, err));
    const rs_check *check = &from->check;
    if (check->name) RS_TRY(rs_case_set_check(to, check->name, check->values, check->n_values, check->rtol, err));
    if (from->n_parts) free_parts(to);
    for (size_t i = 0; i < from->n_parts; i++) RS_TRY(rs_case_add_part(to, &from->parts[i], err));
    return RS_OK;
}

double rs_case_value(const rs_case *c) { return c->error ? NAN : rs_median(c->samples, c->n_samples); }

double rs_case_mean(const rs_case *c, rs_better better) {
    if (c->error || c->n_samples < (c->means ? 1 : 2)) return NAN;
    const double *values = c->means ? c->means : c->samples;
    bool is_rate = better == RS_BETTER_HIGHER;
    double sum = 0, count = (double)c->n_samples;
    for (size_t i = 0; i < c->n_samples; i++) sum += is_rate ? 1 / values[i] : values[i];
    return is_rate ? count / sum : sum / count;
}

bool rs_case_could_not_run(const rs_case *c) { return c->error && !c->n_samples && !rs_after(c->error, RS_BAD_SAMPLE); }

bool rs_cases_share_measure(const rs_case *a, const rs_case *b) {
    const json_t *x = json_object_get(a->settings, RS_MEASURE_SETTING),
                 *y = json_object_get(b->settings, RS_MEASURE_SETTING);
    return x == y || json_equal(x, y);
}
