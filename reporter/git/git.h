/* Running git. Arguments never pass through a shell. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Where and how git runs. NULL, or all zero, is the current folder. */
typedef struct {
    const char *folder;
    const char *const *environment; /* changes, as in rs_process_spec */
    const void *input;
    size_t input_size;
    double timeout_s; /* 0: ten minutes */
} rs_git_context;

/* Environment changes for whatever runs in a worktree: inside a hook, these would point git at the user's checkout. */
#define RS_GIT_OWN_REPOSITORY "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"
/* Names the repository of the folder outright, so that git can never fall back on one further up. */
#define RS_GIT_IN_FOLDER RS_GIT_OWN_REPOSITORY, "GIT_DIR=.git", "GIT_WORK_TREE=."

/* The arguments after "git": rs_git(&out, NULL, RS_GIT_ARGS("merge-base", a, b), err). */
#define RS_GIT_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sets `*output`, unless `output` is NULL, to stdout without its last newline; the caller frees it. An exit status
 * other than 0 is RS_INVALID, and the error quotes git's words. */
rs_status rs_git(char **output, const rs_git_context *context, const char *const *args, rs_error *err);

/* The full id of the commit that `revision` names, which the caller frees. */
rs_status rs_git_resolve(char **commit, const rs_git_context *context, const char *revision, rs_error *err);

typedef struct {
    char *from, *to; /* full ids; `to` is NULL where the text has none */
} rs_git_range;

/* Resolves "A", "A..", "A..B", or "A...B", whose start is the merge base. Free it whatever the outcome. */
rs_status rs_git_parse_range(rs_git_range *range, const char *text, rs_error *err);
void rs_git_range_free(rs_git_range *range);
