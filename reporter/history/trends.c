#include "reporter/history/trends.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "reporter/git/git.h"
#include "reporter/history/branch.h"
#include "reporter/judge/rules.h"

typedef struct {
    rs_trends *out;
    rs_rules selection;
} loader;

static rs_status find_trend(rs_case **points, rs_trends *t, const rs_case *c, rs_error *err) {
    if ((*points = rs_result_find(&t->values, c->name))) return RS_OK;
    rs_trend *trends = rs_array_grow(t->trends, t->n_trends, sizeof *trends);
    if (!trends) return rs_fail_memory(err);
    t->trends = trends;
    RS_TRY(rs_result_add_case(points, &t->values, c->name, c->unit, err));
    (*points)->better = c->better;
    (*points)->settings = json_incref(c->settings);
    trends[t->n_trends++] = (rs_trend){0};
    return RS_OK;
}

static rs_status add_point(rs_trends *t, const rs_case *c, size_t record, rs_error *err) {
    if (c->error)
        return rs_result_note(&t->values, err, "%.200s failed in some records, which its trend leaves out", c->name);
    rs_case *points;
    RS_TRY(find_trend(&points, t, c, err));
    if (!rs_cases_share_measure(points, c))
        return rs_result_note(&t->values, err, "%.200s changed its --measure; see the newer records with --last",
                              c->name);
    double value = rs_case_value(c) * rs_unit_factor(c->unit, points->unit);
    if (!isfinite(value) || value <= 0)
        return rs_result_note(&t->values, err, "%.200s changed from %.40s to %.40s; see the newer records with --last",
                              c->name, points->unit, c->unit);
    rs_trend *trend = &t->trends[points - t->values.cases];
    size_t *records = rs_array_grow(trend->records, points->n_samples, sizeof *records);
    if (!records) return rs_fail_memory(err);
    trend->records = records;
    records[points->n_samples] = record;
    return rs_case_add_sample(points, value, err);
}

/* One damaged record must not take the whole history with it. */
static rs_status add_record(void *context, size_t index, const char *content, rs_error *err) {
    const loader *l = context;
    rs_trends *t = l->out;
    rs_result result;
    rs_status status = rs_record_parse(&result, &t->records.items[index], content, err);
    if (status == RS_INVALID) return rs_result_note(&t->values, err, "a record is left out: %s", err->message);
    RS_TRY(status);
    bool unchanged = index && json_equal(t->environments[index - 1], result.environment);
    t->environments[index] = json_incref(unchanged ? t->environments[index - 1] : result.environment);
    for (size_t i = 0; i < result.n_cases && status == RS_OK; i++)
        if (rs_rules_select(&l->selection, result.cases[i].name)) status = add_point(t, &result.cases[i], index, err);
    rs_result_free(&result);
    return status;
}

static rs_status read_records(rs_trends *t, const rs_trend_query *query, rs_error *err) {
    rs_records *records = &t->records;
    if (query->last && records->count > (size_t)query->last) {
        memmove(records->items, records->items + records->count - query->last, query->last * sizeof *records->items);
        records->count = (size_t)query->last;
    }
    t->environments = calloc(records->count, sizeof(json_t *));
    const char **blobs = calloc(records->count, sizeof *blobs);
    rs_status status = t->environments && blobs ? RS_OK : rs_fail_memory(err);
    for (size_t i = 0; status == RS_OK && i < records->count; i++) blobs[i] = records->items[i].blob;
    loader l = {t, {.cases = (char *)query->cases}};
    if (status == RS_OK) status = rs_branch_read(blobs, records->count, add_record, &l, err);
    free(blobs);
    return status;
}

static rs_status compare_environments(json_t **out, json_t *before, json_t *after, rs_error *err) {
    json_t *both[] = {after, before}, *value;
    const char *key;
    for (size_t i = 0; i < RS_COUNT(both); i++) {
        json_object_foreach(both[i], key, value) {
            json_t *old = json_object_get(before, key), *new = json_object_get(after, key);
            if (!json_equal(old, new)) RS_TRY(rs_json_put(out, key, json_pack("[O?O?]", old, new), err));
        }
    }
    return RS_OK;
}

static size_t record_before(const rs_trend_step *change) { return change->trend->records[change->step->at - 1]; }
static size_t record_after(const rs_trend_step *change) { return change->trend->records[change->step->at]; }

