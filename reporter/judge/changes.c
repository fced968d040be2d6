#include "reporter/judge/changes.h"

#include <math.h>
#include <string.h>

#include "reporter/trace/names.h"
#include "reporter/trace/parts.h"

/* Grouping compares each part with every other. Real steps have a few hundred. */
enum { MAX_PARTS = 5000 };

static rs_changed_part *find_part(rs_changed_parts *parts, rs_pool *pool, json_t *index, const rs_part *part) {
    const json_t *at = json_object_get(index, part->name);
    if (at) return &parts->items[json_integer_value(at)];
    rs_changed_part *items =
        parts->count < MAX_PARTS ? rs_pool_grow(pool, parts->items, parts->count, sizeof *items) : NULL;
    if (!items || json_object_set_new_nocheck(index, part->name, json_integer((json_int_t)parts->count))) return NULL;
    parts->items = items;
    items[parts->count] = (rs_changed_part){.culprit = {.name = rs_kernel_label(pool, part->name, NULL),
                                                        .full_name = part->name,
                                                        .kind = part->kind ? part->kind : RS_KIND_KERNEL,
                                                        .n_parts = 1},
                                            .family = rs_kernel_family(pool, part->name)};
    return &items[parts->count++];
}

static void take_run(rs_changed_parts *parts, rs_pool *pool, json_t *index, const rs_traces *traces, int side,
                     size_t run) {
    const rs_case *c = traces->runs[side][run];
    for (const rs_part *part = c->parts; part && part < c->parts + c->n_parts; part++) {
        rs_changed_part *changed = find_part(parts, pool, index, part);
        if (!changed) return;
        double launches = fmax(0, rs_json_get_number(part->metrics, "launches"));
        changed->ms[side][run] += part->ms * traces->scale;
        changed->culprit.launches[side] += launches * traces->scale / (double)traces->n_runs[side];
        if (!changed->culprit.metrics[side]) changed->culprit.metrics[side] = part->metrics;
    }
}

static void note_order(rs_changed_parts *parts, const json_t *index, const rs_case *c, int side) {
    const char *last_shared = "";
    for (const rs_part *part = c->parts; part && part < c->parts + c->n_parts; part++) {
        const json_t *at = json_object_get(index, part->name);
        if (!at) continue;
        rs_changed_part *changed = &parts->items[json_integer_value(at)];
        changed->follows[side] = last_shared;
        if (changed->culprit.launches[0] && changed->culprit.launches[1]) last_shared = part->name;
    }
}

static rs_estimate mean_of(const double *values, size_t count) {
    rs_moments moments = {0};
    for (size_t i = 0; i < count; i++) rs_moments_add(&moments, values[i]);
    return rs_estimate_mean(&moments);
}

rs_estimate rs_change_estimate(const rs_changed_part *part, const rs_traces *traces) {
    return rs_estimate_difference(mean_of(part->ms[1], traces->n_runs[1]), mean_of(part->ms[0], traces->n_runs[0]));
}

double rs_change_margin(rs_estimate estimate) {
    return estimate.error > 0 ? rs_t_quantile(0.025, estimate.df) * estimate.error : estimate.error;
}

static rs_part_change change_of(const rs_culprit *c) {
    double before = c->launches[0], after = c->launches[1];
    if (!before || !after) return before ? RS_CHANGE_GONE : RS_CHANGE_NEW;
    if (fabs(after - before) < fmin(0.5, 0.25 * before)) return RS_CHANGE_SLOWER;
    return after > before ? RS_CHANGE_MORE : RS_CHANGE_FEWER;
}

static void summarise(rs_changed_part *part, const rs_traces *traces) {
    rs_culprit *c = &part->culprit;
    c->base_ms = mean_of(part->ms[0], traces->n_runs[0]).mean;
    c->head_ms = mean_of(part->ms[1], traces->n_runs[1]).mean;
    c->margin_ms = rs_change_margin(rs_change_estimate(part, traces));
    c->change = change_of(c);
}

rs_changed_parts rs_list_changes(rs_pool *pool, const rs_traces *traces) {
    rs_changed_parts parts = {0};
    json_t *index = json_object();
    for (int side = 1; side >= 0; side--)
        for (size_t run = 0; run < traces->n_runs[side]; run++) take_run(&parts, pool, index, traces, side, run);
    for (int side = 0; side < 2 && parts.items; side++) note_order(&parts, index, traces->runs[side][0], side);
    for (size_t i = 0; parts.items && i < parts.count; i++) summarise(&parts.items[i], traces);
    json_decref(index);
    return parts;
}

void rs_change_absorb(rs_changed_part *part, const rs_changed_part *other, const rs_traces *traces) {
    for (int side = 0; side < 2; side++) {
        for (size_t run = 0; run < traces->n_runs[side]; run++) part->ms[side][run] += other->ms[side][run];
        part->culprit.launches[side] += other->culprit.launches[side];
        part->culprit.metrics[side] = NULL;
    }
    part->culprit.n_parts += other->culprit.n_parts;
    summarise(part, traces);
}

