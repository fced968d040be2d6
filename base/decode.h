/* Text as people and their tools save it, turned into the one form that our parsers read. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* The most that a result, a config or a runner's output may hold. */
#define RS_MAX_TEXT_BYTES ((size_t)256 << 20)
/* The remedy for input past this limit, or past those of JSON. */
#define RS_TOO_MUCH_REMEDY "keep fewer cases or repetitions in one file"

/* Takes UTF-8, Latin-1, or UTF-16 with its byte-order mark, and any line ending. Gives valid UTF-8 with "\n" line ends
 * and without terminal colour codes, which the caller frees. Refuses archives and programs by name. */
rs_status rs_decode_text(char **text, const char *bytes, size_t size, rs_error *err);

/* Reads and decodes a file or a pipe. Errors name the path. */
rs_status rs_load_text(char **text, const char *path, rs_error *err);
