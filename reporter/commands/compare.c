/* relspeed compare */
#include "reporter/measure/compare.h"
#include "reporter/commands/commands.h"

typedef struct {
    rs_compare_flags compare;
    rs_print_flags print;
} settings;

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
    rs_status status = rs_compare(&comparison, &s->compare, args, err);
    if (status == RS_OK) status = save_and_print(exit_code, &comparison, s, err);
    rs_comparison_free(&comparison);
    return status;
}

const rs_command rs_compare_command = {
    .name = "compare",
    .summary = "Measure two commands or revisions in pairs, and judge their relative speed",
    .details = "Relative speed is base time / head time: above 1 is faster. With --git and no HEAD, the head is the "
               "working tree.\nExit status: 0 pass, 1 fail, 2 invalid; inconclusive is 0, or 3 with --strict.",
    .examples = "relspeed compare --base old/bench --head new/bench\n"
                "relspeed compare --base baselines/ --head ./bench --suite nightly\n"
                "relspeed compare --git main --build make --run ./bench --gpus auto",
    .settings_size = sizeof(settings),
    .groups = {RS_COMPARE_GROUPS(offsetof(settings, compare)), {&rs_print_options, offsetof(settings, print)}},
    .run = run,
};
