/* relspeed compare */
#include "reporter/measure/compare.h"
#include "reporter/commands/commands.h"

typedef struct {
    const char *resume;
    rs_compare_flags compare;
    rs_print_flags print;
} settings;

static const rs_option options[] = {
    {"resume", RS_OPTION_TEXT, offsetof(settings, resume), .value = "FILE",
     .help = "go on with a saved comparison of the same sides, and measure only its undecided cases"},
};
static const rs_option_group group = RS_OPTION_GROUP("Earlier run", options);

static rs_status measure(rs_comparison *comparison, const settings *s, const rs_args *args, rs_error *err) {
    if (!s->resume) return rs_compare(comparison, &s->compare, args, err);
    RS_TRY(rs_comparison_load(comparison, s->resume, err));
    return rs_compare_resume(comparison, &s->compare, args, err);
}

/* The report is printed even if the file cannot be saved, and the other way round. */
static rs_status save_and_print(int *exit_code, const rs_comparison *comparison, const settings *s, rs_error *err) {
    const char *path = s->compare.pair.save;
    rs_status saved = path ? rs_comparison_save(comparison, path, err) : RS_OK;
    rs_error second;
    rs_status printed =
        rs_print_verdict(exit_code, comparison, &s->print, s->compare.gate.strict, saved == RS_OK ? err : &second);
    return saved == RS_OK ? printed : saved;
}

static rs_status run(int *exit_code, void *untyped, rs_args *args, rs_error *err) {
    const settings *s = untyped;
    rs_comparison comparison;
    rs_status status = measure(&comparison, s, args, err);
    if (status == RS_OK) status = save_and_print(exit_code, &comparison, s, err);
    rs_comparison_free(&comparison);
    return status;
}

const rs_command rs_compare_command = {
    .name = "compare",
    .summary = "Measure two commands or revisions in pairs, and judge their relative speed",
    .details = "Relative speed is base time / head time: above 1 is faster. With --git and no HEAD, the head is the "
               "working tree.\nExit status: 0 pass, 1 fail, 2 invalid; inconclusive is 3 if it leans to a loss or with "
               "--strict, else 0.",
    .examples = "relspeed compare --base old/bench --head new/bench\n"
                "relspeed compare --base baselines/ --head ./bench --suite nightly\n"
                "relspeed compare --git main --build make --run ./bench --gpus auto",
    .settings_size = sizeof(settings),
    .groups = {RS_COMPARE_GROUPS(offsetof(settings, compare)),
               {&group, 0},
               {&rs_print_options, offsetof(settings, print)}},
    .run = run,
};
