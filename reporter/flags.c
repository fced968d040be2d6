#include "reporter/flags.h"

#define STRING(x) #x
#define AS_TYPED(constant) STRING(constant)

static const rs_option suite_options[] = {
    {"config", RS_OPTION_CONFIG, offsetof(rs_suite_flags, config), .fallback = "relspeed.json",
     .help = "a JSON object whose keys are these flags, with _ for -; a flag wins"},
    {"suite", RS_OPTION_TEXT, offsetof(rs_suite_flags, suite), .value = "NAME",
     .help = "names the comment, the status and the baseline"},
    {"cases", RS_OPTION_TEXT, offsetof(rs_suite_flags, cases), .value = "GLOB", .help = "only the cases that match"},
};
const rs_option_group rs_suite_options = RS_OPTION_GROUP("Suite", suite_options);

static const rs_option gate_options[] = {
    {"min-speed", RS_OPTION_NUMBER, offsetof(rs_gate_flags, min_speed), .fallback = AS_TYPED(RS_DEFAULT_MIN_SPEED),
     .min = 0.001, .max = 1000, .help = "the lowest relative speed (base time / head time) that passes"},
    {"measure", RS_OPTION_CHOICE, offsetof(rs_gate_flags, measure), .choices = RS_MEASURES, .fallback = "runner",
     .help = "what is judged: the runner's own figure, the GPU's busy time in a step, or the format's CPU time"},
    {"thresholds", RS_OPTION_JSON, offsetof(rs_gate_flags, thresholds),
     .help = "limits by case: [{\"cases\": \"train/*\", \"min_speed\": 0.98}]"},
    {"renamed", RS_OPTION_JSON, offsetof(rs_gate_flags, renamed),
     .help = "the old names of cases: {\"train/bf16/*\": \"train/tf32/*\"}"},
    {"unpaired-slack", RS_OPTION_NUMBER, offsetof(rs_gate_flags, unpaired_slack), .max = 0.9,
     .fallback = AS_TYPED(RS_DEFAULT_UNPAIRED_SLACK),
     .help = "where the sides were measured apart, how far past the minimum a loss must go to fail; once you set it, a "
             "smaller loss does not block"},
    {"anchor", RS_OPTION_TEXT, offsetof(rs_gate_flags, anchor), .value = "FILE|REV",
     .help = "a fixed point to hold the head against too, so that small losses cannot add up"},
    {"strict", RS_OPTION_FLAG, offsetof(rs_gate_flags, strict),
     .help = "exit with 3 whenever it is inconclusive, not only when it leans to a loss"},
    {"allow-unlike-hardware", RS_OPTION_FLAG, offsetof(rs_gate_flags, allow_unlike_hardware),
     .help = "compare results of different machines; nothing is gated then"},
    {"base-label", RS_OPTION_TEXT, offsetof(rs_gate_flags, labels[RS_BASE]), .help = "the base's name in reports"},
    {"head-label", RS_OPTION_TEXT, offsetof(rs_gate_flags, labels[RS_HEAD]), .help = "the head's name in reports"},
    {"reference-label", RS_OPTION_TEXT, offsetof(rs_gate_flags, labels[RS_REFERENCE]),
     .help = "the reference's name in reports"},
};
const rs_option_group rs_gate_options = RS_OPTION_GROUP("Gate", gate_options);

static const rs_option print_options[] = {
    {"format", RS_OPTION_CHOICE, offsetof(rs_print_flags, format), .choices = RS_RENDER_FORMATS, .fallback = "table",
     .help = "what is printed"},
};
const rs_option_group rs_print_options = RS_OPTION_GROUP("Output", print_options);

rs_status rs_flags_apply_lists(rs_rules *rules, const rs_gate_flags *gate, rs_error *err) {
    if (gate->renamed) RS_TRY(rs_rules_set_renamed(rules, gate->renamed, err));
    if (gate->thresholds) RS_TRY(rs_rules_set_thresholds(rules, gate->thresholds, err));
    return rs_rules_check_minimums(&(rs_rules){.min_speed = gate->min_speed, .thresholds = gate->thresholds}, err);
}

rs_status rs_flags_apply(rs_comparison *comparison, const rs_suite_flags *suite, const rs_gate_flags *gate,
                         const rs_args *args, rs_option_source weakest, rs_error *err) {
    rs_rules *rules = &comparison->rules;
    RS_TRY(rs_check_minimum(gate->min_speed, err));
    if (rs_args_source(args, "min-speed") >= weakest) rules->min_speed = gate->min_speed;
    if (rs_args_source(args, "measure") >= weakest) rules->measure = gate->measure;
    if (rs_args_source(args, "unpaired-slack") >= weakest) {
        rules->unpaired_slack = gate->unpaired_slack;
        rules->own_slack = rs_args_source(args, "unpaired-slack") != RS_FROM_DEFAULT;
    }
    if (rs_args_source(args, "allow-unlike-hardware") >= weakest)
        rules->allow_unlike_hardware = gate->allow_unlike_hardware;
    if (suite->cases && rs_args_source(args, "cases") >= weakest)
        RS_TRY(rs_string_set(&rules->cases, suite->cases, err));
    if (suite->suite && rs_args_source(args, "suite") >= weakest)
        RS_TRY(rs_string_set(&comparison->suite, suite->suite, err));
    for (rs_role role = 0; role < RS_N_ROLES; role++) {
        char name[32];
        snprintf(name, sizeof name, "%s-label", rs_role_name(role));
        if (gate->labels[role] && rs_args_source(args, name) >= weakest)
            RS_TRY(rs_string_set(&comparison->sides[role].label, gate->labels[role], err));
    }
    rs_status status = weakest == RS_FROM_FLAG ? RS_OK : rs_flags_apply_lists(rules, gate, err);
    if (status != RS_OK) rs_error_prefix(err, "%s", suite->config);
    return status == RS_OK ? rs_comparison_apply_measures(comparison, err) : status;
}

rs_status rs_print_verdict(int *exit_code, const rs_comparison *comparison, const rs_print_flags *print, bool strict,
                           rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    *exit_code = rs_judgement_exit_code(&judgement, strict);
    rs_render_options options = {.color = rs_render_wants_color(stdout), .strict = strict};
    rs_status status = rs_render(stdout, print->format, &judgement, &options, err);
    rs_judgement_free(&judgement);
    return status;
}

rs_status rs_flags_check_text_or_json(const rs_print_flags *print, const rs_args *args, rs_error *err) {
    bool known = print->format == RS_RENDER_TABLE || print->format == RS_RENDER_JSON;
    if (known || rs_args_source(args, "format") != RS_FROM_FLAG) return RS_OK;
    return rs_fail(err, RS_INVALID, "this command prints only --format table or json");
}
