/* Reads a benchmark's output in any format of docs/formats.md, recognised by its content, into the native result. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/result.h"

typedef struct {
    const char *format;  /* "relspeed", "Google Benchmark", "Speed stats", ...; static */
    rs_result result;    /* never empty */
    rs_result reference; /* the other side of a "Speed stats" text, such as PyTorch; otherwise it has no cases */
} rs_reading;

/* A failure leaves `out` zeroed. It is RS_UNSUPPORTED when the input holds nothing that looks like a result, and
 * RS_INVALID when it holds a result that cannot be used. A case that failed is no failure here: it has an `error`. */

/* From text that rs_decode_text has decoded. Errors do not name the source. */
rs_status rs_read_text(rs_reading *out, const char *text, rs_error *err);
/* From a runner's raw output, log lines and all. */
rs_status rs_read_bytes(rs_reading *out, const char *bytes, size_t size, rs_error *err);
/* From a file or a pipe. Errors name the path. */
rs_status rs_read_file(rs_reading *out, const char *path, rs_error *err);

void rs_reading_free(rs_reading *reading);
