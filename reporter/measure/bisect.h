/* The search for the first slow commit. Each commit tried is held against the good one by the gate's own test, with
 * a minimum halfway to the bad one's speed. */
#pragma once

#include "reporter/measure/compare.h"

typedef enum { RS_COMMIT_UNTRIED, RS_COMMIT_GOOD, RS_COMMIT_SLOW, RS_COMMIT_SKIPPED } rs_commit_state;

typedef struct {
    const char *id, *subject;
    bool is_merge;
    rs_commit_state state;
    double speed; /* of the worst case sought; NAN if unknown */
    char *reason; /* why it was skipped */
} rs_commit;

typedef struct {
    rs_commit *commits; /* after the good one, oldest first, along first parents */
    size_t n_commits;
    size_t first, last;     /* the loss came with one of these: `last` is slow, and the one before `first` is good */
    rs_comparison evidence; /* of `last` with the good commit */
    char *log;              /* holds the commits' strings */
} rs_bisection;

/* Calls `tried` after each commit. If the last commit is not slow, the search ends there, and `evidence` says why.
 * Ctrl-C ends it with the range that is known. Free the bisection whatever the outcome. */
rs_status rs_bisect(rs_bisection *bisection, const rs_compare_flags *flags, const rs_args *args,
                    void (*tried)(const rs_commit *commit), rs_error *err);
void rs_bisection_free(rs_bisection *bisection);
