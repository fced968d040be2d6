/* From a run's trace and the result that it reported, to a traced profile: a result whose cases hold the GPU's busy
 * time and its parts (parts.h), or as their error why those cannot be told. */
#pragma once

#include "base/options.h"
#include "base/result.h"
#include "reporter/trace/trace.h"

/* Why no case can be told from this trace, or NULL. */
const char *rs_trace_problem(const rs_trace *trace);

/* Whether the trace has marks or NVTX ranges that bear the case's name. */
bool rs_trace_names_case(const rs_trace *trace, const char *name);

/* Adds the cases `names` to `profile`, which starts zeroed and may get more from other traces. */
rs_status rs_trace_profile(rs_result *profile, const rs_trace *trace, const rs_result *reported, rs_text_list names,
                           rs_error *err);

/* Adds those of the cases that the profile lacks, with the reason why they could not be traced. */
rs_status rs_profile_give_up(rs_result *profile, rs_text_list names, const char *problem, rs_error *err);

bool rs_profile_is_traced(const rs_result *profile);

/* For rs_timeline_read; NULL if the profile has none for the case. */
const json_t *rs_profile_timeline(const rs_result *profile, const char *name);
void rs_profile_drop_timelines(rs_result *profile);
