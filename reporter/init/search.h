/* Looking through the repository in the current folder. Submodules and others' code that it holds are left out. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What may be put into a command as it is. */
#define RS_PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"

bool rs_is_present(const char *path);

/* The files that match the pathspec `files` and have a line that matches the extended regular expression, one a line;
 * NULL if there are none. A path that a program would take for a flag is left out, as is one that git has to escape.
 * The caller frees the list. */
char *rs_files_with(const char *expression, const char *files);
bool rs_any_file_has(const char *expression, const char *files);
