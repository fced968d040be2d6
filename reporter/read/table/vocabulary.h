/* What a column's title says about it, where no description does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    RS_TITLE_UNKNOWN,
    RS_TITLE_WORK,   /* a parameter that says what is done: batch, dtype, seq_len */
    RS_TITLE_METHOD, /* a parameter that says how, or where: kernel, backend, device */
    RS_TITLE_RESULT, /* a figure that people gate: time_ms, throughput, median */
    RS_TITLE_DETAIL, /* a figure beside it: stddev, iterations, temperature */
    RS_TITLE_SERIAL, /* a repetition's number or a date */
    RS_TITLE_REMARK,
} rs_title_kind;

rs_title_kind rs_classify_title(const char *title);

/* Whether a cell holds a date or a time of day, whatever its column is called. */
bool rs_is_date(const char *cell);

/* Whether a cell holds a word such as "forward" or "pinned", which is no number, date or mark of a missing one. `cell`
 * may be NULL. */
bool rs_is_label(const char *cell);

/* The parts of a title like "Triton [FP16] (TFLOPS)" or "Torch (Time (ms))". */
typedef struct {
    size_t stem_size; /* the whole title if it ends in no brackets */
    char unit[64];    /* what the innermost brackets at its end hold, or empty */
} rs_title_parts;

rs_title_parts rs_split_title(const char *title);

/* The unit that a title like "time_ms" or "tokens_per_s" suggests, in `unit` of the result. */
rs_title_parts rs_guess_title_unit(const char *title);
