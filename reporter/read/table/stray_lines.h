/* Tells the lines that may be measurements from titles and logs, where no header says what their fields are. */
#pragma once

#include "base/json.h"

typedef enum {
    RS_LINE_OTHER,
    RS_LINE_DOUBTFUL, /* a name and a number: "conv,7" or "memory,512,pages" */
    RS_LINE_HAS_UNIT, /* a number and its unit: "conv,7,48,ms" or "conv,7 ms" */
    RS_LINE_ROW,      /* a name, a number, and a time or a rate: "conv,7.48,ms" */
} rs_line_kind;

rs_line_kind rs_classify_fields(const json_t *fields);

/* The highest kind that any separator makes of a line, and that separator. */
rs_status rs_classify_line(rs_line_kind *kind, char *separator, const char *line, size_t size, rs_error *err);

/* The refusal of such a line, with how to write it. */
rs_status rs_refuse_stray_line(const char *line, size_t size, rs_error *err);
