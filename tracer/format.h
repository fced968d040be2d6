/* What the tracer and relspeed agree on: the variables that switch it on, and the files that it writes.
 *
 * Each process writes lines of text to a file of its own. When that has grown to its limit, it replaces the file of the
 * same name with RS_TRACE_OLDER_SUFFIX added, and a new one begins. So only the end of a long run is kept.
 *
 * A line is a letter and whole numbers, separated by spaces. Times are nanoseconds of CLOCK_MONOTONIC. NAME is the
 * number of a RS_LINE_NAME in the same file, counted from 0. CALL is CUPTI's correlation id, which rises with each call
 * of CUDA in the process, and ties the GPU's work to the call that launched it. */
#pragma once

#define RS_TRACE_FOLDER_VARIABLE "RELSPEED_TRACE"
/* If this is set too, the tracer only leaves a file to show that the process used CUDA. */
#define RS_TRACE_PROBE_VARIABLE "RELSPEED_TRACE_PROBE"
#define RS_TRACE_CUPTI_VARIABLE "RELSPEED_CUPTI"

#define RS_TRACE_SUFFIX ".trace"
#define RS_TRACE_OLDER_SUFFIX ".older"

#ifndef RS_TRACE_FILE_BYTES /* the tests' copy of the tracer has a smaller limit */
#define RS_TRACE_FILE_BYTES (32 << 20)
#endif

typedef enum {
    RS_LINE_FILE = 'p',    /* NUMBER: opens each file, and counts the earlier files of the process */
    RS_LINE_NAME = 'n',    /* TEXT */
    RS_LINE_CUDA = 'i',    /* the process has initialised CUDA */
    RS_LINE_PROBLEM = '!', /* TEXT: why the trace cannot be used */
    RS_LINE_FLUSHED = 'f', /* TIME: the calls up to then have been written */
    RS_LINE_EXIT = 'x',    /* the process exited, and everything has been written */

    /* The GPU's work. START is 0 if it had not finished when the process exited. */
    RS_LINE_KERNEL = 'k', /* NAME CALL DEVICE STREAM START DURATION REGISTERS LOCAL SHARED GRID[3] BLOCK[3] */
    RS_LINE_COPY = 'y',   /* NAME CALL DEVICE STREAM START DURATION BYTES */
    RS_LINE_MEMSET = 'z', /* the same */

    /* The host's calls, each with NAME CALL START DURATION. */
    RS_LINE_LAUNCH = 'l',  /* of a kernel or a graph, which the GPU's work must follow */
    RS_LINE_ENQUEUE = 'q', /* one that need not give the GPU any work: a copy, or a launch that a graph captures */
    RS_LINE_WAIT = 'w',    /* a synchronisation */

    RS_LINE_EVENT = 'e',   /* EVENT TIME: a CUDA event was recorded */
    RS_LINE_ELAPSED = 't', /* EVENT EVENT: the program asked for the time between two events */

    /* Spans of the host's time, each with NAME START DURATION. */
    RS_LINE_RANGE = 'r',        /* an NVTX range of the default domain */
    RS_LINE_DOMAIN_RANGE = 'd', /* one of a named domain, as libraries use */
    RS_LINE_MARK = 'm',         /* followed by STEPS: so many timed steps of the case NAME */
} rs_line_kind;
