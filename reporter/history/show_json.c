#include "reporter/history/show.h"

/* Each returns NULL if memory ran out, which json_pack passes on. */

static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static json_t *records_json(const rs_records *records) {
    json_t *array = json_array();
    for (const rs_record *r = records->items; r < records->items + records->count; r++)
        array = append(array, json_pack("{ssssssss}", "commit", r->commit, "date", r->date, "subject", r->subject,
                                        "path", r->path));
    return array;
}

static json_t *case_json(const rs_trend *trend, size_t n_records) {
    const rs_case *points = trend->points;
    json_t *values = json_array();
    for (size_t record = 0, i = 0; record < n_records; record++) {
        bool has = i < points->n_samples && trend->records[i] == record;
        values = append(values, has ? rs_json_number(points->samples[i++]) : json_null());
    }
    return json_pack("{ssssss?so}", "name", points->name, "unit", points->unit, "better",
                     rs_better_name(points->better), "values", values);
}

static json_t *change_json(const rs_trend_step *change) {
    const rs_step *step = change->step;
    return json_pack("{sssfsfsosb}", "name", change->trend->points->name, "before", step->before, "after", step->after,
                     "speed", rs_json_number(rs_trend_speed(change->trend, step->before, step->after)), "tentative",
                     step->tentative);
}

static json_t *event_json(const rs_trends *trends, const rs_event *event) {
    json_t *cases = json_array();
    for (size_t i = 0; i < event->n_changes; i++) cases = append(cases, change_json(&event->changes[i]));
    const rs_record *records = trends->records.items;
    return json_pack("{sssssIsoso}", "commit", records[event->after].commit, "previous", records[event->before].commit,
                     "suspects", (json_int_t)rs_event_suspects(trends, event), "environment",
                     event->environment ? json_incref(event->environment) : json_object(), "cases", cases);
}

rs_status rs_history_write_json(rs_text *out, const rs_trends *trends, rs_error *err) {
    json_t *cases = json_array(), *steps = json_array(), *notes = trends->values.notes;
    for (size_t i = 0; i < trends->n_trends; i++)
        cases = append(cases, case_json(&trends->trends[i], trends->records.count));
    for (size_t i = 0; i < trends->n_events; i++) steps = append(steps, event_json(trends, &trends->events[i]));
    json_t *root = json_pack("{sisssososososo}", "relspeed", 1, "kind", "history", "suite",
                             rs_json_string(trends->suite), "records", records_json(&trends->records), "cases", cases,
                             "steps", steps, "notes", notes ? json_incref(notes) : json_array());
    if (!root) return rs_fail_memory(err);
    rs_json_write(out, root);
    json_decref(root);
    return RS_OK;
}
