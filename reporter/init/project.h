/* What `init` can tell from a repository's files. Each guess is only a start, which the user reads and tries. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The command that builds the project in the current folder, or NULL. */
const char *rs_guess_build(void);

/* Sets `*run`, which the caller frees, to the command of the project's benchmark; NULL if none was found. */
rs_status rs_guess_run(char **run, rs_error *err);

bool rs_is_present(const char *path);
