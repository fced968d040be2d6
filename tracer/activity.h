/* The GPU's side of the trace: kernels, copies and memsets, which CUPTI delivers in buffers some time after they ran.
 */
#pragma once

#include <stdbool.h>

bool tracer_activity_start(void);

/* Logs the work that has finished. */
void tracer_activity_flush(void);

/* At exit: logs all work, finished or not, and a problem if a buffer has not come back. */
void tracer_activity_finish(void);
