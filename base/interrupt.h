/* Ctrl-C as a request to stop, so that work can be saved and children ended. */
#pragma once

#include "base/error.h"

/* From now on the first SIGINT, SIGTERM or SIGHUP is only noted, and a second one ends the program. */
void rs_interrupt_catch(void);

/* The signal that was noted, or 0. */
int rs_interrupt_signal(void);

/* Fails with RS_INTERRUPTED once a signal was noted. */
rs_status rs_interrupt_check(rs_error *err);
