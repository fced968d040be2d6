/* Sends a side's imports and search paths to its own tree, where the environment would send them to the user's checkout
 * or to an installed copy of the project. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *checkout;              /* the user's own */
    const char *tree;                  /* the side's; it may be the checkout itself */
    const char *folder;                /* in the tree, where commands run */
    const char *spare;                 /* a folder that lasts as long as the side's build; it need not exist */
    const char *build, *prepare, *run; /* the first two may be NULL */
} rs_redirect_spec;

/* Starts zeroed. */
typedef struct {
    json_t *variables; /* an array of "NAME=value", or NULL */
    char *build;       /* installs a compiled Python package for which the user gave no build; else NULL */
} rs_redirect;

rs_status rs_redirect_make(rs_redirect *redirect, const rs_redirect_spec *spec, rs_error *err);
void rs_redirect_free(rs_redirect *redirect);
