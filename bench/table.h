/* A result of `bench` for a terminal. */
#pragma once

#include "base/result.h"

void rn_write_table(rs_text *out, const rs_result *result);

/* The line above a table: the device and its libraries. */
void rn_write_hardware(rs_text *out, const json_t *environment);
