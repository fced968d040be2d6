/* What a run's environment gets beside its cases: our Python package, and in a traced run the tracer. */
#pragma once

#include "base/scratch.h"
#include "reporter/measure/variables.h"
#include "reporter/trace/trace.h"

/* Puts the package and its pytest plug-in last on PYTHONPATH, if they are installed beside this program. */
void rs_inject_python(rs_variables *variables);

/* The tracer beside this program. Fails if it is not there. */
rs_status rs_find_tracer(rs_path *tracer, rs_error *err);

/* Has every process that uses CUDA leave a trace in the scratch folder; a `probe` only leaves a sign of itself. A
 * traced run also tells Google Benchmark the cases, which the variables must hold already. */
void rs_inject_tracer(rs_variables *variables, const rs_scratch *scratch, bool probe);

/* Before such a run, and after it. The caller frees the zeroed `trace` whatever the outcome. */
rs_status rs_empty_trace_folder(const rs_scratch *scratch, rs_error *err);
rs_status rs_load_trace_folder(rs_trace *trace, const rs_scratch *scratch, rs_error *err);
