/* The native result: what one run of a benchmark measured, or a baseline of many runs. docs/formats.md describes its
 * JSON. Everything starts zeroed and owns what it points to; an absent field is NULL or 0. Fill strings with
 * rs_string_set and objects with rs_json_put. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/json.h"
#include "base/unit.h"

enum { RS_RESULT_VERSION = 1, RS_MAX_CASES = 100000, RS_MAX_NAME_BYTES = 4096 };

/* How the error of a case opens that ran, but gave a number that has no ratio. */
#define RS_BAD_SAMPLE "a measurement is "

/* The key of a case's settings that names its measure, unless that is the runner's own figure. */
#define RS_MEASURE_SETTING "relspeed_measure"

/* A share of one step's time. Parts of two runs correspond when name and phase are equal. */
typedef struct {
    char *name; /* "layer3.0.conv2" */
    double ms;
    char *kernel;    /* what ran it */
    char *kind;      /* "conv", "batch norm", ... */
    char *phase;     /* "forward", "wgrad", ... */
    json_t *metrics; /* name to number, such as the share of the peak bandwidth */
} rs_part;

/* Numbers from the output, which must agree between sides that name the same check. */
typedef struct {
    char *name;     /* NULL: the case has no check */
    double *values; /* NAN where the runner gave null, or nothing finite */
    size_t n_values;
    double rtol; /* 0: not given */
} rs_check;

/* A case that was read from text has either an `error` or at least one sample, and all samples are finite and above 0.
 * One that a baseline lost in only some of its runs has both; the error counts. */
typedef struct {
    char *name, *unit;
    rs_better better; /* as stated, else from the unit; unknown if neither tells */
    double *samples;
    size_t n_samples;
    double *means;    /* where each sample is the median of many steps: their means, NAN if unknown; else NULL */
    size_t *sitting;  /* in a baseline, each sample's index in the result's `sittings`; else NULL */
    json_t *settings; /* what work is done: model, workload, input_shape, precision, world, shared_gpu, ... */
    json_t *method;   /* how it is done: choice of kernels, fusion, overlap, buckets, ... */
    json_t *kernels;  /* layer name to kernel name */
    json_t *health;   /* clocks, throttle reasons and the like, around the run */
    json_t *metrics;  /* name to number, never gated. "steps": how many steps the samples cover, if not one each */
    rs_check check;
    double memory_bytes;
    bool uses_no_memory; /* `memory_bytes` is 0 because the runner said so */
    rs_part *parts;
    size_t n_parts;
    char *error;
    char *failed_repetition; /* why some repetitions gave no sample, though others did */
} rs_case;

typedef struct {
    char *label;
    json_t *environment; /* an object of strings */
    rs_case *cases;      /* with distinct names; adding one moves them all */
    size_t n_cases;
    bool per_process; /* each sample is a process of its own; otherwise a case's samples all come from one */
    json_t *sittings; /* a baseline's: an array of {"date", "environment", ...}, oldest first */
    json_t *notes;    /* an array of strings for the user: what a reader assumed or left out */
    json_t *extra;    /* the top-level fields that have no meaning here, kept: "suite", "commit", ... */
    json_t *index;    /* private: name to position */
} rs_result;

/* Appends an empty case whose direction comes from `unit`. Refuses a name that is empty, too long or taken. */
rs_status rs_result_add_case(rs_case **out, rs_result *result, const char *name, const char *unit, rs_error *err);
/* Appends a case of another result, and leaves an empty one of the same name in its place. */
rs_status rs_result_take_case(rs_result *result, rs_case *taken, rs_error *err);
/* In constant time; NULL if absent. */
rs_case *rs_result_find(const rs_result *result, const char *name);
/* Adds a note unless it is there already. */
rs_status rs_result_note(rs_result *result, rs_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Frees the content and leaves `result` zeroed. */
void rs_result_free(rs_result *result);

/* A value that is not finite and above 0 is not added: it becomes the case's error. */
rs_status rs_case_add_sample(rs_case *c, double value, rs_error *err);
/* The same for a sample that is the median of several steps, whose mean is known too. An unknown `mean` is NAN. */
rs_status rs_case_add_summary(rs_case *c, double median, double mean, rs_error *err);
/* Keeps the largest amount that it is given. NAN and amounts under 0 are passed over. */
void rs_case_set_memory(rs_case *c, double bytes);
/* NAN if the runner reported none. */
double rs_case_memory(const rs_case *c);
/* Copies `part`, sharing its `metrics`. */
rs_status rs_case_add_part(rs_case *c, const rs_part *part, rs_error *err);
rs_status rs_case_set_check(rs_case *c, const char *name, const double *values, size_t n_values, double rtol,
                            rs_error *err);
/* Gives `to` whichever of settings, method, kernels, health, metrics, check, memory and parts `from` has. */
rs_status rs_case_copy_details(rs_case *to, const rs_case *from, rs_error *err);
/* The one number that stands for a case: the median of its samples. NAN if it has none, or an error. */
double rs_case_value(const rs_case *c);
/* The mean step of one process, which a few slow steps raise while the median stays. For a rate it is the harmonic
 * mean. NAN where the case has a single sample, since that may be a median already. */
double rs_case_mean(const rs_case *c, rs_better better);
bool rs_cases_share_measure(const rs_case *a, const rs_case *b);
/* Whether the runner said that the case failed, and gave neither a sample nor a number that was refused. */
bool rs_case_could_not_run(const rs_case *c);

/* True for an object that has the field "relspeed". */
bool rs_result_is_native(const json_t *json);
/* Errors name the case and the field. A failure leaves `out` zeroed. */
rs_status rs_result_from_json(rs_result *out, const json_t *json, rs_error *err);
rs_status rs_result_to_json(json_t **out, const rs_result *result, rs_error *err);
/* Replaces `path` atomically. */
rs_status rs_result_save(const char *path, const rs_result *result, rs_error *err);

typedef struct {
    char text[17];
} rs_command_hash;

/* Tells whether two sittings ran the same command, which may hold a secret. */
rs_command_hash rs_baseline_command_hash(const char *command);

/* Makes a zeroed result a baseline of one sitting, dated now. */
rs_status rs_baseline_begin_sitting(rs_result *baseline, rs_error *err);
/* Adds one run to the open sitting: a sample for each case, in the baseline's unit, and the run's label, environment
 * and details. Refuses a case whose settings or kind of unit differ from the baseline's. */
rs_status rs_baseline_add_run(rs_result *baseline, const rs_result *run, rs_error *err);
/* The same for one more case of the run that was added last. */
rs_status rs_baseline_add_case(rs_result *baseline, const rs_case *c, rs_error *err);
/* Adds the sittings of `from` after those of `to`, a baseline or a zeroed result, and refuses as that does. `keeps`
 * chooses among the samples, by case and sitting; NULL keeps all. A sitting that is left without one is dropped. */
typedef bool rs_sample_filter(const rs_case *c, const json_t *sitting, const void *context);
rs_status rs_baseline_add_sittings(rs_result *to, const rs_result *from, rs_sample_filter *keeps, const void *context,
                                   rs_error *err);
