/* Faster but wrong is not faster: two sides must do the same work and get the same answer. */
#include <math.h>
#include <string.h>

#include "reporter/judge/steps.h"

/* The settings that define the work. Any other says how it is done, and is merely shown where it differs. */
static const char *const work_settings[] = {"model",     "workload", "input_shape", "batch", "image_size",
                                            "precision", "dtype",    "world",       "ranks"};

static const double default_rtol = 1e-3;

const char *rs_setting_text(rs_pool *pool, const json_t *value) {
    if (!value || json_is_string(value)) return json_string_value(value);
    rs_text text = {0};
    if (json_is_number(value))
        rs_text_add_number(&text, json_number_value(value));
    else
        rs_json_write_line(&text, value);
    const char *copy = rs_pool_format(pool, "%s", rs_text_view(&text));
    rs_text_free(&text);
    return copy;
}

static const char *work_mismatch(rs_pool *pool, const rs_case *head, const rs_case *other, const char *where) {
    for (size_t i = 0; head->settings && other->settings && i < RS_COUNT(work_settings); i++) {
        const json_t *a = json_object_get(head->settings, work_settings[i]);
        const json_t *b = json_object_get(other->settings, work_settings[i]);
        if (!a || !b || json_equal(a, b)) continue;
        const char *ours = rs_setting_text(pool, a), *theirs = rs_setting_text(pool, b);
        if (strcmp(ours, theirs) != 0)
            return rs_pool_format(pool, "the sides did different work: %s is %s on the head and %s %s",
                                  work_settings[i], ours, theirs, where);
    }
    return NULL;
}

static const char *output_mismatch(rs_pool *pool, const rs_check *head, const rs_check *other, const char *where) {
    for (size_t i = 0; i < other->n_values; i++)
        if (!isfinite(other->values[i]))
            return rs_pool_format(pool, "wrong output: the check \"%s\" is not a finite number %s", other->name, where);
    if (head == other || !head->name || !other->name || strcmp(head->name, other->name) != 0) return NULL;
    if (head->n_values != other->n_values)
        return rs_pool_format(pool, "wrong output: the check \"%s\" has %zu values on the head and %zu %s", head->name,
                              head->n_values, other->n_values, where);
    /* The other side's tolerance comes first, so that a change cannot widen its own. */
    double rtol = other->rtol > 0 ? other->rtol : head->rtol > 0 ? head->rtol : default_rtol;
    /* The error of a value near zero means nothing beside itself, so each is held to the size of the largest. */
    double largest = 0;
    for (size_t i = 0; i < other->n_values; i++) largest = fmax(largest, fabs(other->values[i]));
    for (size_t i = 0; i < head->n_values; i++) {
        double a = head->values[i], b = other->values[i];
        if (fabs(a - b) <= rtol * largest) continue;
        return rs_pool_format(pool,
                              "wrong output: value %zu of the check \"%s\" is %.7g on the head and %.7g %s, "
                              "beyond the relative tolerance of %g",
                              i + 1, head->name, a, b, where, rtol);
    }
    return NULL;
}

const char *rs_case_mismatch(rs_pool *pool, const rs_case *head, const rs_case *other, rs_role role) {
    static const char *const places[] = {"on the base", "in a later run of it", "on the reference", "on the anchor"};
    const char *where = head == other ? "on the head" : places[role];
    const char *problem = work_mismatch(pool, head, other, where);
    return problem ? problem : output_mismatch(pool, &head->check, &other->check, where);
}
