/* Names for a markdown table, which a forge would widen until its numbers are out of view. */
#pragma once

#include "reporter/render/report.h"

/* How many bytes all cases' names begin with, up to a separator; 0 if every name fits `width` columns as it is. */
size_t rs_names_shared_start(const rs_report *report, size_t width);

/* Adds the name as code, on lines of at most `width` columns. They end at separators where they can. */
void rs_add_folded_name(rs_text *out, const char *name, size_t width);
