/* rn50: ResNet50 inference and training, as a benchmark. */
#include "base/progress.h"
#include "bench/commands/commands.h"
#include "commit.h"
#include "ddp/launch.h"

int main(int argc, char **argv) {
    static const rs_command *const commands[] = {&rn_bench_command, &rn_infer_command,       &rn_train_command,
                                                 &rn_check_command, &rn_collectives_command, &rn_env_command};
    static const rs_program program = {
        .name = "rn50",
        .version = RELSPEED_VERSION " (commit " RELSPEED_COMMIT ")",
        .summary = "ResNet50 inference and training, as a benchmark",
        .examples = "rn50 bench --workload train,infer --batch 1,16\n"
                    "rn50 infer --weights model.safetensors cat.jpg",
        .exit_codes = "0  success\n1  a check found a wrong result\n2  any other failure",
        .commands = commands,
        .n_commands = RS_COUNT(commands),
    };
    int exit_code;
    rs_error err;
    rs_status status = rs_program_run(&exit_code, &program, argc, argv, &err);
    rs_progress_clear();
    if (status == RS_OK) return exit_code;
    if (!rn_launch_report(&err)) rs_note("rn50: %s", err.message);
    return RN_EXIT_ERROR;
}
