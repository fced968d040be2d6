/* How a report should look. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zero is a good default. */
typedef struct {
    bool color;  /* table: use terminal colours; see rs_render_wants_color */
    bool strict; /* inconclusive blocks, and is shown so */
    /* Markdown only: */
    size_t max_bytes;           /* details, then the best rows, are left out until it fits; 0: no limit */
    const char *accepted_label; /* the label by which a maintainer accepted the loss: the first line says so */
    const char *const *notes;   /* lines of trusted markdown, quoted above the folds */
    size_t n_notes;
} rs_render_options;
