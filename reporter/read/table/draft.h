/* The refusal of a table that no description fits, with a description to start from. */
#pragma once

#include "base/json.h"

#define RS_UNIT_TO_FILL_IN "UNIT"

/* Each fails with RS_UNSUPPORTED, or succeeds if it is given nothing like a table of measurements. */
rs_status rs_refuse_unknown_table(const json_t *titles, const json_t *first_row, rs_error *err);
rs_status rs_refuse_unknown_json(const json_t *document, rs_error *err);
/* This one also refuses a line that may be a measurement, where there is no table. */
rs_status rs_refuse_unknown_csv(const char *text, rs_error *err);
/* Beside a table that is read: refuses two lines that are a header with a figure such as "time_ms", and its row. */
rs_status rs_refuse_second_table(const char *header, const char *line, rs_error *err);
