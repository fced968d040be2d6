/* Prints a judgement. Users' text stays text in every format. */
#pragma once

#include <stdio.h>

#include "reporter/judge/judge.h"
#include "reporter/render/options.h"

typedef enum {
    RS_RENDER_TABLE,
    RS_RENDER_MARKDOWN,
    RS_RENDER_SPEED_STATS,
    RS_RENDER_JSON,
    RS_RENDER_CSV,
    RS_RENDER_JUNIT,
    RS_RENDER_HTML,
} rs_render_format;

/* The values of --format, in the order of the enum. */
#define RS_RENDER_FORMATS "table|markdown|speed-stats|json|csv|junit|html"

/* `options` may be NULL. Flushes `out`, and reports a write that failed. */
rs_status rs_render(FILE *out, rs_render_format format, const rs_judgement *judgement, const rs_render_options *options,
                    rs_error *err);

/* The same into a string that the caller frees. */
rs_status rs_render_text(char **text, rs_render_format format, const rs_judgement *judgement,
                         const rs_render_options *options, rs_error *err);

/* The verdict as one line of plain text, for a commit status: "fail: train/tf32/b16 is 9.1% slower". It is cut, at a
 * whole character, to fit `size` bytes with the NUL. */
void rs_render_summary(char *line, size_t size, const rs_judgement *judgement);

/* Writes users' text as a markdown code span, in which it can mention nobody and break no table. */
void rs_markdown_code(FILE *out, const char *text);

/* Whether `out` is a terminal, and NO_COLOR and TERM allow colours. */
bool rs_render_wants_color(FILE *out);
