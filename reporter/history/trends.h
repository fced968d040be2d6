/* A history, read and ready to show: each case's values over the records, and the steps in them. */
#pragma once

#include "reporter/history/records.h"
#include "reporter/history/steps.h"

typedef struct {
    const rs_case *points; /* its name, unit and direction; `samples` holds one value for each record that has it */
    size_t *records;       /* the index of each value's record */
    rs_steps steps;
} rs_trend;

/* One step of one case. */
typedef struct {
    const rs_trend *trend;
    const rs_step *step;
} rs_trend_step;

/* The steps that lie between the same two records, and so have the same suspects. */
typedef struct {
    size_t before, after; /* indices of records */
    const rs_trend_step *changes;
    size_t n_changes;
    json_t *environment; /* what differs between the two: key to [before, after], with null for absent */
} rs_event;

typedef struct {
    const char *suite, *cases; /* a name and a glob; either may be NULL */
    const char *revision;
    int last; /* only so many of the newest records; 0: all */
    double min_step;
} rs_trend_query;

typedef struct {
    const char *suite;
    rs_records records;
    json_t **environments; /* of each record */
    rs_result values;      /* owns the points; its notes say what was left out */
    rs_trend *trends;
    size_t n_trends;
    rs_trend_step *changes;
    rs_event *events; /* oldest first */
    size_t n_events;
} rs_trends;

/* Succeeds only with at least one trend. The caller frees `out` whatever the outcome. */
rs_status rs_trends_load(rs_trends *out, const rs_history_place *place, const rs_trend_query *query, rs_error *err);
void rs_trends_free(rs_trends *trends);

/* Relative speed, above 1 for faster, of going from one value to another. A case without a direction counts as a cost.
 */
double rs_trend_speed(const rs_trend *trend, double before, double after);

/* How many commits may have caused an event; 0 where one commit was measured twice. */
size_t rs_event_suspects(const rs_trends *trends, const rs_event *event);
