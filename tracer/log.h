/* The process's trace file, in the format of format.h. Any thread may write to it. Nothing here fails: a trace that
 * cannot be written lacks its last line, and the program runs on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tracer/format.h"

/* What the host program sees of this library. */
#define TRACER_EXPORT __attribute__((visibility("default")))

uint64_t tracer_now_ns(void);

uint64_t tracer_hash(const char *text);

/* Adds a line. `name` is NULL for the kinds that have none. */
void tracer_log(rs_line_kind kind, const char *name, const uint64_t *numbers, size_t count);
#define TRACER_LOG(kind, name, ...)                                                                                    \
    tracer_log(kind, name, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

/* Adds a RS_LINE_PROBLEM, which every later file of the process repeats. Only the first problem is kept. */
void tracer_log_problem(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes out the lines so far. */
void tracer_log_flush(void);
