/* The local memory of a kernel's thread, which is where registers spill to. CUPTI's record of a kernel has a field for
 * it, but leaves that at 0, so the driver is asked when the kernel is launched. */
#pragma once

#include "tracer/cupti.h"

/* `kernel` is the CUfunction or CUkernel that `call` has launched. */
void tracer_note_local_memory(const cupti_call *call, void *kernel);

/* For a record that arrives later. A graph's node is known by the launch that was captured. 0 if unknown. */
uint32_t tracer_local_bytes(uint32_t correlation, const char *name);
