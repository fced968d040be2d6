/* Logs the files that a child and all its descendants open or execute, whatever their language. It is the keeper's
 * work: a seccomp filter stops the child at those system calls alone, and ptrace shows their paths. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* The log holds one of these letters, an absolute path and a NUL for each use. The file need not have existed. */
enum { RS_LOG_READ = 'r', RS_LOG_WRITE = 'w', RS_LOG_EXECUTE = 'x' };

/* A runner that saves its progress after every case may write thousands of versions of a file. */
enum { RS_MAX_VERSIONS = 256, RS_MAX_VERSION_BYTES = 64 << 20 };

typedef struct {
    FILE *log;
    void *logged;  /* a tsearch tree of its entries */
    bool hindered; /* a program needed what a traced one cannot have: a debugger's rights, or those of setuid */
    const char *versioned_file; /* see rs_process_spec */
    size_t n_versions, version_bytes;
} rs_file_logger;

/* In the keeper, before the child goes on. False where the system forbids tracing. */
bool rs_file_logger_attach(pid_t child);
/* In the child, once the keeper has attached. */
bool rs_file_logger_install_filter(void);
/* Deals with a stop that waitpid reported, and lets the process go on. */
void rs_file_logger_resume(rs_file_logger *logger, pid_t pid, int wait_status);
