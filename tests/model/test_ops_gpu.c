/* Every op on the CUDA back end, against the reference. Arguments narrow the run, in any order:
 *   fp32 tf32 bf16 fp16   only these precisions
 *   untuned               leave out the runs in which the tuner chooses among cuDNN's engines
 *   own                   leave out every kernel of the libraries, in which racecheck finds hazards
 *   small                 leave out the large rows, which are slow under compute-sanitizer
 *   @3                    only each row's third candidate, whose name is printed before it runs
 *   any other text        only rows whose description holds it, such as "wgrad" or "k3 s2" */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/model/support/gpu.h"
#include "tests/model/support/op_test.h"
#include "tests/support/unit.h"

#define RESUME_VARIABLE "RN50_TEST_RESUME_ROW"

typedef struct {
    unsigned precisions; /* a bit for each */
    unsigned skipped;    /* flags of rows */
    const char *text;
} selection;

static selection parse_arguments(op_test *test, char **argv) {
    selection wanted = {.skipped = CPU_ONLY, .text = ""};
    while (*++argv) {
        rn_precision precision = 0;
        while (precision <= RN_PRECISION_FP16 && strcmp(*argv, rn_precision_name(precision)) != 0) precision++;
        if (precision <= RN_PRECISION_FP16) {
            wanted.precisions |= 1u << precision;
        } else if (!strcmp(*argv, "untuned")) {
            test->skip_library = true;
        } else if (!strcmp(*argv, "own")) {
            test->skip_library = test->own_only = true;
        } else if (!strcmp(*argv, "small")) {
            wanted.skipped |= LARGE;
        } else if (**argv == '@') {
            test->only_candidate = (int)strtol(*argv + 1, NULL, 10);
        } else {
            wanted.text = *argv;
        }
    }
    if (!wanted.precisions) wanted.precisions = ~0u;
    return wanted;
}

/* A bad address ruins CUDA for the rest of the process, so the remaining rows need a new one. */
static void restart_if_ruined(char **argv, int next_row) {
    op_test canary = {.backend = &rn_cuda_backend, .quiet = true};
    op_test_row(&canary, &(op_row){.op = RN_RELU, .x = {1, 1, 1, 8}}, RN_PRECISION_FP32);
    if (!canary.failures) return;
    char row[16];
    snprintf(row, sizeof row, "%d", next_row);
    setenv(RESUME_VARIABLE, row, 1);
    puts("the device is unusable: going on from the next row in a new process");
    fflush(stdout);
    execv("/proc/self/exe", argv);
}

int main(int argc, char **argv) {
    (void)argc;
    rn_device_info info;
    if (!gpu_open(&info, argv[0])) return EXIT_SKIPPED;
    op_test test = {.backend = &rn_cuda_backend};
    selection wanted = parse_arguments(&test, argv);
    const char *resume = getenv(RESUME_VARIABLE);
    double start_s = rs_now_s();
    for (int i = resume ? (int)strtol(resume, NULL, 10) : 0; i < op_row_count; i++) {
        char name[128];
        op_row_describe(name, sizeof name, &op_rows[i]);
        if (op_rows[i].flags & wanted.skipped || !strstr(name, wanted.text)) continue;
        for (int precision = 0; precision < RN_PRECISION_COUNT; precision++) {
            int failures = test.failures;
            bool able = op_rows[i].flags & MERGED ? info.targets[precision] != NULL : info.supports[precision];
            if (wanted.precisions >> precision & 1 && able) op_test_row(&test, &op_rows[i], precision);
            if (test.failures > failures) restart_if_ruined(argv, i + 1);
        }
    }
    printf("%d kernels tried in %.1f s, %d failures%s\n", test.kernels, rs_now_s() - start_s, test.failures,
           resume ? " since the last restart" : "");
    return test.failures || resume || !test.kernels ? EXIT_FAILURE : EXIT_SUCCESS;
}
