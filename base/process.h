/* Child processes with a deadline and captured output. Each runs in a session of its own under a small keeper process,
 * which ends everything that the child started, daemons included, when the child exits, is stopped, or this program
 * dies, even by SIGKILL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

typedef enum {
    RS_OUTPUT_CAPTURE, /* stdout is kept whole, and the end of stderr */
    RS_OUTPUT_TAIL,    /* only the end of both together is kept: for builds */
    RS_OUTPUT_INHERIT, /* both go where ours go */
} rs_process_output;

typedef struct {
    const char *const *argv;        /* ends in NULL, and is looked up in PATH; or */
    const char *shell;              /* a command for /bin/sh, whose failure `| tee` does not hide */
    const char *folder;             /* NULL: ours */
    const char *const *environment; /* changes to ours, ending in NULL: "NAME=value" sets and "NAME" removes */
    const void *input;              /* stdin, which is empty without this */
    size_t input_size;
    rs_process_output output;
    bool echo;               /* what goes to the tail is also copied to our stderr */
    size_t max_output_bytes; /* more on stdout is an error; 0: 256 MiB */
    double timeout_s;        /* 0: none */
    bool finishes;           /* a clean-up, which runs on after Ctrl-C */
    /* Receives the files that the child uses, as base/process_files.h describes. A child that tracing would hinder,
     * such as sudo, is stopped, and rs_process_run starts it again untraced. */
    const char *file_log;
    /* With `file_log`: what this file holds when the child is about to overwrite or remove it is saved as NAME.0,
     * NAME.1 and so on. */
    const char *versioned_file;
    /* Called about ten times a second while rs_process_run waits. */
    void (*tick)(void *context);
    void *context;
} rs_process_spec;

typedef struct {
    int exit_code; /* 128 + `signal` if a signal ended it */
    int signal;
    double wall_s;
    bool files_logged; /* `file_log` was written, and is whole */
    char *output;      /* stdout with a NUL after it; the caller frees it */
    size_t output_size;
    char tail[4096];
    char output_tail[2048]; /* the end of `output`, which is there after a failure too */
} rs_process_result;

/* Runs a child to its end. Any exit code is RS_OK; failure means that it could not start, ran out of time (RS_TIMEOUT)
 * or was stopped by Ctrl-C (RS_INTERRUPTED, see base/interrupt.h). Then `output` is NULL, but `tail` is filled. */
rs_status rs_process_run(rs_process_result *result, const rs_process_spec *spec, rs_error *err);

/* Fails unless the exit code is 0: "exited with status 3: LAST LINES OF THE TAIL". Callers prefix what it was. */
rs_status rs_process_check(const rs_process_result *result, rs_error *err);

/* Puts the last lines of stdout into `tail`, before those of stderr, each under a heading. Many programs, pytest among
 * them, give their errors on stdout. */
void rs_process_join_tails(rs_process_result *result);

/* Appends ": LAST LINES OF THE TAIL" to the message, if there are any. */
void rs_process_quote_tail(const char *tail, rs_error *err);

/* rs_process_run in steps, for several children at once. */
typedef struct rs_process rs_process;

rs_status rs_process_start(rs_process **out, const rs_process_spec *spec, rs_error *err);
/* Collects output for up to `wait_s`. Once `*ended` is set, or on failure, `result` is as rs_process_run leaves it. */
rs_status rs_process_poll(bool *ended, rs_process_result *result, rs_process *process, double wait_s, rs_error *err);
/* Stops what still runs (SIGTERM, then SIGKILL after two seconds) and waits for that. Accepts NULL. */
void rs_process_destroy(rs_process *process);
