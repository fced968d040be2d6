/* relspeed: compares the speed of two commands, and gates a merge on it. */
#include <signal.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "commit.h"
#include "reporter/commands/commands.h"
#include "reporter/secrets/text.h"

enum { EXIT_INVALID = 2, EXIT_SIGNALLED = 128 };

static const rs_command *const commands[] = {
    &rs_init_command,   &rs_compare_command, &rs_report_command,    &rs_post_command,   &rs_ci_command,
    &rs_record_command, &rs_history_command, &rs_calibrate_command, &rs_bisect_command,
};

static const rs_program program = {
    .name = "relspeed",
    .version = RELSPEED_VERSION " (commit " RELSPEED_COMMIT ")",
    .summary = "Tells whether a change made your code slower, by how much, and where.",
    .examples = "relspeed init\n"
                "relspeed compare --git main --build make --run ./bench",
    .exit_codes = "0  pass, or inconclusive\n1  fail\n2  invalid: bad usage or input, or nothing could be measured\n"
                  "3  inconclusive, with --strict\n4  the verdict could not be published",
    .commands = commands,
    .n_commands = RS_COUNT(commands),
};

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN); /* a reader that went away must not cost the saved file or the clean-up */
    rs_secrets_learn_environment();
    for (int i = 1; i < argc; i++) rs_secrets_learn_command(argv[i]);
    rs_error err;
    int exit_code;
    rs_status status = rs_program_run(&exit_code, &program, argc, argv, &err);
    if (status != RS_OK) rs_note("relspeed: %s", err.message);
    if (rs_interrupt_signal()) return EXIT_SIGNALLED + rs_interrupt_signal();
    return status == RS_OK ? exit_code : EXIT_INVALID;
}
