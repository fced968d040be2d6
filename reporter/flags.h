/* The flags that several commands share. Each struct is filled by the group of options beside it. */
#pragma once

#include "base/options.h"
#include "reporter/render/render.h"

typedef struct {
    const char *config, *suite, *cases;
} rs_suite_flags;
extern const rs_option_group rs_suite_options;

typedef struct {
    double min_speed, unpaired_slack;
    json_t *thresholds, *renamed;
    bool allow_unlike_hardware, strict;
    rs_measure measure;
    const char *anchor;
    const char *labels[RS_N_ROLES];
} rs_gate_flags;
extern const rs_option_group rs_gate_options;

/* `report` has this key too, though it runs nothing. */
#define RS_TABLES_HELP "how to read other tables: [{\"name\": [\"kernel\"], \"values\": {\"time\": \"ms\"}}]"

typedef struct {
    rs_render_format format;
} rs_print_flags;
extern const rs_option_group rs_print_options;

/* Puts the suite, the rules and the labels into a comparison: those that came from `weakest` or a stronger source.
 * RS_FROM_CONFIG thus leaves a saved comparison its own rules wherever the user has set none. */
rs_status rs_flags_apply(rs_comparison *comparison, const rs_suite_flags *suite, const rs_gate_flags *gate,
                         const rs_args *args, rs_option_source weakest, rs_error *err);

/* The part of that which can refuse a config: its thresholds, its renamed cases and a minimum that is none. */
rs_status rs_flags_apply_lists(rs_rules *rules, const rs_gate_flags *gate, rs_error *err);

/* Judges a comparison, prints it on stdout and sets the verdict's exit code. */
rs_status rs_print_verdict(int *exit_code, const rs_comparison *comparison, const rs_print_flags *print, bool strict,
                           rs_error *err);

/* For a command that prints only text or JSON: refuses another --format, but passes over one from the config. */
rs_status rs_flags_check_text_or_json(const rs_print_flags *print, const rs_args *args, rs_error *err);
