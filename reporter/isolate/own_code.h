/* Checks, from the files that two sides have used, that each ran its own code.
 *
 * Sides share most of what they use: the compiler, the libraries, a data set. A shared file is a fault only where it
 * stands in for something in which the sides differ. */
#pragma once

#include "reporter/isolate/footprint.h"

typedef struct {
    const char *name;        /* "base" */
    const char *tree, *home; /* its sources, and the folder that holds them; NULL for a side that is only a command */
    rs_footprint built;      /* by its build and its preparation */
    rs_footprint ran;        /* by its first run */
} rs_traced_side;

typedef struct {
    const rs_traced_side *head, *other;
    const char *checkout;  /* the user's own, from which the trees were made */
    const char *command;   /* that runs them */
    const json_t *changed; /* see rs_changed_sources */
} rs_traced_pair;

/* Sets `*paths` to an array of the files in which two commits or trees differ, without prose and the CI's settings. It
 * stays NULL if nothing is left. */
rs_status rs_changed_sources(json_t **paths, const char *from, const char *to, rs_error *err);

/* Fails with RS_INVALID, and says which file was shared and how to part the sides. */
rs_status rs_check_own_code(const rs_traced_pair *pair, rs_error *err);
