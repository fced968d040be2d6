/* What a comparison is held to: the default minimum speed and the thresholds by case. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"
#include "base/unit.h"

#define RS_DEFAULT_MIN_SPEED 0.97
#define RS_LEAST_MIN_SPEED 0.33
#define RS_DEFAULT_UNPAIRED_SLACK 0.07

/* What is judged: the figure that the runner reports, the time that the GPU is busy in a step, or the CPU's time. */
typedef enum { RS_MEASURE_RUNNER, RS_MEASURE_GPU, RS_MEASURE_CPU, RS_N_MEASURES } rs_measure;
#define RS_MEASURES "runner|gpu|cpu"

const char *rs_measure_name(rs_measure measure);
/* The reverse; RS_N_MEASURES for any other word, and for NULL. */
rs_measure rs_measure_from_name(const char *name);

/* The limits of one case. NAN stands for a limit that is not set. */
typedef struct {
    double min_speed;         /* against the base */
    double min_vs_anchor;     /* against the anchor; min_speed unless set */
    double min_vs_reference;  /* unset, the reference only informs */
    double max_ms;            /* the head's own time */
    double max_memory_growth; /* over the base: 0.05 allows 5% more */
    bool report_only;
    rs_better better; /* for units that do not tell */
    rs_measure measure;
} rs_limits;

typedef struct {
    double min_speed, unpaired_slack;
    bool own_slack; /* the user chose the slack, so a loss within it does not block */
    bool allow_unlike_hardware;
    rs_measure measure;
    char *cases;        /* the glob of --cases, or NULL for all; owned */
    json_t *thresholds; /* the config's "thresholds", or NULL; set it with rs_rules_set_thresholds */
    json_t *renamed;    /* the config's "renamed", or NULL; set it with rs_rules_set_renamed */
} rs_rules;

#define RS_DEFAULT_RULES ((rs_rules){.min_speed = RS_DEFAULT_MIN_SPEED, .unpaired_slack = RS_DEFAULT_UNPAIRED_SLACK})

/* Checks the config's "thresholds" and keeps a reference to it; NULL clears them. A misspelt key or a value out of
 * range is refused, in words that want the file's name in front. */
rs_status rs_rules_set_thresholds(rs_rules *rules, json_t *thresholds, rs_error *err);

/* The same for "renamed", an object from each case's new name to its old one. */
rs_status rs_rules_set_renamed(rs_rules *rules, json_t *renamed, rs_error *err);

/* Adds to `out` the name that the config says the case had before, and returns whether it gives one. */
bool rs_rules_old_name(rs_text *out, const rs_rules *rules, const char *case_name);

/* Refuses a minimum speed so low that it must be a loss, such as 0.03 for 3%. NAN, which is no limit, passes. */
rs_status rs_check_minimum(double min_speed, rs_error *err);
/* The same for every minimum of the rules. A saved comparison is opened without this check, and judged with it. */
rs_status rs_rules_check_minimums(const rs_rules *rules, rs_error *err);

/* For each limit, the last threshold that matches the case and names that limit wins; null takes a limit away. A
 * threshold that sets a limit ends an earlier one's report_only. */
rs_limits rs_rules_limits(const rs_rules *rules, const char *case_name);
/* The same, where a threshold that matches `old_name` matches too, but for the measure, which the runs have taken. */
rs_limits rs_rules_limits_inherited(const rs_rules *rules, const char *case_name, const char *old_name);

/* Whether a glob, in which * also crosses "/", matches a case. A case's own name always does. */
bool rs_pattern_matches(const char *pattern, const char *case_name);

/* Whether --cases selects the case. */
bool rs_rules_select(const rs_rules *rules, const char *case_name);

/* Whether some threshold sets min_vs_reference, so that the reference must be paired as fully as a base. */
bool rs_rules_gate_reference(const rs_rules *rules);

/* Whether the default or some threshold asks for this measure. */
bool rs_rules_use(const rs_rules *rules, rs_measure measure);

void rs_rules_free(rs_rules *rules);