static int by_place(const void *left, const void *right) {
    const rs_trend_step *a = left, *b = right;
    if (record_after(a) != record_after(b)) return record_after(a) < record_after(b) ? -1 : 1;
    if (record_before(a) != record_before(b)) return record_before(a) < record_before(b) ? -1 : 1;
    return (a->trend > b->trend) - (a->trend < b->trend);
}

static rs_status group_steps(rs_trends *t, size_t n_steps, rs_error *err) {
    t->changes = calloc(n_steps + 1, sizeof *t->changes);
    t->events = calloc(n_steps + 1, sizeof *t->events);
    if (!t->changes || !t->events) return rs_fail_memory(err);
    rs_trend_step *end = t->changes;
    for (const rs_trend *trend = t->trends; trend < t->trends + t->n_trends; trend++)
        for (size_t i = 0; i < trend->steps.count; i++) *end++ = (rs_trend_step){trend, &trend->steps.items[i]};
    qsort(t->changes, n_steps, sizeof *t->changes, by_place);
    rs_event *event = NULL;
    for (const rs_trend_step *change = t->changes; change < end; change++) {
        size_t before = record_before(change), after = record_after(change);
        if (!event || event->before != before || event->after != after) {
            event = &t->events[t->n_events++];
            *event = (rs_event){.before = before, .after = after, .changes = change};
            RS_TRY(compare_environments(&event->environment, t->environments[before], t->environments[after], err));
        }
        event->n_changes++;
    }
    return RS_OK;
}

static rs_status find_events(rs_trends *t, double min_step, rs_error *err) {
    size_t n_steps = 0;
    for (size_t i = 0; i < t->n_trends; i++) {
        rs_trend *trend = &t->trends[i];
        trend->points = &t->values.cases[i];
        RS_TRY(rs_steps_find(&trend->steps, trend->points->samples, trend->points->n_samples, min_step, err));
        n_steps += trend->steps.count;
    }
    return group_steps(t, n_steps, err);
}

rs_status rs_trends_load(rs_trends *out, const rs_history_place *place, const rs_trend_query *query, rs_error *err) {
    *out = (rs_trends){.suite = query->suite};
    char *tip;
    RS_TRY(rs_git_resolve(&tip, NULL, query->revision, err));
    rs_status status = rs_records_find(&out->records, place, query->suite, tip, err);
    free(tip);
    RS_TRY(status);
    if (!out->records.count)
        return rs_fail(err, RS_INVALID,
                       "no recorded commit leads to %s; name another branch, or deepen a shallow clone",
                       query->revision);
    size_t elsewhere = out->records.n_elsewhere;
    if (elsewhere)
        RS_TRY(rs_result_note(&out->values, err,
                              "left out: %zu record%s of commits that do not lead to %s in this clone", elsewhere,
                              elsewhere == 1 ? "" : "s", query->revision));
    RS_TRY(read_records(out, query, err));
    if (out->n_trends) return find_events(out, query->min_step, err);
    if (query->cases) return rs_fail(err, RS_INVALID, "no recorded case matches --cases \"%s\"", query->cases);
    const char *why = json_string_value(json_array_get(out->values.notes, elsewhere > 0));
    return rs_fail(err, RS_INVALID, "the history holds no measurement: %s", why ? why : "its records are empty");
}

void rs_trends_free(rs_trends *trends) {
    for (size_t i = 0; trends->environments && i < trends->records.count; i++) json_decref(trends->environments[i]);
    for (size_t i = 0; i < trends->n_events; i++) json_decref(trends->events[i].environment);
    for (size_t i = 0; i < trends->n_trends; i++) {
        free(trends->trends[i].records);
        free(trends->trends[i].steps.items);
    }
    free(trends->environments);
    free(trends->trends);
    free(trends->changes);
    free(trends->events);
    rs_result_free(&trends->values);
    rs_records_free(&trends->records);
    *trends = (rs_trends){0};
}

double rs_trend_speed(const rs_trend *trend, double before, double after) {
    return trend->points->better == RS_BETTER_HIGHER ? after / before : before / after;
}

size_t rs_event_suspects(const rs_trends *trends, const rs_event *event) {
    return trends->records.items[event->before].depth - trends->records.items[event->after].depth;
}