/* Grouping empties the parts that it has joined to others. */
static bool is_kernel(const rs_changed_part *part) {
    return part->culprit.n_parts && strcmp(part->culprit.kind, RS_KIND_KERNEL) == 0;
}

/* 1 for a kernel that is launched more often than before, 0 for one that is launched less, and else -1. */
static int favoured_side(const rs_changed_part *part) {
    rs_part_change change = part->culprit.change;
    if (!is_kernel(part)) return -1;
    return change == RS_CHANGE_NEW || change == RS_CHANGE_MORE     ? 1
           : change == RS_CHANGE_GONE || change == RS_CHANGE_FEWER ? 0
                                                                   : -1;
}

/* Kernels with the same key stand in for each other. NULL is no key. */
typedef const char *key_function(const rs_changed_part *part);

static const char *family_key(const rs_changed_part *part) { return favoured_side(part) < 0 ? NULL : part->family; }

static const char *place_key(const rs_changed_part *part) {
    bool on_one_side = part->culprit.change == RS_CHANGE_NEW || part->culprit.change == RS_CHANGE_GONE;
    return is_kernel(part) && on_one_side ? part->follows[favoured_side(part)] : NULL;
}

static bool has_key(const rs_changed_part *part, key_function *key_of, const char *key) {
    return key_of(part) && strcmp(key_of(part), key) == 0;
}

static const char *name_members(rs_pool *pool, const rs_culprit *largest, const rs_culprit *rival, size_t count) {
    const char *label = rs_kernel_label(pool, largest->full_name, rival->full_name);
    return count > 1 ? rs_pool_format(pool, "%s and %zu more", label, count - 1) : label;
}

static void join_replacement(rs_changed_parts *parts, rs_pool *pool, const rs_traces *traces, key_function *key_of,
                             const char *key) {
    rs_changed_part *largest[2] = {0}, *end = parts->items + parts->count;
    size_t counts[2] = {0};
    for (rs_changed_part *part = parts->items; part < end; part++) {
        if (!has_key(part, key_of, key)) continue;
        int side = favoured_side(part);
        if (!counts[side]++ || fabs(rs_culprit_ms(&part->culprit)) > fabs(rs_culprit_ms(&largest[side]->culprit)))
            largest[side] = part;
    }
    if (!counts[0] || !counts[1]) return;
    const rs_culprit old = largest[0]->culprit, new = largest[1]->culprit;
    for (rs_changed_part *part = parts->items; part < end; part++) {
        if (part == largest[1] || !has_key(part, key_of, key)) continue;
        rs_change_absorb(largest[1], part, traces);
        part->culprit.n_parts = 0;
    }
    rs_culprit *joined = &largest[1]->culprit;
    joined->change = RS_CHANGE_REPLACED;
    joined->n_parts = 1;
    joined->replaced_name = old.full_name;
    joined->base_kernel = name_members(pool, &old, &new, counts[0]);
    joined->name = joined->head_kernel = name_members(pool, &new, &old, counts[1]);
    joined->metrics[0] = counts[0] + counts[1] == 2 ? old.metrics[0] : NULL;
    joined->metrics[1] = counts[0] + counts[1] == 2 ? new.metrics[1] : NULL;
}

static const char *growing_family_key(const rs_changed_part *part) {
    const rs_culprit *c = &part->culprit;
    bool grew = c->change != RS_CHANGE_REPLACED && c->n_parts == 1 && rs_culprit_ms(c) > c->margin_ms;
    return is_kernel(part) && grew ? part->family : NULL;
}

/* Where one instance of a template holds most of what its family lost, naming that instance tells more. */
static void join_family(rs_changed_parts *parts, const rs_traces *traces, rs_changed_part *first) {
    rs_changed_part *end = parts->items + parts->count;
    double largest_ms = 0, sum_ms = 0;
    for (const rs_changed_part *part = parts->items; part < end; part++) {
        if (!has_key(part, growing_family_key, first->family)) continue;
        largest_ms = fmax(largest_ms, rs_culprit_ms(&part->culprit));
        sum_ms += rs_culprit_ms(&part->culprit);
    }
    if (largest_ms >= 0.8 * sum_ms) return;
    for (rs_changed_part *part = first + 1; part < end; part++) {
        if (!has_key(part, growing_family_key, first->family)) continue;
        rs_change_absorb(first, part, traces);
        part->culprit.n_parts = 0;
    }
    first->culprit.name = first->culprit.full_name = first->family;
}

void rs_group_changes(rs_changed_parts *parts, rs_pool *pool, const rs_traces *traces) {
    key_function *const keys[] = {family_key, place_key};
    for (size_t k = 0; k < RS_COUNT(keys); k++)
        for (size_t i = 0; i < parts->count; i++)
            if (keys[k](&parts->items[i])) join_replacement(parts, pool, traces, keys[k], keys[k](&parts->items[i]));
    for (size_t i = 0; i < parts->count; i++)
        if (growing_family_key(&parts->items[i])) join_family(parts, traces, &parts->items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i].culprit.n_parts) parts->items[kept++] = parts->items[i];
    parts->count = kept;
}
