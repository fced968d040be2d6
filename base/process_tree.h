/* What /proc says of this process's descendants. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef enum { RS_PID_ABSENT, RS_PID_OURS, RS_PID_OTHER } rs_pid_relation;

/* Ours are this process and its descendants. */
rs_pid_relation rs_process_relation(pid_t pid);

void rs_each_descendant(void (*visit)(pid_t pid, void *context), void *context);

/* Whether a process has a file open whose path starts with `prefix`. */
bool rs_process_has_open(pid_t pid, const char *prefix);
