/* OpenBLAS starts a thread for each core as it is loaded. Each maps 128 MiB, tries for ever if that fails, and is
 * waited for at exit. rn50 uses none of them, and only a variable that is there before loading holds them back: so
 * under a limit on memory the program starts again with it, before any library has run. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/path.h"

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* getenv does not work yet. Of two variables with one name, it will find the first. */
static void restart_if_limited(int argc, char **argv, char **variables) {
    (void)argc;
    static char one_thread[] = "OPENBLAS_NUM_THREADS=1";
    if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA)) return;
    if (variables[0] && strcmp(variables[0], one_thread) == 0) return;
    size_t count = 0;
    while (variables[count]) count++;
    char **more = calloc(count + 2, sizeof *more);
    rs_path program;
    if (more && rs_path_of_program(&program, &(rs_error){0}) == RS_OK) {
        more[0] = one_thread;
        memcpy(more + 1, variables, count * sizeof *more);
        execve(program.text, argv, more);
    }
    free(more);
}

__attribute__((section(".preinit_array"), used)) static void (*const hook)(int, char **, char **) = restart_if_limited;
