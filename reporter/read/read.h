/* Reads a benchmark's output in any format of docs/formats.md, recognised by its content, into the native result. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "reporter/read/reading.h"

/* `tables` is the config's key of that name, which describes the user's own tables; or NULL.
 *
 * A failure leaves `out` zeroed. It is RS_UNSUPPORTED when the input holds nothing that looks like a result, and
 * RS_INVALID when it holds a result that cannot be used. A case that failed is no failure here: it has an `error`. */

/* From text that rs_decode_text has decoded. Errors do not name the source. */
rs_status rs_read_text(rs_reading *out, const char *text, const json_t *tables, rs_error *err);
/* From the raw output of one run of a runner, log lines and all. */
rs_status rs_read_bytes(rs_reading *out, const char *bytes, size_t size, const json_t *tables, rs_error *err);
/* From a file, a pipe, a folder of runs, or the files that match a pattern. Errors name the path. */
rs_status rs_read_path(rs_reading *out, const char *path, const json_t *tables, rs_error *err);

/* Whether `path` is a folder, or a pattern that matches files none of which is a program. */
bool rs_path_names_runs(const char *path);

/* Refuses a `tables` that the functions above would refuse: call it before long work. */
rs_status rs_check_tables(const json_t *tables, rs_error *err);

void rs_reading_free(rs_reading *reading);
