/* Errors that the caller owns. The function that finds a failure words it; callers pass it up; only main prints. */
#pragma once

#include <stdarg.h>

typedef enum {
    RS_OK,
    RS_INVALID,     /* bad usage or input */
    RS_UNSUPPORTED, /* valid, but this build or machine cannot do it */
    RS_NO_MEMORY,
    RS_IO,
    RS_DEVICE, /* a GPU, or one of its libraries, failed */
    RS_TIMEOUT,
    RS_INTERRUPTED,
} rs_status;

typedef struct {
    char message[1024]; /* one line: where, what, and how to fix it */
} rs_error;

/* Formats the cause into `err`. Control characters become spaces, so users' text cannot forge a line of a log. */
void rs_error_set(rs_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same for arguments that do not point into `out`. */
void rs_error_vset(rs_error *out, const char *format, va_list args) __attribute__((format(printf, 2, 0)));

/* Puts "PLACE: " in front of the message. */
void rs_error_prefix(rs_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sets the message and yields `status`, so that failing takes one statement. A macro lets the analyser see that. */
#define rs_fail(err, status, ...) (rs_error_set(err, __VA_ARGS__), (status))
#define rs_fail_memory(err) rs_fail(err, RS_NO_MEMORY, "out of host memory")

/* Returns a failure to the caller: for functions with nothing to release. */
#define RS_TRY(call)                                                                                                   \
    do {                                                                                                               \
        rs_status try_status_ = (call);                                                                                \
        if (try_status_ != RS_OK) return try_status_;                                                                  \
    } while (0)

/* Stores the result in the local `status` and jumps to the label `done` on failure. */
#define RS_CHECK(call)                                                                                                 \
    do {                                                                                                               \
        status = (call);                                                                                               \
        if (status != RS_OK) goto done;                                                                                \
    } while (0)

/* For what only a bug can break. Unlike assert, it stays in a release build. */
#define RS_ASSERT(condition) ((condition) ? (void)0 : rs_abort(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void rs_abort(const char *file, int line, const char *condition);

#define RS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
