#include "reporter/git/git.h"

#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/text.h"

enum { MAX_ARGS = 64, DEFAULT_TIMEOUT_S = 600 };

rs_status rs_git(char **output, const rs_git_context *context, const char *const *args, rs_error *err) {
    rs_git_context how = context ? *context : (rs_git_context){0};
    /* Git's own upkeep would run on in the background, where it is killed in mid-work. */
    const char *argv[MAX_ARGS + 1] = {"git", "-c", "gc.auto=0", "-c", "maintenance.auto=false"};
    size_t count = 0;
    while (argv[count]) count++;
    for (const char *const *arg = args; *arg; arg++) {
        if (count == MAX_ARGS) return rs_fail(err, RS_INVALID, "git %s: too many arguments", args[0]);
        argv[count++] = *arg;
    }
    rs_process_spec spec = {.argv = argv,
                            .folder = how.folder,
                            .environment = how.environment,
                            .input = how.input,
                            .input_size = how.input_size,
                            .timeout_s = how.timeout_s > 0 ? how.timeout_s : DEFAULT_TIMEOUT_S};
    rs_process_result result;
    rs_status status = rs_process_run(&result, &spec, err);
    if (status == RS_OK) status = rs_process_check(&result, err);
    if (status == RS_OK && output) {
        if (rs_ends_with(result.output, "\n")) result.output[strlen(result.output) - 1] = '\0';
        *output = result.output;
        return RS_OK;
    }
    free(result.output);
    while (!strcmp(args[0], "-c") && args[1] && args[2]) args += 2; /* a setting may hold a credential */
    if (status == RS_INVALID || status == RS_TIMEOUT) rs_error_set(err, "git %s %s", args[0], err->message);
    return status;
}

rs_status rs_git_resolve(char **commit, const rs_git_context *context, const char *revision, rs_error *err) {
    char *peeled = NULL;
    RS_TRY(rs_string_format(&peeled, err, "%s^{commit}", revision));
    rs_status status =
        rs_git(commit, context, RS_GIT_ARGS("rev-parse", "--quiet", "--verify", "--end-of-options", peeled), err);
    free(peeled);
    if (status != RS_INVALID) return status;
    RS_TRY(rs_git(NULL, context, RS_GIT_ARGS("rev-parse", "--git-dir"), err)); /* no repository at all: say that */
    return rs_fail(err, RS_INVALID, "git knows no commit \"%s\"; check the name, or fetch it", revision);
}

static rs_status start_at_merge_base(rs_git_range *range, rs_error *err) {
    char *base;
    RS_TRY(rs_git(&base, NULL, RS_GIT_ARGS("merge-base", range->from, range->to ? range->to : "HEAD"), err));
    free(range->from);
    range->from = base;
    return RS_OK;
}

rs_status rs_git_parse_range(rs_git_range *range, const char *text, rs_error *err) {
    *range = (rs_git_range){0};
    const char *dots = strstr(text, "..");
    size_t n_dots = dots ? strspn(dots, ".") : 0;
    char *from = strndup(text, dots ? (size_t)(dots - text) : strlen(text));
    if (!from) return rs_fail_memory(err);
    rs_status status = rs_git_resolve(&range->from, NULL, *from ? from : "HEAD", err);
    free(from);
    RS_TRY(status);
    if (dots && dots[n_dots]) RS_TRY(rs_git_resolve(&range->to, NULL, dots + n_dots, err));
    return n_dots == 3 ? start_at_merge_base(range, err) : RS_OK;
}

void rs_git_range_free(rs_git_range *range) {
    free(range->from);
    free(range->to);
    *range = (rs_git_range){0};
}
