/* Paths, and whole trees of files. */
#pragma once

#include <limits.h>

#include "base/error.h"

typedef struct {
    char text[PATH_MAX];
} rs_path;

/* "FOLDER/NAME". `folder` must not point into `out`. */
rs_status rs_path_join(rs_path *out, const char *folder, const char *name, rs_error *err);

/* What follows "FOLDER/" in `path`; NULL if it lies elsewhere, or `folder` is NULL. Neither is resolved. */
const char *rs_path_inside(const char *path, const char *folder);

/* `name` in $XDG_CACHE_HOME, or else in ~/.cache. It is not created. */
rs_status rs_path_in_cache(rs_path *out, const char *name, rs_error *err);

/* rn50's tuning cache: $RN50_CACHE, or else the usual place. It is not created. */
rs_status rs_path_of_tuning_cache(rs_path *out, rs_error *err);

/* The running program's file, with every link resolved. */
rs_status rs_path_of_program(rs_path *out, rs_error *err);

/* "FOLDER/NAME", where `folder` starts at the folder of the running program. */
rs_status rs_path_from_program(rs_path *out, const char *folder, const char *name, rs_error *err);

/* Creates a private folder in $TMPDIR and gives its absolute path. */
rs_status rs_path_make_scratch(rs_path *out, rs_error *err);

/* Copies a file or a folder, with its times, to a path that does not exist yet. Links are followed, so that nothing
 * written to the copy reaches the original. */
rs_status rs_path_copy(const char *to, const char *from, rs_error *err);

/* Removes a file or a folder with all in it, and follows no link. A path that does not exist is no error. */
rs_status rs_path_remove(const char *path, rs_error *err);
