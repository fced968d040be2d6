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
    const json_t *changed; /* one of the lists of rs_changed_files */
} rs_traced_pair;

/* The files in which two commits or trees differ, as arrays that are NULL where they would be empty. */
typedef struct {
    json_t *sources;
    json_t *prose; /* with pictures and the CI's settings */
} rs_changed_files;

/* `changes` starts zeroed. */
rs_status rs_list_changed_files(rs_changed_files *changes, const char *from, const char *to, rs_error *err);

/* Fails with RS_INVALID, and says which file was shared and how to part the sides. */
rs_status rs_check_own_code(const rs_traced_pair *pair, rs_error *err);

/* Whether the traces prove that no build or run of either side opened any of the changed files. */
bool rs_changed_files_are_unused(const rs_traced_pair *pair);
