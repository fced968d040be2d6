/* One typical step of a case, op by op, as it is kept in a saved comparison. */
#pragma once

#include "base/json.h"
#include "reporter/trace/steps.h"

enum { RS_MAX_TIMELINE_EVENTS = 4000 };

typedef struct {
    const char *name; /* of its part */
    size_t track;     /* 0 is the host, which only shows its waits; each stream has another */
    double start_us, duration_us;
} rs_timeline_event;

typedef struct {
    const char **tracks;
    size_t n_tracks;
    rs_timeline_event *events;
    size_t n_events;
    double length_us;
    bool cut; /* the step has more ops than are kept */
} rs_timeline;

/* The timeline of the step of median length, as JSON. */
rs_status rs_timeline_write(json_t **out, rs_pool *pool, const rs_steps *steps, rs_error *err);

/* Reads that back as untrusted data, and points into it. What is damaged is left out. */
rs_timeline rs_timeline_read(rs_pool *pool, const json_t *json);
