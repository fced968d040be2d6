/* Loads the files that the tracer left in a folder. This is the only file here that does more than compute. */
#pragma once

#include "reporter/trace/trace.h"

/* Adds every process to `trace`, which the caller frees whatever the outcome. */
rs_status rs_trace_load(rs_trace *trace, const char *folder, rs_error *err);
