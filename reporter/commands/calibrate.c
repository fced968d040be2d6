/* relspeed calibrate */
#include <math.h>

#include "reporter/commands/commands.h"
#include "reporter/measure/compare.h"
#include "reporter/render/calibration.h"

enum { DEFAULT_PAIRS = 24 };

typedef struct {
    const char *file;
    rs_compare_flags compare;
    rs_print_flags print;
} settings;

static const rs_option options[] = {
    {"file", RS_OPTION_TEXT, offsetof(settings, file), .value = "FILE", .positional = true,
     .help = "a saved comparison of a build with itself, instead of measuring --run"},
};
static const rs_option_group group = RS_OPTION_GROUP("Arguments", options);

static rs_status measure(rs_comparison *comparison, const settings *s, const rs_args *args, rs_error *err) {
    rs_compare_flags flags = s->compare;
    if (!flags.runner.run) return rs_fail(err, RS_INVALID, "say what to measure with --run CMD, or name a saved file");
    if (rs_args_source(args, "git") == RS_FROM_FLAG)
        return rs_fail(err, RS_INVALID, "`calibrate` builds and measures the current folder; leave out --git");
    flags.build.git = NULL;
    flags.against_itself = true;
    flags.gate.anchor = NULL;
    flags.gate.thresholds = NULL;
    flags.gate.measure = RS_MEASURE_RUNNER; /* the others are noted beside it */
    flags.pair.no_profile = true;
    if (!flags.pair.min_pairs) flags.pair.min_pairs = (int)fmin(DEFAULT_PAIRS, flags.pair.max_pairs);
    flags.pair.max_pairs = flags.pair.min_pairs;
    RS_TRY(rs_compare(comparison, &flags, args, err));
    return flags.pair.save ? rs_comparison_save(comparison, flags.pair.save, err) : RS_OK;
}

static rs_status advise(int *exit_code, const rs_comparison *comparison, const settings *s, rs_error *err) {
    rs_judgement judgement;
    RS_TRY(rs_judge(&judgement, comparison, err));
    rs_status status;
    if (judgement.verdict == RS_VERDICT_INVALID)
        status = rs_print_verdict(exit_code, comparison, &s->print, false, err);
    else
        status = rs_render_calibration(stdout, &judgement, s->print.format == RS_RENDER_JSON, err);
    rs_judgement_free(&judgement);
    return status;
}

static rs_status calibrate(int *exit_code, rs_comparison *comparison, const settings *s, const rs_args *args,
                           rs_error *err) {
    const rs_compare_flags *flags = &s->compare;
    RS_TRY(rs_flags_check_text_or_json(&s->print, args, err));
    RS_TRY(s->file ? rs_comparison_load(comparison, s->file, err) : measure(comparison, s, args, err));
    /* The advice is for the gate that the user will run, not for this measurement. */
    RS_TRY(rs_flags_apply(comparison, &flags->suite, &flags->gate, args, RS_FROM_CONFIG, err));
    comparison->max_pairs = flags->pair.max_pairs;
    return advise(exit_code, comparison, s, err);
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    rs_comparison comparison = {0};
    rs_status status = calibrate(exit_code, &comparison, untyped, args, err);
    rs_comparison_free(&comparison);
    return status;
}

const rs_command rs_calibrate_command = {
    .name = "calibrate",
    .summary = "Measure this machine's noise, and propose thresholds",
    .details = "Runs one build against itself for --min-pairs pairs (24 unless set). The advice is for a gate that may "
               "take --max-pairs pairs.",
    .examples = "relspeed calibrate noise.json --min-speed 0.99\nrelspeed calibrate --run ./bench --save noise.json",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&rs_build_options, offsetof(settings, compare.build)},
               RS_MEASURE_GROUPS(offsetof(settings, compare)),
               {&rs_print_options, offsetof(settings, print)}},
    .run = run,
};
