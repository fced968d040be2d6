/* The keeper: the forked half of base/process.c, which starts one child and outlives all its descendants. */
#pragma once

#include "base/process.h"

typedef struct {
    int start_errno; /* nonzero if the child could not start */
    bool bad_folder;
    bool files_logged, hindered;
    int wait_status;
    double wall_s;
} rs_keeper_report;

typedef struct {
    char *const *argv, *const *environment;
    const char *folder, *file_log, *versioned_file;
    int streams[3]; /* the child's stdin, stdout and stderr; -1 keeps ours */
    int link;       /* a socket: its end of file stops the child, and the report is sent on it */
} rs_keeper_job;

/* Call in a fresh fork, with all signals blocked. */
_Noreturn void rs_keeper_run(const rs_keeper_job *job);
