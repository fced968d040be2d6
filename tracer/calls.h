/* The host's side of the trace: the calls of the driver that launch work, wait for it or time it. The runtime and every
 * library go through these. */
#pragma once

#include "tracer/cupti.h"

/* Asks CUPTI to report those calls, and no others. */
void tracer_calls_start(void);

/* Takes such a report. */
void tracer_calls_note(uint32_t id, const cupti_call *call);
