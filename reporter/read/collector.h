/* Gathers what the readers find into one result. A reader says what it knows about a measurement; the collector decides
 * which measurements are one case, which are runs of it, and what each case is called.
 *
 * The input is a series of files. A file is a series of parts, such as JSON documents or tables. A case that comes
 * again within a part gives another sample, and one that comes again in a later part gives another run. */
#pragma once

#include "base/result.h"

/* What tells a case from all others. The collector takes over none of it. */
typedef struct {
    const char *name;
    const char *unit; /* NULL for a failure, which belongs to the case whatever its unit */
    /* Objects of strings, or NULL. A key joins the name only if the cases of that name differ in it. */
    json_t *work;       /* what work is done: the sides must agree */
    json_t *method;     /* how it is done: reports show what differs */
    const char *family; /* if set, a key joins the names of all its cases once any two differ in it */
    json_t *place;      /* where it comes from, such as its program: a key does no more than join the name */
    /* May be parameters or not: measurements that differ only in these are refused. Strings must be equal, and
     * numbers near each other. */
    json_t *unsure;
    /* Set if the case's table does not say what it is of, so that a like table may be of another benchmark or another
     * run. It is a static string that tells the user how to name the tables. */
    const char *untitled;
    size_t instance;  /* for a format that numbers benchmarks of equal name, from 0 */
    bool distinct;    /* the format gives each benchmark once, so an equal name is the next instance */
    bool per_process; /* each sample is a process of its own */
} rs_case_id;

typedef struct rs_origin rs_origin;

/* Starts zeroed. */
typedef struct {
    rs_result result;                  /* readers add notes here; its cases have provisional names until the end */
    rs_origin *origins;                /* one for each case */
    const char *first_format, *format; /* of the first case, and of the present part */
    size_t file, part;
    bool is_one_run; /* set by the owner: the input is what a runner printed in one run */
    bool has_runs;
    json_t *formats_in_file;
    json_t *unlike_hardware; /* "gpu" or "cpu" to two models that the input names */
} rs_collector;

void rs_begin_file(rs_collector *collector);
/* `format` is a static string. */
void rs_begin_part(rs_collector *collector, const char *format);

/* Finds or adds the case. `*out` holds until the next call. */
rs_status rs_collect_case(rs_case **out, rs_collector *collector, const rs_case_id *id, rs_error *err);
/* Adds a sample in the case's own unit. */
rs_status rs_collect_sample(rs_case *c, double value, const char *unit, rs_error *err);
/* The same for a JSON value, or an array of them. Text that is a misspelt number is refused. */
rs_status rs_collect_json_samples(rs_case *c, const json_t *values, const char *unit, rs_error *err);
/* A `value` that is not finite is left out. */
rs_status rs_collect_metric(rs_case *c, const char *key, double value, rs_error *err);
/* A NULL or empty `value` is left out. */
rs_status rs_collect_environment(rs_collector *collector, const char *key, const char *value, rs_error *err);
/* Moves in all that `result` holds. The caller still frees it. */
rs_status rs_collect_result(rs_collector *collector, rs_result *result, rs_error *err);

/* Whether the present file has given a case: in `format`, or in any if that is NULL. */
bool rs_file_has_cases(const rs_collector *collector, const char *format);

/* Names the cases, and moves them to `out`, which the caller frees on failure too. */
rs_status rs_collector_finish(rs_result *out, rs_collector *collector, rs_error *err);
void rs_collector_free(rs_collector *collector);
