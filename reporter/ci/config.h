/* The config of `ci`, and of a `post` in the same checkout, comes from the base commit, so that a change cannot loosen
 * its own gate. Where the base has none, the head's may tighten the defaults. */
#pragma once

#include "base/options.h"
#include "base/text.h"
#include "reporter/flags.h"

/* Fill the first three, which `args` keeps up to date, and leave the rest zeroed. */
typedef struct {
    rs_args *args;
    const rs_suite_flags *suite;
    const rs_gate_flags *gate;
    json_t *head;    /* as the checkout has it, or NULL */
    json_t *applied; /* what is in force, or NULL */
    json_t *renamed; /* the "renamed" that needs no label, or NULL */
    bool is_edited;  /* the change has added or edited the config */
    rs_text remark;  /* what a reader of the report should know */
} rs_ci_config;

/* Checks the checkout's config, and applies as much of it as the change may decide. */
rs_status rs_config_use_head(rs_ci_config *config, rs_error *err);

/* Turns to the same file as it is in the commit `base`, if that has a valid one. `tip` is NULL, or a later commit of
 * the target branch: all but the commands then come from there, so that an old branch meets today's limits. */
rs_status rs_config_use_base(rs_ci_config *config, const char *base, const char *tip, rs_error *err);

/* Whether the head would build or run the benchmark otherwise, and turning to its way. */
bool rs_config_runs_otherwise(const rs_ci_config *config);
rs_status rs_config_run_as_head(rs_ci_config *config, rs_error *err);

void rs_ci_config_free(rs_ci_config *config);
