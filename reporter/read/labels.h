/* Lines of the form "label : value", in which most tools print their summaries. */
#pragma once

#include <ctype.h>
#include <string.h>

#include "base/text.h"

typedef struct {
    char *label; /* in lower case */
    char *value;
} rs_labelled;

/* Cuts `line` at its first colon, and trims both parts. False if it has none. */
static inline bool rs_split_label(rs_labelled *out, char *line) {
    char *colon = strchr(line, ':');
    if (!colon) return false;
    *colon = '\0';
    *out = (rs_labelled){rs_trim(line), rs_trim(colon + 1)};
    for (char *c = out->label; *c; c++) *c = (char)tolower((unsigned char)*c);
    return true;
}
